//! What `tommy gain` and `inspect_spend` report. `tommy spend` has files of its own.

mod prices;
mod usage;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has};

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn call(id: &str, model: &str, input: u64, output: u64) -> Value {
    let usage = json!({ "input_tokens": input, "output_tokens": output });
    json!({ "type": "assistant", "message": { "id": id, "model": model, "content": [], "usage": usage } })
}

fn dated(mut record: Value, time: &str) -> Value {
    record["timestamp"] = time.into();
    record
}

fn closing_total(model: &str, input: u64, output: u64, cost: f64) -> Value {
    let used = json!({ "inputTokens": input, "outputTokens": output, "costUSD": cost });
    json!({ "type": "cost-state", "modelUsage": { model: used } })
}

#[test]
fn repeated_and_partial_records_of_one_call_count_once() {
    let user = Sandbox::replaying();
    let model = "claude-sonnet-4-5-20250929";
    let records = [call("a", model, 1000, 1), call("a", model, 1000, 200), call("b", model, 500, 100)];
    user.replay(lines(records.clone()) + &lines(records) + r#"{"type":"assistant","message":{"id":"c","usage":{"inp"#);
    assert_eq!(user.tokens_used(), [1500, 0, 300]);
    assert_eq!(user.json(&["gain"])["totals"]["est_cost_usd"], 0.009);
}

#[test]
fn running_totals_are_not_added_up() {
    let user = Sandbox::replaying();
    let total = |input: u64| {
        let counts = json!({ "input_tokens": input, "cached_input_tokens": input / 10, "output_tokens": input / 100 });
        json!({ "type": "event_msg", "payload": { "type": "token_count", "info": { "total_token_usage": counts } } })
    };
    let without_counts = json!({ "type": "event_msg", "payload": { "type": "token_count", "info": null } });
    user.replay(lines([total(1000), total(1000), without_counts, total(3000), total(1000), total(3000)]));
    assert_eq!(user.tokens_used(), [2700, 300, 30]);
}

#[test]
fn a_resumed_conversation_is_charged_only_for_what_is_new_and_for_its_subagents() {
    let script = r#"report "$SANDBOX/t.jsonl"; cat "$SANDBOX/new" >> "$SANDBOX/t.jsonl""#;
    let user = Sandbox::new().hooked_harness("agent", script);
    let (past, future) = ("2020-01-01T00:00:00Z", "2200-01-01T00:00:00Z");
    let before = [dated(call("old", "m", 9000, 900), past), closing_total("m", 9000, 900, 9.0)];
    user.write(user.root.join("t.jsonl"), lines(before));
    user.write(
        user.root.join("new"),
        lines([dated(call("a", "m", 100, 10), future), closing_total("m", 9100, 910, 9.5)]),
    );
    user.run_to_end("agent", "go on");
    assert_eq!(user.tokens_used(), [100, 0, 10]);
    assert_eq!(user.json(&["gain"])["totals"]["est_cost_usd"], 0.5);

    // This time it is killed before it writes a total.
    user.write(user.root.join("new"), lines([dated(call("b", "m", 20, 2), future)]));
    user.write(user.root.join("t/subagents/agent-1.jsonl"), lines([dated(call("c", "m", 30, 3), future)]));
    user.run_to_end("agent", "go on");
    assert_eq!(user.tokens_used(), [150, 0, 15]);
}

#[test]
fn an_unpriced_model_is_unknown_until_the_user_prices_it() {
    let user = Sandbox::replaying();
    user.replay(lines([call("a", "homegrown-7b", 2_000_000, 1_000_000)]));
    let spend = user.mcp().call("inspect_spend", json!({}));
    assert_eq!([&spend["totals"]["est_cost_usd"], &spend["totals"]["savings_usd"]], [&Value::Null; 2]);
    assert_eq!(
        (&spend["totals"]["free_subtask_count"], &spend["unpriced_models"]),
        (&json!(0), &json!(["homegrown-7b"]))
    );
    assert_has(user.tommy(&["gain"]).ok(), "Spent (7d): unknown.");

    let prices = user.paths().home().join("prices.toml");
    user.write(&prices, "[models]\nhomegrown-7b = { input = 1, output = -2 }\n");
    assert_has(user.tommy(&["gain"]).fails(1), "prices.toml: the prices of homegrown-7b must be 0 or more");
    user.write(&prices, "[models]\nhomegrown-7b = { input = 1, output = 2.5 }\n");
    assert_has(user.tommy(&["inspect", "spend", "--by", "model"]).ok(), "$4.50");
}

#[test]
fn savings_come_from_measured_runs_and_failed_attempts_count_against_them() {
    let script = r#"log=$HOME/$TOMMY_SESSION-$TOMMY_TIER.jsonl; report "$log"; cp "$SANDBOX/$TOMMY_TIER" "$log"
        echo "$TOMMY_TIER" > tier"#;
    let user = Sandbox::new().hooked_harness("agent", script);
    user.write(user.root.join("low"), lines([closing_total("small", 900, 100, 1.0)]));
    user.write(user.root.join("high"), lines([closing_total("large", 900, 100, 10.0)]));
    let totals = || {
        let totals = user.json(&["gain"])["totals"].take();
        ["est_cost_usd", "counterfactual_cost_usd", "savings_usd"].map(|figure| totals[figure].as_f64())
    };
    let run =
        |check: &str| user.json(&["run", "Fix a typo", "--harness", "agent", "--verify", check, "--ticket", "A-1"]);

    user.json(&["route", "Fix a typo"]);
    assert_eq!(totals(), [Some(0.0), None, None], "routing alone saves nothing");
    run("grep high tier");
    assert_eq!(totals(), [Some(11.0), Some(10.0), Some(-1.0)]);
    run("true");
    assert_eq!(totals(), [Some(12.0), Some(20.0), Some(8.0)]);

    let spend = user.json(&["gain"]);
    let shares = |by: &str| {
        Value::from_iter(spend[by].as_array().unwrap().iter().map(|it| json!([it["name"], it["est_cost_usd"]])))
    };
    assert_eq!(shares("by_tier"), json!([["high", 10.0], ["low", 2.0]]));
    assert_eq!(shares("by_model"), json!([["large", 10.0], ["small", 2.0]]));
    assert_eq!([shares("by_ticket"), shares("by_provider")], [json!([["A-1", 12.0]]), json!([["agent", 12.0]])]);
    assert_eq!(shares("by_project"), json!([[user.project, 12.0]]));
    assert_eq!(spend["routing_telemetry"]["failed_attempt_cost_usd"], 1.0);
    assert_has(user.tommy(&["gain", "--history"]).ok(), "1 (failed)");
}

#[test]
fn a_run_that_reports_nothing_is_not_free_and_a_bad_window_is_refused() {
    let user = Sandbox::new().harness("silent", "true");
    user.run_to_end("silent", "anything");
    let totals = user.json(&["gain", "--since", "all"])["totals"].take();
    assert_eq!((&totals["est_cost_usd"], &totals["unknown_cost_count"]), (&Value::Null, &json!(1)));
    assert_has(user.tommy(&["gain", "--since", "soon"]).fails(2), "use 24h, 7d or all");
}
