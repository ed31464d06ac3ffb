use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// The turns alternate, and the user begins.
fn record(said: &[&str]) -> String {
    let turn = |(index, text): (usize, &&str)| Turn {
        key: index.to_string(),
        speaker: ["user", "assistant"][index % 2].into(),
        text: (*text).into(),
        at: None,
    };
    write(&SessionFacts { turns: said.iter().enumerate().map(turn).collect(), ..SessionFacts::default() })
}

fn decided(said: &[&str]) -> Vec<String> {
    record(said).lines().filter_map(|line| line.strip_prefix("Decided: ")).map(String::from).collect()
}

#[test]
fn decisions_are_kept_whoever_states_them() {
    let said = [
        "Build the export. Never log card numbers.",
        "I read the code. I went with CSV rather than XLSX. Should I gzip the files?",
        "yes",
        "Done.\n\n## Decisions\n- Timestamps in UTC\n- One file a day\n\nThe tests pass.\n```\nwe must x\n```",
        "Could we use S3? Maybe we will.",
    ];
    let expected = [
        "Never log card numbers.",
        "I went with CSV rather than XLSX.",
        "Should I gzip the files? User: yes",
        "Timestamps in UTC",
        "One file a day",
    ];
    assert_eq!(decided(&said), expected);
}

#[test]
fn a_decision_early_in_a_long_session_outlasts_the_chatter() {
    let chatter: Vec<String> = (0..300).map(|n| format!("Step {n} should pass because of part {n}.")).collect();
    let said: Vec<&str> =
        ["Hello.", "We decided on Postgres for the queue."].into_iter().chain(chatter.iter().map(|it| &**it)).collect();
    assert!(decided(&said).contains(&"We decided on Postgres for the queue.".to_owned()));
    assert!(record(&said).len() < 2500);
}

#[test]
fn no_line_holds_a_claim_without_its_retraction() {
    let claim = "The root cause is the Redis timeout.";
    let padding = "I ran more of the tests here. ".repeat(40);
    let far = ["Go on.", "Reading.", "Go on.", "Reading.", "Go on."];
    for retraction in [
        "I was wrong.",
        "Scratch that, it is DNS.",
        "Redis is fine; the clock drifts.",
        "You're right, my diagnosis doesn't hold.",
    ] {
        let one_turn = format!("{claim} {padding}{retraction} {padding}");
        for said in [
            vec!["Find the bug.", claim, retraction],
            vec!["Find the bug.", &one_turn],
            [&["Find the bug.", claim][..], &far, &[retraction, "Thanks.", "Bye."]].concat(),
        ] {
            let record = record(&said);
            assert!(record.contains(claim), "{record}");
            assert!(record.lines().all(|line| !line.contains(claim) || line.contains(retraction)), "{record}");
        }
    }
}

#[test]
fn a_finding_is_qualified_by_a_later_one_or_a_denial_with_no_apology() {
    for later in ["Redis only accounts for 2 ms of it.", "The delay comes from DNS."] {
        let decided = decided(&["Why is it slow?", "It is caused by Redis.", "Look again.", later]);
        assert_eq!(decided[0], format!("It is caused by Redis. [Later: {later}]"));
    }
}

#[test]
fn a_correction_of_something_else_is_not_attached() {
    let said = ["Go on.", "We will batch the tax calls.", "Good.", "Actually the fixture file held stale totals."];
    assert_eq!(decided(&said), ["We will batch the tax calls."]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn any_talk_gives_a_short_record_of_labelled_lines(
        said in proptest::collection::vec("(we decided |actually |yes|use |```|- |1\\. |决定。|é{200}|[a-c?.:#\n ]){0,40}", 0..12),
    ) {
        let record = record(&said.iter().map(String::as_str).collect::<Vec<_>>());
        prop_assert!(record.lines().all(|line| ["Asked:", "Decided:", "Outcome:"].iter().any(|it| line.starts_with(it))));
        prop_assert!(record.len() < 16_000);
    }
}
