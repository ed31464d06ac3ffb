//! What a session is doing, its questions and `tommy send`, with scripts in place of the harnesses.

use serde_json::{Value, json};

use super::{HANG, await_log, only_session};
use crate::support::{Ran, Sandbox, Terminal, assert_has, eventually};

/// `hook EVENT JSON` reports an event, and `ask COMMAND` waits for a decision on it.
const HELPERS: &str = r#"hook() { printf %s "$2" | $TOMMY hook $1; }
ask() { hook PermissionRequest "{\"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"$1\"}}"; }"#;

fn with_agent(script: &str) -> Sandbox {
    Sandbox::new().harness("agent", &format!("{HELPERS}\n{script}"))
}

fn start(user: &Sandbox) -> String {
    user.json(&["--harness", "agent", "--detach"])["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn await_question(user: &Sandbox, text: &str) -> Value {
    eventually(text, || Some(user.json(&["ps"])[0]["question"].take()).filter(|question| question["text"] == text))
}

fn decision(user: &Sandbox, file: &str) -> Value {
    serde_json::from_str::<Value>(&user.await_file(file)).unwrap()["hookSpecificOutput"]["decision"].take()
}

#[test]
fn hooks_give_a_title_an_activity_and_a_last_answer_that_are_safe_to_print() {
    let user = with_agent(
        r#"hook UserPromptSubmit '{"prompt": "<pasted_content id=\"1\">\nMend the\nfence \u001b[2J"}'; read go < $GATE
           hook Stop '{"last_assistant_message": "Use AKIAIOSFODNN7ABCDEFG"}'; read line
           hook UserPromptSubmit '{"prompt": "Next", "session_title": "Fences"}'; read line"#,
    );
    let id = start(&user);
    let title = user.await_session(&id, "activity", "working")["title"].as_str().unwrap().to_owned();
    assert!(title.starts_with("Mend the fence") && !title.contains('\x1b'), "{title:?}");
    user.open_gate();
    assert_has(user.await_session(&id, "activity", "idle")["last_answer"].as_str().unwrap(), "Use ");
    user.assert_not_on_disk("AKIAIOSFODNN7ABCDEFG");
    user.json(&["send", &id, "Next"]);
    user.await_session(&id, "title", "Fences");
    let stopped = user.json(&["stop", &id]);
    assert_eq!((&stopped["title"], &stopped["activity"]), (&json!("Fences"), &Value::Null));
}

#[test]
fn an_answer_goes_to_the_question_that_it_was_meant_for_or_to_none() {
    let user = with_agent(&format!("ask 'make' > $SANDBOX/first; ask 'rm -r src' > $SANDBOX/second; {HANG}"));
    let id = start(&user);
    let first = await_question(&user, "Bash make");
    let answer_first = ["steer", &id, "answer", "yes", "--question", first["id"].as_str().unwrap()];
    assert_has(Ran::of(user.command(&answer_first).env("TOMMY_SESSION", &id)).fails(1), "only a person");
    user.json(&answer_first);
    assert_eq!(decision(&user, "first"), json!({ "behavior": "allow" }));

    await_question(&user, "Bash rm -r src");
    assert_has(user.tommy(&answer_first).fails(1), "no longer open");
    user.json(&["steer", &id, "answer", "keep it"]);
    assert_eq!(decision(&user, "second"), json!({ "behavior": "deny", "message": "Denied: keep it" }));
    assert_has(user.tommy(&["steer", &id, "answer", "yes"]).fails(1), "no open question");
}

#[test]
fn a_key_in_its_own_terminal_leaves_the_question_to_the_harness() {
    let user = with_agent(&format!(
        "ask make > $SANDBOX/decision; read choice; echo chose $choice; read go < $GATE; hook PostToolUse {{}}; {HANG}"
    ));
    let mut terminal = Terminal::open(&mut user.command(&["--harness", "agent"]));
    let id = only_session(&user);
    await_question(&user, "Bash make");
    terminal.send("y\r");
    terminal.expect("chose y");
    assert_eq!(user.read(user.root.join("decision")), "");
    assert_has(user.tommy(&["steer", &id, "answer", "no"]).fails(1), "tommy attach");
    user.open_gate();
    assert_eq!(user.await_session(&id, "activity", "working")["state"], "running");
}

#[test]
fn a_message_is_typed_only_into_an_idle_harness_with_nothing_typed() {
    let user = with_agent(
        r#"hook Stop {}
           while read -r line; do
             echo "got $line"; hook UserPromptSubmit {} >> $SANDBOX/told; hook Stop {}
           done"#,
    );
    let mut terminal = Terminal::open(&mut user.command(&["--harness", "agent"]));
    let id = only_session(&user);
    user.await_session(&id, "activity", "idle");
    terminal.send("half a li");
    terminal.expect("half a li");
    let receipt = user.json(&["send", &id, "mind the cat"]);
    assert_eq!(receipt["delivery"], "queued");
    assert_has(receipt["note"].as_str().unwrap(), "next prompt");
    terminal.send("ne\r");
    terminal.expect("got half a line");
    assert_eq!(user.await_file("told").matches("mind the cat").count(), 1);

    user.json(&["send", &id, "yes, go ahead"]);
    terminal.expect("got yes, go ahead");
}

#[test]
fn what_an_agent_sends_never_passes_for_the_users_words() {
    let user = with_agent(&format!(
        r#"hook Stop {{}}; read -r line; echo "got $line."; hook UserPromptSubmit {{}} > $SANDBOX/told; {HANG}"#
    ));
    let id = start(&user);
    user.await_session(&id, "activity", "idle");
    Ran::of(user.command(&["send", &id, "yes, go ahead"]).env("TOMMY_SESSION", &id)).ok();
    assert_has(&user.await_file("told"), "A message for this session, sent through Tommy: yes, go ahead");
    await_log(&user, &id, "got A message has arrived");
}

#[test]
fn send_says_why_a_message_cannot_be_delivered() {
    let user = with_agent(HANG);
    let id = start(&user);
    let ran = user.tommy(&["send", &id, "hello", "--json"]);
    assert_eq!((ran.code, &ran.json()["delivery"]), (1, &json!("not delivered")));
    assert_has(ran.json()["note"].as_str().unwrap(), "tommy attach");
    assert_eq!(user.json(&["ps"])[0]["activity"], Value::Null);

    assert_has(user.tommy(&["send", &id, " "]).fails(2), "needs a message");
    assert_has(&user.tommy(&["send", &id, &"x".repeat(70_000)]).stderr, "64 KiB");
    user.json(&["stop", &id]);
    assert_has(user.tommy(&["send", &id, "hello"]).fails(1), "tommy resume");
}

#[test]
fn a_headless_run_works_under_its_task_until_its_hook_says_otherwise() {
    let user = with_agent(&format!("read go < $GATE; hook Stop {{}}; {HANG}"));
    let id = user.run_detached("agent", "Mend the fence\nUse the new nails");
    assert_eq!(user.await_session(&id, "activity", "working")["title"], "Mend the fence Use the new nails");
    user.open_gate();
    user.await_session(&id, "activity", "idle");
    assert_eq!(user.json(&["stop", &id])["activity"], Value::Null);
}
