use serde_json::{Value, json};

use super::{text, tier, user};
use crate::support::{Mcp, assert_has};

/// Routes the task and reports the outcome, that many times.
fn judge(editor: &mut Mcp, times: usize, task: &str, outcome: &str) -> Vec<Value> {
    let once = |_| {
        let id = editor.call("route_task", json!({ "task": task }))["task_id"].take();
        let stored = editor.call("record_outcome", json!({ "task_id": id, "outcome": outcome }));
        assert_eq!(stored, json!({ "stored": true, "task_id": id }));
        id
    };
    (0..times).map(once).collect()
}

#[test]
fn repeated_rejections_raise_the_tier_for_like_tasks_in_that_project_alone() {
    let user = user();
    let mut editor = user.mcp();
    judge(&mut editor, 4, "write tests for the parser", "rejected");
    assert_eq!(tier(&user, "add unit tests for the cache"), "low", "four outcomes are too few");
    judge(&mut editor, 1, "write tests for the lexer", "reworked");
    user.kill_daemon();

    let route = user.json(&["route", "add unit tests for the cache"]);
    assert_eq!(route["tier"], "medium");
    assert_has(text(&route["reason"]), "0% of the time at low (5 outcomes)");
    assert_eq!(tier(&user, "fix a typo"), "low");
    let elsewhere = user.tommy_in(&user.repository("other/app"), &["route", "add unit tests for the cache", "--json"]);
    assert_eq!(elsewhere.json()["tier"], "low");

    assert_has(user.tommy(&["tune"]).ok(), "test  low    low     5         0%");
    user.json(&["tune", "forget"]);
    assert_eq!(tier(&user, "add unit tests for the cache"), "low");
}

#[test]
fn steady_success_lowers_the_tier_but_never_below_a_floor() {
    let user = user();
    let mut editor = user.mcp();
    judge(&mut editor, 10, "add an export endpoint", "accepted");
    assert_has(text(&user.json(&["route", "add an import endpoint"])["reason"]), "lowered to low");
    assert_eq!(tier(&user, "add a payment endpoint"), "medium");
    judge(&mut editor, 1, "add an import endpoint", "rejected");
    assert_eq!(tier(&user, "add a search endpoint"), "medium");
}

#[test]
fn an_outcome_counts_once_and_can_be_corrected_for_a_week() {
    let user = user();
    let ids = judge(&mut user.mcp(), 5, "write tests", "rejected");
    for id in &ids[..4] {
        user.json(&["outcome", text(id), "revised", "--note", "only the names"]);
    }
    assert_eq!(user.json(&["tune"])["learned"][0]["samples"], 5);
    assert_eq!(tier(&user, "write tests"), "low");
    assert_has(user.tommy(&["inspect", "task", text(&ids[0])]).ok(), "note: only the names");
    let stats = user.mcp().call("learning_outcome_stats", json!({}));
    assert_eq!((&stats["total"], &stats["outcomes"][1]["count"]), (&json!(5), &json!(4)));

    super::alter(&user, "UPDATE routed_attempts SET outcome_at = outcome_at - 8 * 86400000");
    let late = user.mcp().refused("record_outcome", json!({ "task_id": ids[0], "outcome": "rejected" }));
    assert_eq!(late["error"], "readonly_window_expired");
}

#[test]
fn unknown_ids_and_outcomes_are_refused() {
    let user = user();
    let (mut editor, id) = (user.mcp(), user.json(&["route", "anything"])["task_id"].take());
    let unknown = editor.refused("record_outcome", json!({ "task_id": "route-0", "outcome": "accepted" }));
    assert_eq!(unknown["error"], "not_found");
    assert_eq!(editor.refused("inspect_task", json!({ "task_id": "" }))["error"], "not_found");
    let odd = editor.refused("record_outcome", json!({ "task_id": id, "outcome": "great" }));
    assert_eq!((text(&odd["error"]), text(&odd["allowed"][0])), ("invalid_outcome", "accepted"));
    editor.refused("record_outcome", json!({ "task_id": id, "outcome": "accepted", "operator_id": "dana" }));
    assert_eq!(editor.call("inspect_task", json!({ "task_id": id }))["attempts"][0]["outcome"], Value::Null);
}

#[test]
fn learning_stays_on_until_the_user_turns_it_off() {
    let user = user();
    let mut editor = user.mcp();
    judge(&mut editor, 5, "write tests", "rejected");
    let shown = editor.call("tune_show", json!({ "project_id": ".", "key": "learning_enabled" }));
    assert_eq!(shown["settings"], json!({ "learning_enabled": true }));
    user.json(&["tune", "set", "learning_enabled", "false"]);
    assert_eq!(tier(&user, "write tests"), "low");
    user.json(&["tune", "reset"]);
    assert_eq!(tier(&user, "write tests"), "medium");
    assert_eq!(tier(&user.conf("SMART_ROUTING=off"), "write tests"), "low");
}

#[test]
fn tuning_is_checked_and_is_for_people() {
    let user = user();
    assert_eq!(user.json(&["tune", "set", "fanout_cap", "4"])["settings"]["fanout_cap"], 4);
    let other = user.repository("other");
    let shown = user.json(&["tune", "show", "--project", other.to_str().unwrap()]);
    assert_eq!(shown["settings"]["fanout_cap"], -1);
    assert_eq!(user.json(&["inspect", "status"])["limits"]["fanout_cap"], 4);
    user.json(&["tune", "set", "fanout_cap", "-1"]);
    assert_has(user.tommy(&["tune", "set", "fanout_cap", "0"]).fails(2), "1 or more");
    assert_has(user.tommy(&["tune", "reset", "fanout"]).fails(2), "fanout_cap");

    let widen = ["tune", "set", "allow_out_of_workspace_writes", "true", "--force"];
    assert_has(user.tommy(&widen[..4]).fails(1), "--force");
    assert_eq!(user.json(&widen)["settings"]["allow_out_of_workspace_writes"], true);
    assert_has(user.var("TOMMY_SESSION", "0a1b2c3d").tommy(&widen).fails(1), "only a person");
}
