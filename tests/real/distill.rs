//! `DISTILL=on` with the real Claude Code and Codex.

use serde_json::json;

use super::support::{Harness, Model, Step};
use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

fn distills(harness: Harness, answer: impl FnOnce(serde_json::Value) -> Step, tools: &[&str]) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model).conf("DISTILL=on");
    let note = json!({ "kind": "fact", "text": "Exports read from the replica.", "quote": "it reads the replica", "replaces": [] });
    model.script([
        answer(json!({ "notes": [note] })).when("Distill session"),
        Step::say("It is slow as it reads the replica."),
    ]);
    // The words of a conversation must not raise the tier of its distilling.
    let id = user.run_to_end(harness.name(), "Why is the export of password hashes slow? Check its security.");

    let request = model.await_request("Distill session");
    let first = model.requests().remove(0);
    for tool in tools {
        assert_has(&first, tool);
        assert_lacks(&request, tool);
    }
    eventually("the note", || user.tommy(&["briefing"]).ok().contains("Exports read from the replica.").then_some(()));
    let sessions = user.json(&["ps", "--all"]);
    let distilling = sessions.as_array().unwrap().iter().find(|session| session["id"] != id).unwrap();
    assert_eq!(distilling["tier"], "low");
    let spent = user.json(&["spend"])["total"]["output_tokens"].take();
    assert_eq!(spent, 20 * model.requests().len());
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_distills_a_session_with_no_tools() {
    let tools = [r#""name":"Read""#, r#""name":"Bash""#, r#""name":"mcp__tommy__"#];
    distills(Harness::Claude, |notes| Step::call("StructuredOutput", notes), &tools);
}

#[test]
#[ignore = "needs Codex"]
fn codex_distills_a_session_with_no_tools() {
    distills(Harness::Codex, |notes| Step::say(&notes.to_string()), &["### `exec_command", "### `mcp__tommy__"]);
}
