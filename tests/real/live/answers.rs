use serde_json::json;

use super::{Live, set_up};
use crate::{
    real::support::{Harness, Step, for_each_harness},
    support::{Ran, assert_has},
};

const FOCUS_OUT: &str = "\x1b[O";
const FOCUS_IN: &str = "\x1b[I";

for_each_harness!(a_person_grants_and_denies_from_another_terminal: Claude Codex);
for_each_harness!(a_headless_run_is_seen_answered_and_told_in_the_same_way: Claude Codex);
for_each_harness!(an_edit_is_shown_as_a_diff: Claude Codex);
for_each_harness!(several_questions_are_answered_in_turn: Claude Codex);

fn a_person_grants_and_denies_from_another_terminal(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([harness.shell("touch granted"), harness.shell("touch denied"), Step::say("One of two is done.")]);
    let mut live = Live::open(&user, harness);
    live.window.submit("Run both");
    assert_eq!(live.await_question("touch granted")["options"], json!(["yes", "no"]));
    live.window.expect("Yes");

    let by_agent = Ran::of(user.command(&["steer", &live.id, "answer", "yes"]).env("TOMMY_SESSION", &live.id));
    assert_has(by_agent.fails(1), "only a person");
    // The keeper holds the question, so it outlives the daemon.
    user.kill_daemon();
    live.answer("yes");
    live.await_question("touch denied");
    live.answer("no, use the ladder");

    live.await_answer("One of two is done.");
    model.await_request("use the ladder");
    assert!(user.project.join("granted").exists());
    assert!(!user.project.join("denied").exists());
}

fn a_headless_run_is_seen_answered_and_told_in_the_same_way(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([harness.shell("curl --version"), Step::say("I will mind it.").when("mind the cat").always()]);
    let id = user.run_detached(harness.name(), "Check the tools");
    let row = user.await_session(&id, "activity", "asking");
    assert_eq!(row["title"], "Check the tools");
    assert_has(row["question"]["text"].as_str().unwrap(), "curl --version");
    user.json(&["send", &id, "mind the cat"]);
    user.json(&["steer", &id, "answer", "yes", "--question", row["question"]["id"].as_str().unwrap()]);
    assert_eq!(user.wait(&id)["last_answer"], "I will mind it.");
    assert_eq!(model.requests().pop().unwrap().matches("mind the cat").count(), 1);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_subagent_in_the_background_is_answered_from_elsewhere_until_its_terminal_is_looked_at() {
    let (user, model) = set_up(Harness::Claude);
    let subagent = json!({ "description": "Count", "prompt": "Count the sheep", "run_in_background": true });
    let by_subagent = |command| Harness::Claude.shell(command).when("cc_is_subagent");
    model.script([Step::call("Agent", subagent), by_subagent("touch first"), by_subagent("touch second")]);
    let mut live = Live::open(&user, Harness::Claude);
    live.window.terminal.send(FOCUS_OUT);
    live.send("Survey the farm");
    live.await_question("touch first");
    live.answer("yes");
    live.await_question("touch second");
    assert!(user.project.join("first").exists());
    live.window.terminal.send(FOCUS_IN);
    live.window.expect("Do you want to proceed?");
}

fn an_edit_is_shown_as_a_diff(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([harness.write(user.project.join("notes.txt"), "first\nsecond\n"), Step::say("It is written.")]);
    let asks: &[&str] =
        if harness == Harness::Claude { &["--permission-mode", "default"] } else { &["--sandbox", "read-only"] };
    let mut live = Live::of(&user, harness, &[&["--harness", harness.name(), "--"], asks].concat());
    live.window.submit("Write the notes");
    live.await_question("notes.txt\n+first\n+second");
    live.answer("yes");
    live.await_answer("It is written.");
    assert_eq!(user.read("notes.txt"), "first\nsecond\n");
}

fn several_questions_are_answered_in_turn(harness: Harness) {
    let (user, model) = set_up(harness);
    let question = |header: &str, text: &str, labels: [&str; 2]| {
        let options = labels.map(|label| json!({ "label": label, "description": "One way" }));
        let mut question = json!({ "header": header, "question": text, "options": options });
        match harness {
            Harness::Claude => question["multiSelect"] = false.into(),
            _ => question["id"] = header.into(),
        }
        question
    };
    let questions =
        [question("Colour", "Which colour?", ["Red", "Green"]), question("Coats", "How many?", ["One", "Two"])];
    let tool = if harness == Harness::Claude { "AskUserQuestion" } else { "request_user_input" };
    model.script([Step::call(tool, json!({ "questions": questions })), Step::say("I will paint.")]);
    let mut live = Live::open(&user, harness);
    if harness == Harness::Codex {
        live.window.submit("/plan");
        live.window.expect("Plan mode");
    }
    live.window.submit("Plan the painting");

    assert_eq!(live.await_question("Which colour?")["options"], json!(["Red", "Green"]));
    live.window.expect("Green");
    live.answer("2");
    live.await_question("How many?");
    live.answer("As many as it takes");

    live.await_answer("I will paint.");
    let request = model.await_request("As many as it takes");
    assert_eq!(request.matches("Green").count(), 2, "once as an option, and once as the answer");
}
