use super::*;
use crate::support::assert_has;

const TYPO: &str = "Fix a typo in the README";

fn case(category: &str, prompt: &str, tier: &str) -> Value {
    json!({ "category": category, "tags": ["t"], "prompt": prompt, "expected": { "tier": tier, "score_min": 0 } })
}

#[test]
fn cases_are_routed_and_each_miss_is_reported() {
    let user = user();
    user.write("cases/schema.json", "{}");
    user.write("cases/low_tier/a.json", format!("\u{feff}{:#}\r\n", case("low_tier", TYPO, "low")));
    let misses =
        [case("high_tier", "Fix a | typo", "high"), case("high_tier", "Design the system architecture", "low")];
    user.write("cases/more.jsonl", format!("{}\r\n\r\n{}\r\n", misses[0], misses[1]));
    let ran = user.tommy(&["eval", "run", "cases", "--json"]);
    let report = ran.json();
    assert_eq!(ran.code, 1);
    assert_eq!(report["by_category"]["high_tier"], json!({ "total": 2, "passed": 0, "too_low": 1, "too_high": 1 }));
    assert_eq!([&report["total"], &report["passed"]], [3, 1]);
    assert_has(user.tommy(&["eval", "run", "cases", "--filter", "low"]).ok(), "1 of 1 tasks get the expected tier");
    assert_has(
        &user.tommy(&["eval", "run", "cases", "--report", "markdown"]).stdout,
        "| high | low | Fix a \\| typo |",
    );
    assert_eq!(user.mcp().call("learning_outcome_stats", json!({}))["total_tasks_in_window"], 0);

    user.write("bad.json", json!([case("a", TYPO, "low"), case("a", TYPO, "huge")]).to_string());
    assert_has(user.tommy(&["eval", "run", "bad.json"]).fails(2), "bad.json, case 2: unknown variant `huge`");
}

#[test]
fn the_projects_own_successes_are_cases_and_a_baseline_shows_what_a_setting_changes() {
    let user = user();
    assert_has(user.tommy(&["eval", "run"]).fails(1), "there is no case");
    for (tier, outcome) in [("high", "accepted"), ("low", "rejected")] {
        let route = user.json(&["route", TYPO, "--tier", tier]);
        user.json(&["outcome", text(&route["task_id"]), outcome]);
    }
    let report = user.json(&["eval", "run"]);
    assert_eq!([&report["total"], &report["too_low"]], [1, 1]);

    user.write("cases.json", case("a", "Add a total to invoices", "low").to_string());
    user.write("before.json", user.tommy(&["eval", "baseline", "cases.json"]).ok());
    user.tommy(&["eval", "run", "before.json"]).ok();
    user.tommy(&["corpus", "add", "Routing: tasks about invoices MUST use the high tier."]).ok();
    assert_eq!(user.tommy(&["eval", "run", "before.json"]).code, 1);
}
