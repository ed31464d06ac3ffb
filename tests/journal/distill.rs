//! `DISTILL=on`, with a scripted harness as the model.

use serde_json::{Value, json};

use super::{answered, asked};
use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

const AGENT: &str = r#"if grep -q '^Distill session' "$TOMMY_TASK_FILE"; then cp "$1" "$SANDBOX/asked"; cat "$SANDBOX/answer"; exit; fi
report "$HOME/$TOMMY_SESSION.jsonl"; cat "$SANDBOX/talk" > "$HOME/$TOMMY_SESSION.jsonl""#;

fn with_talk(conf: &str) -> Sandbox {
    let user = Sandbox::new().hooked_harness("agent", AGENT).conf(conf);
    let paste = "<pasted_content id=\"1\">\nLabels must be printed in red.\n</pasted_content id=\"1\">";
    let talk = asked(&format!("Why is the export slow? Honestly the nightly\nbatch can go, nobody reads it.\n{paste}"))
        + &answered("The ORM loads each row twice. The tests now run with just check.");
    user.write(user.root.join("talk"), talk);
    user
}

fn note(kind: &str, text: &str, quote: &str, replaces: &[&str]) -> Value {
    json!({ "kind": kind, "text": text, "quote": quote, "replaces": replaces })
}

#[test]
fn only_notes_with_a_true_quotation_are_kept_and_they_replace_what_they_may() {
    let user = with_talk("DISTILL=on");
    let remember =
        |kind: &str, text: &str| user.json(&["remember", "--kind", kind, text])["id"].as_str().unwrap().to_owned();
    let batch = remember("decision", "Reports come from a batch at 02:00");
    let tests = remember("fact", "Tests run with make");
    let orm = remember("decision", "Queries go through Diesel");
    let rule = remember("constraint", "Keep exports under a minute");
    let notes = [
        note("fact", "Exports are invented.", "Nobody ever said this sentence.", &[&orm]),
        note("fact", "A short quotation proves nothing.", "the", &[]),
        note("fact", "Red labels are ours.", "Labels must be printed in red.", &[]),
        note("constraint", "No model sets a constraint.", "The ORM loads each row twice.", &[]),
        json!("not a note"),
        note("decision", "The nightly batch is dropped.", "the nightly batch can go", &[&batch, &rule, "unknown"]),
        note("fact", "Tests run with `just check`.", "The tests now run with just check.", &[&tests, &orm]),
    ];
    user.write(user.root.join("answer"), format!("Here they are:\n{}\n", json!({ "notes": notes })));
    let id = user.run_to_end("agent", "Why is the export slow?");

    let briefing = eventually("the notes", || Some(user.briefed("")).filter(|it| it.contains("batch is dropped")));
    for kept in ["Tests run with `just check`.", "Diesel", "under a minute"] {
        assert_has(&briefing, kept);
    }
    for gone in ["02:00", "with make", "invented", "proves nothing", "Red labels", "No model"] {
        assert_lacks(&briefing, gone);
    }
    assert_has(&user.read(user.root.join("asked")), &batch);
    let sessions = user.json(&["ps", "--all"]);
    let [distilling] = sessions.as_array().unwrap().iter().filter(|it| it["id"] != id).collect::<Vec<_>>()[..] else {
        panic!("one more session is expected: {sessions}")
    };
    assert_eq!((&distilling["tier"], &distilling["read_only"]), (&json!("low"), &json!(true)));
    assert_eq!(user.journalled_turns(distilling["id"].as_str().unwrap()), [""; 0]);

    user.json(&["forget", "--session", &id]);
    assert_has(&user.briefed(""), "02:00");
}

#[test]
fn nothing_is_spent_unless_it_is_on_and_the_session_is_on_the_record() {
    let user = with_talk("");
    user.write(user.root.join("answer"), r#"{"notes": []}"#);
    user.run_to_end("agent", "With it off");
    let user = user.conf("DISTILL=on");
    user.tommy(&["run", "Off the record", "--harness", "agent", "--no-memory"]).ok();
    user.write(user.root.join("talk"), asked("Rename it") + &answered("Renamed."));
    let id = user.run_to_end("agent", "Rename it");
    assert_has(&user.await_file("asked"), &format!("Distill session {id}"));
    assert_eq!(user.json(&["ps", "--all"]).as_array().unwrap().len(), 4);
}
