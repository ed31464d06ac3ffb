use serde_json::{Value, json};

use super::{host, text, user, with_agent, with_yaml};
use crate::support::assert_has;

#[test]
fn the_answer_fits_the_host_that_asks() {
    let user = user();
    for (client, caller, tool, agent) in [
        ("claude-code", "claude-code", "Agent", json!("general-purpose")),
        ("codex-mcp-client", "codex", "spawn_agent", json!("default")),
        ("opencode", "opencode", "task", json!("general")),
        ("some-new-editor", "unknown", "Task", Value::Null),
    ] {
        let route = host(&user, client).call("route_task", json!({ "task": "add paging to orders.py" }));
        let spawn = &route["host_spawn"];
        assert_eq!((text(&spawn["caller"]), text(&spawn["tool"]), &spawn["subagent_type"]), (caller, tool, &agent));
        assert_eq!((text(&spawn["method"]), text(&spawn["prompt"])), ("host_task", "add paging to orders.py"));
        assert_eq!((&route["model"], &route["host_model"]), (&spawn["model"], &spawn["model"]));
        assert_eq!(route["execution_hint"]["mode"], "host_native");
        assert!(route.to_string().len() < 1800, "the reply is bulky: {route}");
    }
    let mut claude = host(&user, "claude-code");
    let small = claude.call("route_task", json!({ "task": "fix a typo" }));
    assert_eq!((text(&small["host_spawn"]["method"]), text(&small["host_model"])), ("direct_edit", "haiku"));
    let overruled = host(&user.var("COPILOT_CLI", "1"), "claude-code").call("check_providers", json!({}));
    assert_eq!(overruled["caller"], "github-copilot");
}

#[test]
fn a_hosts_model_is_not_priced_at_nothing() {
    let user = user();
    let route = host(&user, "claude-code").call("route_task", json!({ "task": "fix a typo" }));
    let cost = |name: &str| route["cost_receipt"][name].as_f64().unwrap();
    assert!(0.0 < cost("estimated_cost_usd") && cost("estimated_cost_usd") < cost("high_tier_cost_usd"));
    assert_eq!(route["execution_hint"]["economics"]["is_free"], false);
    let unpriced = user.mcp().call("route_task", json!({ "task": "fix a typo" }));
    assert_eq!(unpriced["cost_receipt"]["estimated_cost_usd"], Value::Null);
    assert_eq!(user.json(&["gain"])["totals"]["subtask_count"], 0, "advice is no saving");
}

#[test]
fn a_host_is_not_told_to_do_sensitive_work() {
    let user = user();
    let task = json!({ "task": "[sensitive] sum the payroll" });
    assert_has(text(&host(&user, "claude-code").refused("route_task", task.clone())["details"]), "local");
    let user = with_agent(user, "private", "local = true", "");
    for client in ["claude-code", "some-new-editor"] {
        let route = host(&user, client).call("route_task", task.clone());
        assert_eq!((&route["host_spawn"], text(&route["execution_hint"]["mode"])), (&Value::Null, "delegate"));
        assert_eq!(route["execution_hint"]["delegation_targets"], json!(["private"]));
    }
}

#[test]
fn providers_show_what_can_take_work() {
    let user = user();
    user.program("claude", "");
    user.program("aider", "");
    let provider = |user: &crate::support::Sandbox, name: &str| {
        let all = user.mcp().call("check_providers", json!({}));
        assert_eq!(all["routeable_count"], 3);
        let found = all["providers"].as_array().unwrap().iter().find(|provider| provider["name"] == name).unwrap();
        ["routeable", "router_only", "execution_routeable"].map(|field| found[field].as_bool().unwrap())
    };
    assert_eq!(provider(&user, "codex"), [false, false, false]);
    assert_eq!(provider(&user, "aider"), [true, false, false], "delegation is off by default");
    let user =
        with_yaml(user, "providers: {delegation_utilities_enabled: true, delegation_utilities: [aider, claude-code]}");
    assert_eq!(provider(&user, "aider"), [true, false, true]);
    assert_eq!(provider(&user, "claude-code"), [true, true, false]);

    let status = user.mcp().call("inspect_status", json!({}));
    assert_eq!((&status["ready"], &status["features"]["guarded_routing"]), (&json!(true), &json!(false)));
    assert_has(user.tommy(&["inspect", "status", "--details"]).ok(), "low small, medium middle, high large");
}
