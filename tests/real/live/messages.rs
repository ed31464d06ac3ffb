use super::{ESC, Live, gated_command, said_by_user, set_up};
use crate::{
    real::support::{Harness, Step, for_each_harness},
    support::{Ran, assert_has, assert_lacks},
};

for_each_harness!(an_idle_session_gets_a_message_whole_and_as_the_users_own: Claude Codex);
for_each_harness!(a_half_typed_draft_is_left_as_it_is: Claude Codex);
for_each_harness!(a_working_session_gets_a_message_once_and_no_dialog_takes_it: Claude Codex);

/// Claude Code puts the lines of a long paste between two tags.
fn without_paste_marks(text: &str) -> String {
    text.lines().filter(|line| !line.contains("pasted_content id=")).collect::<Vec<_>>().join("\n")
}

fn an_idle_session_gets_a_message_whole_and_as_the_users_own(harness: Harness) {
    let (user, model) = set_up(harness);
    let mut live = Live::open(&user, harness);
    let long: Vec<String> = (1..=300).map(|line| format!("Line {line} of the café's \"menu\"")).collect();
    for (turn, message) in ["yes, go ahead", &long.join("\n"), "look at @src"].into_iter().enumerate() {
        let answer = format!("Answer {turn}.");
        model.script([Step::say(&answer)]);
        assert_eq!(live.send(message), "sent");
        live.await_answer(&answer);
        let said = said_by_user(&model.requests()[turn]);
        assert_eq!(said.iter().filter(|text| without_paste_marks(text) == message).count(), 1, "{said:?}");
    }

    model.script([Step::say("Noted.")]);
    Ran::of(user.command(&["send", &live.id, "the tests pass"]).env("TOMMY_SESSION", &live.id)).ok();
    live.await_answer("Noted.");
    assert_has(&model.requests()[3], "sent through Tommy: the tests pass");
    assert_eq!(model.requests().len(), 4);
}

fn a_half_typed_draft_is_left_as_it_is(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("The door is painted."), Step::say("So is the shed."), Step::say("And the roof.")]);
    let mut live = Live::open(&user, harness);
    live.window.type_text("Please paint");
    assert_eq!(live.send("Do the door first"), "sent");
    live.await_answer("The door is painted.");
    assert_eq!(model.requests()[0].matches("Do the door first").count(), 1);

    live.window.submit(" the shed");
    live.await_answer("So is the shed.");
    assert!(said_by_user(&model.requests()[1]).contains(&"Please paint the shed".to_owned()));

    assert_eq!(live.send("Now the roof"), "sent");
    live.await_answer("And the roof.");
    assert!(said_by_user(&model.requests()[2]).contains(&"Now the roof".to_owned()));
}

fn a_working_session_gets_a_message_once_and_no_dialog_takes_it(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([gated_command(harness), Step::say("It has run.")]);
    let mut live = Live::open(&user, harness);
    live.window.submit("Run it");
    let question = live.await_question("touch started");
    assert_eq!(live.send("yes, and mind the cat"), "queued");
    assert_eq!(live.await_question("touch started"), question);
    assert!(!user.project.join("started").exists());
    live.answer("yes");
    user.open_gate();
    assert_eq!(live.await_answer("It has run.")["queued_messages"], 0);
    assert_eq!(model.requests()[1].matches("mind the cat").count(), 1);

    model.script([Step::say("The last step.").held(), Step::say("I will mind both.")]);
    live.window.submit("Go on");
    model.await_held();
    assert_eq!(live.send("and the dog"), "queued");
    model.release();
    live.await_answer("I will mind both.");
    let last = model.requests().pop().unwrap();
    assert_eq!(["mind the cat", "and the dog"].map(|message| last.matches(message).count()), [1, 1]);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_message_sent_during_start_up_chooses_nothing_in_a_first_dialog() {
    let (user, model) = set_up(Harness::Claude);
    let state = user.home.join(".claude.json");
    user.write(&state, user.read(&state).replace("hasSeenAutoDefaultNudge", "unused"));
    let settings =
        user.write(user.home.join(".claude/settings.json"), r#"{"permissions": {"defaultMode": "default"}}"#);
    let mut live = Live::starting(&user, Harness::Claude, &["claude"]);
    live.send("Paint the walls");
    // On a slow machine the message may be there before the dialog is.
    let row = live.await_row("the dialog", |row| row["activity"] == "asking" || row["last_answer"] == "ok");
    if row["activity"] == "asking" {
        live.press_in_dialog(ESC);
    }
    live.await_answer("ok");
    assert_eq!(model.requests().len(), 1);
    assert_has(&model.requests()[0], "Paint the walls");
    assert_lacks(&user.read(settings), "auto");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_choice_in_a_dialog_is_no_draft() {
    let (user, model) = set_up(Harness::Claude);
    model.script([Harness::Claude.shell("touch one"), Step::say("Shall I go on?"), Step::say("Going on.")]);
    let mut live = Live::open(&user, Harness::Claude);
    live.send("Run it");
    live.await_question("touch one");
    live.press_in_dialog("\r");
    live.await_answer("Shall I go on?");
    live.send("yes, go ahead");
    live.await_answer("Going on.");
    assert_eq!(said_by_user(&model.requests()[2]), ["yes, go ahead"]);
}

#[test]
#[ignore = "needs Claude Code"]
fn with_hooks_turned_off_a_message_is_still_typed() {
    let (user, model) = set_up(Harness::Claude);
    let mut live = Live::of(&user, Harness::Claude, &["claude", "--settings", r#"{"disableAllHooks": true}"#]);
    for message in ["Paint the walls", "Paint the door"] {
        live.send(message);
        live.window.expect(message);
        assert!(said_by_user(&model.await_request(message)).contains(&message.to_owned()));
    }
    live.await_field("title", "Paint the walls");
}
