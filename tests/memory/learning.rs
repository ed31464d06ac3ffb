//! Drafting, approving and using learned agents.

use std::ops::Range;

use serde_json::{Value, json};

use super::{invented_token, remember};
use crate::support::{Mcp, Sandbox, assert_has, assert_lacks};

const TASK: &str = "Add unit tests for src/module#.rs";

fn learner() -> Sandbox {
    Sandbox::new().harness("worker", "cp \"$1\" \"$SANDBOX/prompt\"; echo finished").harness("failing", "exit 1")
}

/// `#` in the task stands for each number.
fn work(user: &Sandbox, harness: &str, tier: &str, task: &str, numbers: Range<u32>) {
    for number in numbers {
        user.tommy(&["run", &task.replace('#', &number.to_string()), "--harness", harness, "--tier", tier]);
    }
}

fn pending(user: &Sandbox) -> Vec<Value> {
    user.json(&["inspect", "approvals"])["items"].as_array().unwrap().clone()
}

fn prompt_for(user: &Sandbox, task: &str) -> String {
    work(user, "worker", "low", task, 99..100);
    user.read(user.root.join("prompt"))
}

fn draft(queue_id: u32) -> Value {
    json!({ "project_id": ".", "queue_id": queue_id, "operator_id": "the boss" })
}

#[test]
fn a_proven_pattern_is_drafted_and_guides_prompts_only_while_it_is_approved() {
    let user = learner();
    remember(&user, &["Unit tests for a module use the walrus fixture"]);
    work(&user, "worker", "low", TASK, 0..4);
    assert!(pending(&user).is_empty());
    work(&user, "worker", "low", TASK, 4..5);
    let drafted = pending(&user).remove(0);
    assert_eq!([&drafted["lane"], &drafted["pattern"]], ["cost_lane", "add unit tests for <file>"]);
    assert_lacks(user.tommy(&["inspect", "approvals", "show", "1"]).ok(), "walrus");
    assert_lacks(&prompt_for(&user, TASK), "tommy-guidance");

    let approved = user.json(&["inspect", "approvals", "approve", "1", "--guidance", "Test the error paths first."]);
    let skill = approved["skill_path"].as_str().unwrap();
    assert_has(&user.read(skill), "Test the error paths first.");
    assert_has(&prompt_for(&user, "Write unit tests covering the lexer"), "Test the error paths first.");
    assert_lacks(&prompt_for(&user, "Update the deployment guide"), "tommy-guidance");
    assert_has(user.tommy(&["inspect", "approvals", "reject", "1"]).fails(1), "is approved");

    user.tommy(&["inspect", "approvals", "retire", "1"]).ok();
    assert!(!std::path::Path::new(skill).exists());
    assert_lacks(&prompt_for(&user, TASK), "tommy-guidance");
    assert!(pending(&user).is_empty());
}

#[test]
fn a_model_cannot_approve_a_draft_but_a_person_can_through_its_host() {
    let user = learner().harness("eager", "env -u TOMMY_SESSION \"$TOMMY\" inspect approvals approve 1 2>&1");
    work(&user, "worker", "low", TASK, 0..5);
    assert_has(&user.tommy(&["run", "approve it", "--harness", "eager"]).stdout, "only a person");
    let mut forged = draft(1);
    forged["confirmed"] = true.into();
    assert_eq!(user.mcp().refused("agent_queue_approve", forged)["command"], "tommy inspect approvals approve 1");

    let mut host = Mcp::connect(&mut user.mcp_command(&[]), "host", json!({ "elicitation": {} }));
    assert_has(&host.refused("approval_queue_approve", draft(1)).to_string(), "did not agree");
    assert_has(&json!(host.received).to_string(), "For tasks like: add unit tests");
    assert_eq!(host.call("agent_queue_list", json!({ "project_id": "." }))["count"], 1);
    host.elicitation_answer = "accept";
    assert_eq!(host.call("agent_queue_approve", draft(1))["status"], "approved");

    let summary = host.call("learning_agent_summary", json!({}));
    assert_eq!([&summary["total"], &summary["approval_queue_length"], &summary["active"][0]["id"]], [1, 0, 1]);
    let health = host.call("learning_pattern_health", json!({}));
    assert_eq!([&health["patterns_tracked"], &health["mature_patterns"], &health["active_agents"]], [2, 1, 1]);
}

#[test]
fn failures_hold_a_pattern_back_until_they_are_lived_down() {
    let user = learner();
    let task = "Bump the version of crate# in our workspace";
    work(&user, "failing", "medium", task, 0..2);
    work(&user, "worker", "medium", task, 2..5);
    assert!(pending(&user).is_empty());
    work(&user, "worker", "medium", task, 5..6);
    assert_eq!(pending(&user)[0]["lane"], "project");
}

#[test]
fn a_shared_agent_needs_ten_runs_and_carries_nothing_of_its_project() {
    let mut user = learner();
    work(&user, "worker", "medium", "Document the exports of secretplan#.ts", 0..9);
    assert!(pending(&user).is_empty());
    work(&user, "worker", "medium", "Document the exports of secretplan#.ts", 9..10);
    assert_eq!(user.json(&["inspect", "approvals", "approve", "1"])["lane"], "shared");
    user.project = user.repository("other");
    let prompt = prompt_for(&user, "Document the exports of index.ts");
    assert_has(&prompt, "For tasks like: document the exports of <file>");
    assert_lacks(&prompt, "secretplan");
}

#[test]
fn a_full_queue_holds_drafts_back_and_decisions_are_audited_without_secrets() {
    let (user, token) = (learner(), invented_token());
    user.tommy(&["tune", "set", "pending_approval_limit", "1"]).ok();
    for task in [TASK, "Cover lib#.rs with property checks", "Sort the imports of file#.py"] {
        work(&user, "worker", "low", task, 0..5);
    }
    assert_eq!(pending(&user).len(), 1);
    assert_has(user.tommy(&["inspect", "approvals", "merge", "1", "1"]).fails(1), "no approved agent");
    user.tommy(&["inspect", "approvals", "approve", "1", "--guidance", "Use tables of cases."]).ok();
    user.tommy(&["inspect", "approvals", "merge", "2", "1"]).ok();
    assert_has(&prompt_for(&user, "Cover main.rs with property checks"), "Use tables of cases.");

    let (mut host, mut rejection) = (user.mcp(), draft(3));
    rejection["reason"] = format!("it leaked {token}").into();
    host.call("agent_queue_reject", rejection);
    let events = host.call("learning_audit_log", json!({}))["events"].as_array().unwrap().clone();
    let types: Vec<&Value> = events.iter().map(|event| &event["event_type"]).collect();
    assert_eq!(types, ["rejected", "drafted", "merged", "drafted", "approved", "drafted"]);
    assert_eq!([&events[0]["details"]["reason"], &events[0]["details"]["via"]], ["it leaked <redacted>", "mcp"]);
    user.assert_not_on_disk(&token);
}

#[test]
fn nothing_is_learned_when_learning_is_off() {
    let user = learner();
    user.tommy(&["tune", "set", "learning_enabled", "false"]).ok();
    work(&user, "worker", "low", TASK, 0..1);
    assert_eq!(user.mcp().call("learning_pattern_health", json!({}))["patterns_tracked"], 0);
}
