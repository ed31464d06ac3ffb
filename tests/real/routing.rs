//! The guard and the routed model, with the real Claude Code and Codex.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step};
use crate::support::{Mcp, Sandbox, assert_has};

fn an_edit_is_denied_until_the_task_is_routed(harness: Harness) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model);
    user.write(user.paths().config_yaml(), "routing_policy: {mode: guarded}");
    model.script([
        harness.write("early.py", "a = 1\n"),
        harness.tommy("route_task", json!({ "task": "speed up the query" })).when("Call route_task with a task"),
        harness.write("late.py", "a = 2\n"),
        Step::say("Done"),
    ]);
    assert_eq!(user.json(&["run", "speed up the query", "--harness", harness.name()])["state"], "done");
    assert!(!user.project.join("early.py").exists());
    assert_eq!(user.read("late.py"), "a = 2\n");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_is_denied_an_edit_until_the_task_is_routed() {
    an_edit_is_denied_until_the_task_is_routed(Harness::Claude);
}

#[test]
#[ignore = "needs Codex"]
fn codex_is_denied_an_edit_until_the_task_is_routed() {
    an_edit_is_denied_until_the_task_is_routed(Harness::Codex);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_escalates_from_haiku_to_opus_with_the_checks_output() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    model.script([
        Step::say("All done"),
        Harness::Claude.write("a.txt", "hi\n").when("42 files short"),
        Step::say("Done"),
    ]);
    let check = "test -f a.txt || { echo $((6 * 7)) files short; exit 1; }";
    assert_eq!(user.json(&["run", "write the greeting", "--verify", check])["attempt"], 2);
    assert_has(&model_asked(&model, "write the greeting"), "haiku");
    assert_has(&model_asked(&model, "42 files short"), "opus");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_can_start_the_subagent_that_host_spawn_names() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    let mut editor = Mcp::connect(&mut user.mcp_command(&[]), "claude-code", json!({}));
    let spawn = editor.call("route_task", json!({ "task": "add paging to the zebra list" }))["host_spawn"].take();
    let input = json!({
        "description": "Routed work", "run_in_background": false,
        "prompt": spawn["prompt"], "subagent_type": spawn["subagent_type"], "model": spawn["model"],
    });
    model.script([Step::call(spawn["tool"].as_str().unwrap(), input), Step::say("Paged"), Step::say("Done")]);
    user.json(&["run", "hand it on", "--tier", "low"]);
    assert_has(&model_asked(&model, "zebra list"), "sonnet");
}

/// The model named by the first request that holds `text`.
fn model_asked(model: &Model, text: &str) -> String {
    serde_json::from_str::<Value>(&model.await_request(text)).unwrap()["model"].to_string()
}

#[test]
#[ignore = "needs Claude Code"]
fn sonnet_reviews_haikus_diff_and_opus_gets_its_objection() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    model.script([
        Harness::Claude.write("a.txt", "helo\n"),
        Step::say("Done"),
        Step::say("An l is missing.\n\nVERDICT: REJECT").when("+helo"),
    ]);
    assert_eq!(
        user.json(&["run", "write the greeting", "--verify", "test -f a.txt", "--review", "medium"])["attempt"],
        2
    );
    assert_has(&model_asked(&model, "+helo"), "sonnet");
    assert_has(&model_asked(&model, "An l is missing."), "opus");
    let rows = user.json(&["spend", "--by", "session"])["rows"].take();
    assert_eq!((rows.as_array().unwrap().len(), &rows[0]["output_tokens"]), (1, &json!(80)));
}
