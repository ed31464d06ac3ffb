//! Memory as running sessions meet it.

use serde_json::{Value, json};

use super::{exported, hits, import, remember};
use crate::support::{Sandbox, assert_has, assert_lacks};

/// A harness that submits each line of its task as a prompt, and keeps what each hook answers.
pub(super) const TYPIST: &str = r#"n=0
while read -r line || [ -n "$line" ]; do
    n=$((n + 1))
    printf '{"prompt": "%s"}' "$line" | "$TOMMY" hook UserPromptSubmit > "$SANDBOX/answer$n"
done < "$SANDBOX/prompts""#;

pub(super) fn run(user: &Sandbox, harness: &str, task: &str) -> String {
    let id = user.run_detached(harness, task);
    assert_eq!(user.wait(&id)["state"], "done");
    id
}

#[test]
fn a_decision_is_in_the_next_briefing_even_with_no_task() {
    let user = Sandbox::new()
        .harness(
            "decider",
            "echo 'We decided to keep the queue in SQLite.'; \"$TOMMY\" remember 'Invoices are immutable'",
        )
        .harness("reader", "cat \"$1\"");
    let id = run(&user, "decider", "choose a queue");
    let note = &hits(&user, "invoices")[0];
    assert_eq!([&note["source"], &note["session"]], ["decider", &id]);
    let elsewhere = user.tommy_in(&user.repository("other"), &["--harness", "reader"]);
    let here = user.tommy(&["--harness", "reader"]);
    for told in ["keep the queue in SQLite", "Invoices are immutable"] {
        assert_has(here.ok(), told);
        assert_lacks(elsewhere.ok(), told);
    }
}

#[test]
fn a_harness_that_echoes_its_briefing_multiplies_nothing() {
    let echo = r#"sed -n '/<tommy-memory>/,/<\/tommy-memory>/p' "$1" | tee "$SANDBOX/echoed"
grep pelican "$1"
"$TOMMY" remember "$(cat "$SANDBOX/echoed")" 2> /dev/null
"$TOMMY" remember 'We decided that the pelican service owns billing' > /dev/null"#;
    let user = Sandbox::new().harness("echo", echo);
    remember(&user, &["We decided that the pelican service owns billing"]);
    for _ in 0..10 {
        run(&user, "echo", "who owns billing?");
    }
    assert_eq!(user.read(user.root.join("echoed")).matches("pelican").count(), 1);
    assert_eq!(exported(&user).iter().filter(|memory| memory.to_string().contains("pelican")).count(), 1);
}

#[test]
fn each_prompt_brings_up_to_three_strong_memories_that_the_session_has_not_seen() {
    let user = Sandbox::new().harness("typist", TYPIST);
    let about_webhooks = (0..4).map(|number| format!("Webhook signatures fact {number}"));
    let newer = (0..20).map(|number| format!("Trivia {number}"));
    import(
        &user,
        about_webhooks.chain(["Lunch has signatures".into()]).chain(newer).map(|text| json!({ "text": text })),
    );
    remember(&user, &["--kind", "constraint", "Webhook signatures are pinned, so the briefing has this"]);
    let prompt = "why do webhook signatures fail?\n";
    user.write(user.root.join("prompts"), format!("yes please\n{}", prompt.repeat(3)));
    run(&user, "typist", "chat");

    let answers: Vec<String> = (1..=4).map(|number| user.read(user.root.join(format!("answer{number}")))).collect();
    let counts: Vec<usize> = answers.iter().map(|answer| answer.matches("mem:").count()).collect();
    assert_eq!(counts, [0, 3, 1, 0], "{answers:#?}");
    for number in 0..4 {
        assert_has(&answers.concat(), &format!("fact {number}"));
    }
}

#[test]
fn work_that_passed_its_check_is_recalled_before_work_that_failed_it() {
    let user = Sandbox::new().harness("worker", "echo \"The gecko migration is in $TOMMY_SESSION\"");
    let checked =
        |verify| user.tommy(&["run", "go", "--harness", "worker", "--tier", "high", "--verify", verify, "--json"]);
    let [passed, failed]: [Value; 2] = ["true", "false"].map(|verify| checked(verify).json()["id"].clone());
    let turns = hits(&user, "gecko migration").into_iter().filter(|hit| hit["kind"] == "turn" && hit["text"] != "go");
    assert_eq!(turns.map(|hit| hit["session"].clone()).collect::<Vec<_>>(), [passed, failed]);
}
