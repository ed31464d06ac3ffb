use super::{ESC, Live, gated_command, set_up};
use crate::{
    real::support::{Harness, Step, for_each_harness},
    support::assert_has,
};

for_each_harness!(title_activity_and_last_answer_follow_each_turn: Claude Codex);
for_each_harness!(the_harnesss_own_title_replaces_the_first_prompt: Claude Codex);
for_each_harness!(a_compaction_is_work_and_a_cleared_conversation_starts_afresh: Claude Codex);
for_each_harness!(a_dialog_that_is_answered_in_its_own_terminal_is_over_at_once: Claude Codex);
for_each_harness!(a_usage_limit_is_reported: Claude Codex);

fn title_activity_and_last_answer_follow_each_turn(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("The walls are painted.").held(), Step::say("Never heard.").held()]);
    let mut live = Live::open(&user, harness);

    live.window.submit("Paint the walls");
    model.await_held();
    live.await_field("activity", "working");
    live.await_field("title", "Paint the walls");
    model.release();
    live.await_answer("The walls are painted.");

    live.window.submit("/rename Décor");
    live.await_field("title", "Décor");

    live.window.submit("Paint the roof");
    model.await_held();
    live.await_field("activity", "working");
    live.window.terminal.send(ESC);
    assert_eq!(live.await_answer("The walls are painted.")["state"], "running");
    model.release();
}

fn the_harnesss_own_title_replaces_the_first_prompt(harness: Harness) {
    let (user, model) = set_up(harness);
    model.suggest_title("Wall painting");
    let mut live = Live::open(&user, harness);
    live.window.submit("Paint the walls of the kitchen");
    live.await_field("title", "Wall painting");
    live.await_answer("ok");
    live.window.quit();
    let conversation = user.wait(&live.id)["native_id"].take();

    let mut resumed = Live::of(&user, harness, &["resume", &live.id]);
    assert_eq!(resumed.await_answer("ok")["title"], "Wall painting");
    resumed.await_field("native_id", conversation.as_str().unwrap());
}

fn a_compaction_is_work_and_a_cleared_conversation_starts_afresh(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("The walls are painted."), Step::say("<summary>Painted.</summary>").held()]);
    let mut live = Live::open(&user, harness);
    live.window.submit("Paint the walls");
    live.await_answer("The walls are painted.");

    live.window.submit("/compact");
    model.await_held();
    live.await_field("activity", "working");
    model.release();
    assert_eq!(live.await_answer("The walls are painted.")["title"], "Paint the walls");

    live.window.submit("/clear");
    live.await_row("the answer to be forgotten", |row| row["last_answer"].is_null());
    live.send("Mend the fence");
    assert_eq!(live.await_answer("ok")["title"], "Mend the fence");
}

fn a_dialog_that_is_answered_in_its_own_terminal_is_over_at_once(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([gated_command(harness), harness.shell("touch second")]);
    let mut live = Live::open(&user, harness);
    live.window.submit("Run both");
    let first = live.await_question("touch started");

    live.press_in_dialog("\r");
    assert_eq!(live.await_field("activity", "working")["state"], "running");
    user.open_gate();

    live.await_question("touch second");
    let late = user.tommy(&["steer", &live.id, "answer", "yes", "--question", first["id"].as_str().unwrap()]);
    assert_has(late.fails(1), "no longer open");
    live.press_in_dialog(ESC);
    assert_eq!(live.await_field("activity", "idle")["state"], "running");
    assert_has(user.tommy(&["steer", &live.id, "answer", "yes"]).fails(1), "no open question");
    assert!(!user.project.join("second").exists());
}

fn a_usage_limit_is_reported(harness: Harness) {
    let (user, model) = set_up(harness);
    let user = user.var("CLAUDE_CODE_MAX_RETRIES", "0");
    model.script([Step::fail(429)]);
    let mut live = Live::open(&user, harness);
    live.window.submit("Paint the walls");
    let row = live.await_row("a usage limit", |row| row["usage_limit"].is_object());
    assert_eq!(row["state"], "blocked");
    assert_has(row["reason"].as_str().unwrap(), "limit");
    live.await_field("activity", "idle");
}
