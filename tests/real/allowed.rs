//! `--verify`, `--allow` and `--model` on real harnesses.

use super::support::{Harness, Model, Step, for_each_harness};
use crate::support::{Sandbox, assert_has};

for_each_harness!(the_check_and_an_allowed_command_run_unasked_and_another_asks: Claude Codex Opencode Copilot);
for_each_harness!(a_named_model_reaches_the_provider: Claude Codex);

fn the_check_and_an_allowed_command_run_unasked_and_another_asks(harness: Harness) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model).conf("SMART_ROUTING=off");
    user.write("check.sh", "echo ran >> checks\n");
    let commands = ["sh check.sh", "sh check.sh 2>&1 | tail -5", "git init -q 'a b'", "sh check.sh && git init -q c"];
    model.script(commands.map(|command| harness.shell(command)));
    model.script([Step::say("Done")]);
    let run =
        ["run", "Try", "--detach", "--harness", harness.name(), "--verify", "sh check.sh", "--allow", "git init *"];
    let id = user.json(&run)["id"].as_str().unwrap().to_owned();
    assert_has(user.await_session(&id, "state", "blocked")["reason"].as_str().unwrap(), "git init -q c");
    assert_eq!(user.read("checks"), "ran\nran\n");
    assert!(user.project.join("a b").exists() && !user.project.join("c").exists());
}

fn a_named_model_reaches_the_provider(harness: Harness) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model);
    let ran = user.tommy(&["run", "Fix the typo", "--harness", harness.name(), "--model", "my-own-model"]);
    assert_has(&ran.stderr, "; no check; cost ");
    model.await_request(r#""model":"my-own-model""#);
}

#[test]
#[ignore = "needs Claude Code"]
fn the_users_own_deny_rule_wins_over_an_allowed_command() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    user.write(user.home.join(".claude/settings.json"), r#"{"permissions": {"deny": ["Bash(git init *)"]}}"#);
    model.script([Harness::Claude.shell("git init -q denied"), Step::say("Done")]);
    user.tommy(&["run", "Try", "--allow", "git init *"]);
    model.await_request("has been denied");
    assert!(!user.project.join("denied").exists());
}
