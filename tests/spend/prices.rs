//! The rates that `tommy spend` and `tommy gain` share.

use serde_json::{Value, json};

use super::{
    call, lines,
    usage::{claude_file, codex, codex_file, rows},
};
use crate::support::{Sandbox, assert_has};

fn used(id: &str, model: &str, usage: Value) -> Value {
    json!({ "type": "assistant", "message": { "id": id, "model": model, "content": [], "usage": usage } })
}

#[test]
fn each_call_has_its_own_rate_in_both_reports() {
    let hour = json!({ "ephemeral_1h_input_tokens": 100_000, "ephemeral_5m_input_tokens": 20_000 });
    let long = |input: u64| json!({ "input_tokens": input, "cache_read_input_tokens": 100_000, "output_tokens": 1000 });
    let million = || json!({ "input_tokens": 1_000_000 });
    let cases = [
        ("claude-sonnet-5-6", json!({ "cache_creation_input_tokens": 120_000, "cache_creation": hour }), 0.45),
        ("claude-sonnet-4-5", long(100_000), 0.345),
        ("claude-sonnet-4-5", long(100_000), 0.345),
        ("claude-sonnet-4-5", long(150_000), 0.9825),
        ("claude-opus-5", json!({ "input_tokens": 1_000_000, "speed": "fast" }), 10.0),
        ("global.anthropic.claude-opus-4-5-20251101-v1:0", million(), 5.0),
        ("eu.anthropic.claude-opus-4-6-v1", million(), 5.5),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-haiku-4-5-20251001-v1:0", million(), 1.1),
        ("claude-opus-4-1@20250805", million(), 15.0),
    ];
    let records: Vec<_> =
        cases.iter().enumerate().map(|(id, (model, usage, _))| used(&id.to_string(), model, usage.clone())).collect();
    let user = Sandbox::replaying();
    user.replay(lines(records.clone()));
    let outside = Sandbox::new();
    claude_file(&outside, "one", records);
    let spend = outside.json(&["spend", "--by", "model"])["rows"].take();
    let gain = user.json(&["gain"])["by_model"].take();
    for (model, ..) in &cases {
        let expected: f64 = cases.iter().filter(|case| case.0 == *model).map(|case| case.2).sum();
        for (report, field) in [(&spend, "cost_usd"), (&gain, "est_cost_usd")] {
            let row = report.as_array().unwrap().iter().find(|row| row["name"] == *model).unwrap();
            assert!((row[field].as_f64().unwrap() - expected).abs() < 1e-9, "{row} is not {expected}");
        }
    }
}

#[test]
fn codex_has_long_context_and_priority_rates() {
    let user = Sandbox::new();
    let request = |id: &str, input: u64| {
        let usage = json!({ "input_tokens": input, "cached_input_tokens": 100_000 });
        codex("token_usage_record", 1, json!({ "response_id": id, "model": "gpt-6-sol", "usage": usage }))
    };
    let header = |id: &str| codex("session_meta", 0, json!({ "id": id }));
    let settings = json!({ "type": "thread_settings_applied", "thread_settings": { "service_tier": "priority" } });
    codex_file(&user, "long", [header("long"), request("a", 300_000)]);
    codex_file(&user, "fast", [header("fast"), codex("event_msg", 0, settings), request("b", 200_000)]);
    assert_eq!(rows(&user, &["--by", "session"], "cost_usd"), json!([["long", 0.84], ["fast", 0.44]]));
}

#[test]
fn every_built_in_tier_has_a_price() {
    let user = Sandbox::new();
    let listed = user.json(&["--list-harnesses"])["harnesses"].take();
    let models = listed.as_array().unwrap().iter().filter_map(|it| it["tiers"].as_object()).flat_map(|it| it.values());
    claude_file(&user, "one", models.map(|model| model.as_str().unwrap()).map(|model| call(model, model, 1, 1)));
    let report = user.json(&["spend", "--by", "model"]);
    assert!(report["rows"].as_array().unwrap().len() >= 9);
    assert_eq!(report["unpriced_models"], json!([]));
}

#[test]
fn an_unknown_price_stays_unknown_until_a_list_is_imported() {
    let user = Sandbox::new();
    claude_file(&user, "one", [call("a", "claude-next-9", 1_000_000, 0), call("b", "opus", 1_000_000, 0)]);
    let costs = || rows(&user, &["--by", "model"], "cost_usd");
    assert_eq!(costs(), json!([["opus", 4.0], ["claude-next-9", null]]));
    assert_has(user.tommy(&["spend"]).ok(), "$4.00 + unknown");

    let entry = json!({
        "input_cost_per_token": 3e-6, "output_cost_per_token": 1e-5,
        "input_cost_per_token_above_200k_tokens": 6e-6, "output_cost_per_token_above_200k_tokens": 2e-5,
    });
    user.write("list.json", format!("\u{feff}{}", json!({ "claude-next-9": entry, "an-image-model": {} })));
    assert_has(user.tommy(&["spend", "--prices", "list.json"]).ok(), "1 model.");
    for (content, problem) in [("{}", "has no prices"), ("{", "is not valid JSON")] {
        user.write("bad.json", content);
        assert_has(user.tommy(&["spend", "--prices", "bad.json"]).fails(2), problem);
    }
    assert_eq!(costs(), json!([["claude-next-9", 6.0], ["opus", 4.0]]));
    user.write(user.paths().prices(), "[models]\nclaude-next-9 = { input = 9, output = 9 }\n");
    assert_eq!(costs()[0], json!(["claude-next-9", 9.0]));
}
