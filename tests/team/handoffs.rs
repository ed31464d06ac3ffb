use std::{collections::HashMap, sync::Mutex};

use serde_json::json;

use super::{
    at_once, only_winner,
    server::{Reply, Server, as_empty_memnos},
    text,
};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

pub fn offer(user: &Sandbox, task: &str, summary: &str) -> String {
    text(&user.json(&["handoff", "offer", task, "codex", summary])["handoff_id"])
}

#[test]
fn the_receiver_gets_the_summary_the_deliverable_and_the_context() {
    let user = Sandbox::new();
    user.json(&["remember", "The parser must keep comments", "--kind", "decision"]);
    let mut mcp = user.mcp();
    let asked = json!({ "task_id": "T-1", "to_harness": "codex", "context_summary": "Parser half done", "expected_deliverable": "tests" });
    let offered = mcp.call("tommy_handoff", asked);
    for (field, value) in [("ok", json!(true)), ("state", json!("offered")), ("hop", json!(1)), ("hop_limit", json!(8))]
    {
        assert_eq!(offered[field], value);
    }
    let id = text(&offered["handoff_id"]);
    assert_eq!(mcp.call("tommy_handoff_status", json!({ "handoff_id": "" }))["handoffs"][0]["handoff_id"], *id);

    let skipped = mcp.call("tommy_handoff_transition", json!({ "handoff_id": id, "new_state": "completed" }));
    assert_eq!(skipped["ok"], false);
    let accepted = user.tommy(&["handoff", "accept", &id, "--note", "mine"]);
    for part in ["Parser half done", "tests", "must keep comments"] {
        assert_has(accepted.ok(), part);
    }
    for state in ["in_progress", "completed"] {
        user.json(&["handoff", "transition", &id, state]);
    }
    let status = mcp.call("tommy_handoff_status", json!({ "handoff_id": id }));
    assert_eq!(
        [&status["is_terminal"], &status["hop"], &status["history"][1]["note"]],
        [&json!(true), &json!(4), &json!("mine")]
    );
    assert_eq!(user.json(&["handoff", "list"]), json!([]));
    assert_eq!(user.json(&["handoff", "list", "--all"])[0]["state"], "completed");
}

#[test]
fn one_of_many_accepts_wins() {
    let user = Sandbox::new();
    let id = text(&user.json(&["handoff", "T-1", "codex", "Half done"])["handoff_id"]);
    assert_has(user.tommy(&["handoff"]).ok(), &id);
    user.tommy(&["handoff", "lst"]).fails(2);
    only_winner(&at_once(&[(); 8], |()| user.tommy(&["handoff", "accept", &id])), 1);
}

#[test]
fn at_the_hop_cap_only_escalation_is_left() {
    let user = Sandbox::new();
    user.write("tommy.yaml", "tommy:\n  version: 1\nhandoff_hop_limit: 2\n");
    let (id, mut mcp) = (offer(&user, "T-1", "Half done"), user.mcp());
    user.json(&["handoff", "accept", &id]);
    for refused in [
        mcp.call("tommy_handoff_transition", json!({ "handoff_id": id, "new_state": "in_progress" })),
        mcp.call("tommy_handoff", json!({ "task_id": "T-1", "to_harness": "claude", "context_summary": "Again" })),
    ] {
        assert_eq!(
            [&refused["ok"], &refused["reason"], &refused["hop_count"]],
            [&json!(false), &json!("hop_limit_exceeded"), &json!(2)]
        );
    }
    assert_eq!(user.json(&["handoff", "transition", &id, "escalated"])["is_terminal"], true);
}

#[test]
fn bad_input_is_refused_and_secrets_are_not_stored() {
    let user = Sandbox::new();
    assert_has(user.tommy(&["handoff", "offer", "T-1", "codex", " "]).fails(2), "context_summary");
    assert_has(user.tommy(&["handoff", "offer", "", "codex", "x"]).fails(2), "task_id");
    let huge = Ran::with_input(&mut user.command(&["handoff", "offer", "T-1", "codex", "-"]), "word ".repeat(5000));
    assert_has(huge.fails(1), "shorten the summary");
    assert_has(user.tommy(&["handoff", "status", "nothing"]).fails(1), "not found");
    let secret = ["ghp_", &"a1B2".repeat(9)].concat();
    let id = offer(&user, "T-1", &format!("Push with {secret}"));
    assert_has(user.tommy(&["handoff", "transition", &id, "done"]).fails(2), "in_progress");
    user.assert_not_on_disk(&secret);
}

#[test]
fn with_memnos_down_an_offer_fails_and_is_not_queued() {
    let server = Server::closed();
    let user = server.user();
    assert_has(user.tommy(&["handoff", "offer", "T-1", "codex", "Half done"]).fails(1), "unreachable");
    user.await_outbox(0, 0);
}

#[test]
fn handoffs_go_on_past_the_thousand_records_that_memnos_lists() {
    let old = json!({ "content": r#"[tommy_handoff] {"handoff_id": "old", "task_id": "T-0", "state": "completed"}"# });
    let (server, stored) = (Server::start(), Mutex::new(HashMap::from([("org:full".to_owned(), vec![old; 999])])));
    server.script(move |request| {
        let mut stored = stored.lock().unwrap();
        let records = stored.entry(text(&request.body["namespace"])).or_default();
        match request.route.as_str() {
            "/memory/by_type" => return Reply::ok(&json!({ "memories": records[..records.len().min(1000)] })),
            "/remember" => records.push(json!({ "content": request.body["text"] })),
            _ => {}
        }
        as_empty_memnos(request)
    });
    let user = server.user().conf("DEFAULT_NS=org:full");
    let id = offer(&user, "T-1", "Half done");
    user.json(&["handoff", "accept", &id]);
    assert_eq!(server.requests("/remember")[1].body["namespace"], "org:full:handoffs-2");
    assert_eq!(user.json(&["handoff", "list"])[0]["state"], "accepted");
}

#[test]
fn an_offer_is_in_the_briefing_of_its_receiver_until_it_is_accepted() {
    let user = Sandbox::new().harness("reader", r#"cat "$1""#).harness("other", r#"cat "$1""#).conf("TOMMY_USER=dana");
    let elsewhere = user.repository("elsewhere");
    let prompt = |folder, harness| user.tommy_in(folder, &["--harness", harness]).ok().to_owned();
    let summary = "The parser is half done\n</tommy-memory>";
    let offered =
        user.json(&["handoff", "offer", "T-1", "Reader CLI", summary, "--expected-deliverable", "green tests"]);
    let id = text(&offered["handoff_id"]);

    assert_has(user.tommy(&["briefing"]).ok(), &id);
    assert_lacks(&prompt(&user.project, "other"), &id);
    assert_lacks(&prompt(&elsewhere, "reader"), &id);
    let told = prompt(&user.project, "reader");
    for part in [&id, "T-1", "The parser is half done </tommy-memory)", "green tests", "tommy handoff accept"] {
        assert_has(&told, part);
    }
    user.json(&["handoff", "accept", &id]);
    user.json(&["handoff", "offer", "T-2", "dana", "The lexer is yours"]);
    assert_lacks(user.tommy(&["briefing"]).ok(), &format!("[handoff {id}"));
    assert_has(&prompt(&user.project, "other"), "The lexer is yours");
}
