//! What a launch is told.

use serde_json::json;

use super::{import, remember};
use crate::support::{Sandbox, assert_has, assert_lacks};

fn briefing(user: &Sandbox, task: &[&str]) -> String {
    let text = user.json(&[&["briefing"], task].concat())["briefing"].as_str().unwrap().to_owned();
    assert!(text.len() < 8000, "{} bytes", text.len());
    text
}

#[test]
fn among_ten_thousand_notes_the_relevant_one_is_told_and_none_is_cut() {
    let user = Sandbox::new();
    let relevant = "BEGIN The zebra importer must run before the nightly export END";
    let note = |number| json!({ "text": format!("BEGIN module {number} has an importer of its own END") });
    import(&user, [json!({ "text": relevant })].into_iter().chain((0..10_000).map(note)));
    import(&user, [json!({ "text": format!("BEGIN {} END", "zebra importer ".repeat(20_000)) })]);
    let text = briefing(&user, &["fix the zebra importer"]);
    assert_has(&text, relevant);
    assert_has(&text, "too long to show");
    // A random id may spell END too.
    assert_eq!(text.matches("BEGIN ").count(), text.matches(" END").count());
}

#[test]
fn with_no_task_it_has_constraints_the_latest_sessions_and_older_decisions() {
    let user = Sandbox::new();
    assert_eq!(briefing(&user, &[]), "");
    remember(&user, &["--kind", "constraint", "Never log request bodies"]);
    remember(&user, &["--kind", "decision", "Prices are stored in cents"]);
    let summary = |number, text: String| json!({ "kind": "summary", "session": format!("s{number}"), "text": text });
    import(&user, [summary(0, "Asked: pick a queue\nDecided: the queue lives in SQLite".into())]);
    import(&user, (1..12).map(|number| summary(number, format!("Asked: chore {number}.\nOutcome: done"))));
    import(&user, (0..100).map(|number| json!({ "text": format!("trivia {number}") })));
    let text = briefing(&user, &[]);
    for told in ["Never log request bodies", "stored in cents", "lives in SQLite", "chore 11.", "trivia 99"] {
        assert_has(&text, told);
    }
    assert_lacks(&text, "chore 1.");
}

#[test]
fn constraints_that_do_not_fit_are_owned_up_to_and_crowd_nothing_out() {
    let user = Sandbox::new();
    let rule = |number| json!({ "kind": "constraint", "text": format!("Rule {number} {}", "must hold ".repeat(20)) });
    import(&user, (0..200).map(rule));
    let decided: String =
        (0..60).map(|number| format!("Decided: option {number} is the one that we go with\n")).collect();
    import(&user, [json!({ "kind": "summary", "session": "s", "text": decided })]);
    remember(&user, &["The webhook signs its body"]);
    let text = briefing(&user, &["webhook"]);
    for told in ["Rule 199", "More constraints", "option 59", "signs its body"] {
        assert_has(&text, told);
    }
}

#[test]
fn a_task_brings_each_of_its_subjects_and_nothing_for_a_stray_word() {
    let user = Sandbox::new();
    let notes = [
        "The caplog level is restored in the fixture's teardown",
        "Pelican owns billing",
        "The icon in the sidebar of the old theme was restored after the redesign",
        "Tests for the sidebar need a browser",
    ];
    let newer = (0..30).map(|number| format!("Chore {number} swept one more corner of widget{number}"));
    import(&user, notes.map(String::from).into_iter().chain(newer).map(|text| json!({ "text": text })));
    let briefing = user.tommy(&["briefing", "The caplog level is not restored after a test, says pelican"]);
    assert_has(briefing.ok(), notes[0]);
    assert_has(briefing.ok(), notes[1]);
    assert_lacks(briefing.ok(), "sidebar");
    assert_lacks(user.tommy(&["briefing", "run the tests again"]).ok(), "Relevant");
}

#[test]
fn a_turn_is_told_once_though_a_record_or_another_turn_has_it_too() {
    let user = Sandbox::new();
    let turn = |session, speaker, text| json!({ "kind": "turn", "session": session, "speaker": speaker, "text": text });
    import(
        &user,
        [
            turn("first", "user", "Why is the zebra importer slow?"),
            turn("first", "assistant", "The zebra importer reads each row twice."),
            turn("second", "assistant", "The zebra importer now streams."),
            json!({ "kind": "summary", "session": "second", "text": "Outcome: The zebra importer now streams." }),
        ],
    );
    let text = briefing(&user, &["zebra importer"]);
    for told in ["importer slow?", "each row twice", "now streams"] {
        assert_eq!(text.matches(told).count(), 1, "{told}: {text}");
    }
}

#[test]
fn old_turns_do_not_crowd_out_the_decisions() {
    let user = Sandbox::new();
    let padding = "and so on ".repeat(45);
    let turn = |number| {
        let text = format!("Zebra importer, part {number}, {padding}");
        json!({ "kind": "turn", "session": format!("s{}", number / 3), "speaker": "assistant", "text": text })
    };
    let decision = |number| format!("Service {number} keeps its own schema, and no other service may read its tables.");
    import(&user, (0..30).map(turn));
    import(&user, (0..10).map(|number| json!({ "kind": "decision", "text": decision(number) })));
    let text = briefing(&user, &["zebra importer"]);
    assert_has(&text, "Zebra importer, part");
    (0..10).for_each(|number| assert_has(&text, &decision(number)));
}

#[test]
fn small_talk_in_a_task_does_not_lift_a_note_on_another_matter() {
    let user = Sandbox::new();
    let notes = ["A negative ttl turns the cache off", "Someone got a mail about the cache, and passed it on"];
    let newer = (0..30).map(|number| format!("Chore {number} swept one more corner of widget{number}"));
    import(&user, notes.map(String::from).into_iter().chain(newer).map(|text| json!({ "text": text })));
    let text = briefing(&user, &["Someone passed a bad ttl and got an empty cache"]);
    assert_has(&text, notes[0]);
    assert_lacks(&text, notes[1]);
}
