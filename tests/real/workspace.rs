//! Worktrees, turns and undo, with each real harness's own interface.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window, assert_no_litter, for_each_harness};
use crate::support::{Sandbox, assert_has};

for_each_harness!(an_isolated_turn_is_undone_and_the_agent_hears_of_it: Claude Codex);
for_each_harness!(the_users_edits_between_prompts_are_no_part_of_a_turn: Claude Codex);

fn set_up(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    let mut user = Sandbox::new().real(harness, &model);
    // Claude Code does not let root skip its permissions.
    user.write(
        user.home.join(".claude/settings.json"),
        json!({ "permissions": { "defaultMode": "default", "allow": ["Bash"] } }).to_string(),
    );
    if harness == Harness::Codex {
        user = user.conf("SKIP_PERMISSIONS=on");
    }
    user.write("README.md", "# App\n");
    user.commit_all();
    (user, model)
}

/// The only session's id and folder, once its turn has ended.
fn idle_session(user: &Sandbox) -> (String, PathBuf) {
    let id = user.json(&["ps"])[0]["id"].as_str().unwrap().to_owned();
    let workdir = user.await_session(&id, "activity", "idle")["workdir"].as_str().unwrap().into();
    (id, workdir)
}

fn await_turns(user: &Sandbox, id: &str, turns: Value) -> Vec<Value> {
    let changes =
        crate::support::eventually("the turn", || Some(user.json(&["diff", id])).filter(|it| it["turns"] == turns));
    changes["files"].as_array().unwrap().iter().map(|file| file["path"].clone()).collect()
}

fn an_isolated_turn_is_undone_and_the_agent_hears_of_it(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([
        harness.confined_shell("echo $TOMMY_PORT > port.txt"),
        Step::say("It is written."),
        Step::say("Noted."),
    ]);
    let mut window = Window::open(&user, harness, &["--isolate"]);
    window.ask("Write the port down", "It is written");
    let (id, workdir) = idle_session(&user);
    assert_eq!(await_turns(&user, &id, json!([1])), ["port.txt"]);
    assert_has(&model.requests()[0], &format!("ports {} to", user.read(workdir.join("port.txt")).trim()));
    assert_no_litter(&user, &[]);

    assert_eq!(user.json(&["undo", &id])["files"], json!(["port.txt"]));
    assert!(!workdir.join("port.txt").exists());
    window.ask("What next", "Noted");
    assert_has(&model.await_request("What next"), "The user undid your turn 1");
    window.quit();
}

fn the_users_edits_between_prompts_are_no_part_of_a_turn(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([
        Step::say("Hello there."),
        harness.confined_shell("echo two > two.txt"),
        Step::say("It is written."),
    ]);
    let mut window = Window::open(&user, harness, &[]);
    window.ask("Say hello", "Hello there");
    let (id, _) = idle_session(&user);
    // It waits for the first turn's snapshot.
    crate::support::eventually("the first turn", || {
        (user.tommy(&["diff", &id, "--turn", "1"]).code == 0).then_some(())
    });
    user.write("between.txt", "the user's\n");
    window.ask("Write two", "It is written");
    assert_eq!(await_turns(&user, &id, json!([2])), ["two.txt"]);
    user.write("after.txt", "the user's\n");
    window.quit();
    user.wait(&id);
    assert_eq!(user.json(&["undo", &id])["files"], json!(["two.txt"]));
}

#[test]
#[ignore = "needs Claude Code"]
fn the_worktree_that_claude_code_makes_is_the_sessions() {
    let (user, model) = set_up(Harness::Claude);
    model.script([Harness::Claude.shell("echo fixed > fix.txt"), Step::say("It is written.")]);
    let mut window = Window::open(&user, Harness::Claude, &["--worktree", "fix"]);
    window.ask("Fix it", "It is written");
    let (id, workdir) = idle_session(&user);
    assert_eq!(workdir, user.project.join(".claude/worktrees/fix"));
    assert_eq!(user.json(&["ps"])[0]["branch"], "worktree-fix");
    assert_eq!(await_turns(&user, &id, json!([1])), ["fix.txt"]);
}
