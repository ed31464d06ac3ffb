use serde_json::json;

use super::{text, tier, user, with_agent, with_yaml};
use crate::support::{Sandbox, assert_has};

#[test]
fn a_route_names_tier_harness_model_and_reasons() {
    let user = user();
    let route = user.json(&["route", "fix the deadlock in the job queue"]);
    assert_eq!((text(&route["tier"]), text(&route["harness"]), text(&route["model"])), ("high", "agent", "large"));
    assert_has(text(&route["reason"]), "deadlock");
    assert_has(user.tommy(&["route", "fix a typo"]).ok(), "low tier: agent with small");

    let answer = user.mcp().call("tommy_route", json!({ "task": "fix a typo", "explain": true }));
    assert_eq!((&answer["chosen_harness"], &answer["available"]), (&json!("agent"), &json!(["agent"])));
    assert_has(text(&answer["rationale"]), "typo");
}

#[test]
fn difficulty_comes_from_what_is_asked_and_not_from_what_is_mentioned() {
    let user = user();
    let mut editor = user.mcp();
    for (task, expected) in [
        ("Fix a typo in the OAuth security architecture docs", "low"),
        ("Change the design of the login button", "low"),
        ("Add a docstring to the encryption helper", "low"),
        ("Rename foo to bar", "low"),
        ("Add pagination to the orders endpoint", "medium"),
        ("Add a simple password reset form", "medium"),
        ("Fix the typo and the deadlock in pool.rs", "high"),
        ("Implement Raft consensus", "high"),
        ("Fix the SQL injection in the search form", "high"),
        ("Fix the injection in the search form", "high"),
        ("Add dependency injection to the mailer", "medium"),
        ("Split the monolith into microservices", "high"),
        ("Design the storage layer", "high"),
        ("修复导出时的崩溃", "medium"),
    ] {
        assert_eq!(editor.call("route_task", json!({ "task": task }))["tier"], expected, "{task}");
    }
}

#[test]
fn an_empty_task_is_refused_and_every_route_has_its_own_id() {
    let user = user();
    assert_has(user.tommy(&["route", " \n"]).fails(2), "the task is empty");
    assert_has(text(&user.mcp().refused("route_task", json!({ "task": "" }))["details"]), "empty");
    assert_ne!(user.json(&["route", "same"])["task_id"], user.json(&["route", "same"])["task_id"]);
}

#[test]
fn without_smart_routing_the_users_table_decides_above_the_floors() {
    let table = "routing:\n  table:\n    fix: low\n    docs: {tier: high, harness: writer}\n";
    let user = with_yaml(with_agent(user(), "writer", "", ""), table).conf("SMART_ROUTING=off");
    assert_eq!(tier(&user, "fix the intermittent concurrency bug across the whole codebase"), "low");
    assert_eq!(tier(&user, "fix the SQL injection"), "medium");
    assert_eq!(tier(&user, "review the patch"), "medium");
    let docs = user.json(&["route", "document the flags"]);
    assert_eq!((text(&docs["tier"]), text(&docs["harness"])), ("high", "writer"));
    assert_eq!(user.json(&["config", "show"])["settings"]["routing.table"]["value"]["fix"], "low");
}

#[test]
fn a_wrong_setting_is_named() {
    let user = with_yaml(user(), "routing:\n  table:\n    fix: huge\n");
    assert_has(user.tommy(&["route", "x"]).fails(1), "low, medium or high");
    let user = with_yaml(user, "").conf("ESCALATION_LADDER=high,low");
    assert_has(user.tommy(&["route", "x"]).fails(1), "ESCALATION_LADDER must be");
}

#[test]
fn an_explicit_choice_is_obeyed_or_refused() {
    let user = user();
    assert_eq!(user.json(&["route", "fix a typo", "--tier", "high"])["model"], "large");
    assert_eq!(user.json(&["route", "design the storage layer", "--tier", "low"])["model"], "small");
    assert_has(user.tommy(&["route", "fix the XSS", "--tier", "low"]).fails(1), "HIGH_STAKES_FLOOR");
    assert_has(user.tommy(&["route", "anything", "--harness", "nonesuch"]).fails(1), "nonesuch");
    let user = user.conf("HIGH_STAKES_FLOOR=low");
    assert_eq!(user.json(&["route", "fix the XSS", "--tier", "low"])["tier"], "low");
}

#[test]
fn sensitive_work_goes_to_a_local_harness_or_nowhere() {
    let user = user();
    assert_has(user.tommy(&["route", "sum the payroll", "--sensitive"]).fails(1), "local = true");
    let user = with_agent(user, "private", "local = true", "");
    assert_eq!(user.json(&["route", "sum the payroll", "--sensitive"])["harness"], "private");
    assert_eq!(user.json(&["route", "[sensitive] sum the payroll"])["harness"], "private");
    assert_eq!(user.json(&["route", "make it case sensitive"])["harness"], "agent");
    let refusal = user.tommy(&["route", "sum it", "--sensitive", "--harness", "agent"]);
    assert_has(refusal.fails(1), "agent is not declared local");

    user.write("tommy.yaml", "tommy:\n  version: 1\n  sensitive: true\n");
    assert_eq!(user.json(&["route", "fix a typo"])["harness"], "private", "it needs no trust, as it only tightens");
}

#[test]
fn advice_needs_no_installed_harness() {
    let route = Sandbox::new().json(&["route", "fix a typo"]);
    assert_eq!((text(&route["harness"]), text(&route["model"])), ("claude", "haiku"));
}

#[test]
fn a_secret_in_a_task_or_note_is_not_stored() {
    let (user, secret) = (user(), format!("ghp_{}", "a1B2c3D4e".repeat(4)));
    let route = user.json(&["route", &format!("rotate {secret} in {secret}.txt")]);
    user.json(&["outcome", text(&route["task_id"]), "accepted", "--note", &secret]);
    user.assert_not_on_disk(&secret);
}

#[test]
fn rules_in_the_corpus_set_floors_first_guesses_and_harnesses() {
    let user = with_agent(with_agent(user(), "private", "local = true", ""), "other", "", "");
    for rule in [
        "Routing: tasks about ledgers or refunds MUST use the high tier.",
        "Routing: tasks about translations SHOULD use the low tier.",
        "Routing: tasks that mention patients MUST stay local.",
        "Routing: tasks about terraform MUST use the other harness.",
    ] {
        user.tommy(&["corpus", "add", rule]).ok();
    }
    let route = user.json(&["route", "round each refund", "--checked"]);
    assert_eq!(route["tier"], "high");
    assert_has(text(&route["reason"]), "MUST use the high tier");
    assert_has(user.tommy(&["route", "round each refund", "--tier", "low"]).fails(1), "change the rule");
    assert_eq!(tier(&user, "fix a typo in the refund email"), "low");
    assert_eq!(tier(&user, "add German translations"), "low");
    assert_eq!(user.json(&["route", "export the patient list"])["harness"], "private");
    assert_eq!(user.json(&["route", "upgrade Terraform"])["harness"], "other");
    assert_has(user.tommy(&["route", "upgrade Terraform", "--harness", "agent"]).fails(1), "--harness other");

    user.tommy(&["corpus", "add", "Routing: big jobs MUST go to the best model."]).ok();
    assert_has(&user.tommy(&["route", "anything"]).stderr, "is ignored: write it like");
    assert_eq!(tier(&user.conf("SMART_ROUTING=off"), "round each refund"), "medium");
}
