//! Routes as launches use them: escalation after a failed check, and failover at a usage limit.

use serde_json::{Value, json};

use super::{alter, text, tier, user, with_agent};
use crate::support::{Sandbox, assert_has, assert_lacks};

/// Passes once the harness has run on this tier.
fn passes_at(tier: &str) -> String {
    format!("echo \"expected 4, got $((2 + 3))\"; tail -n 1 \"$SANDBOX/starts\" | grep -q ' {tier} '")
}

pub(super) fn starts(user: &Sandbox) -> Vec<String> {
    let all = std::fs::read_to_string(user.root.join("starts")).unwrap_or_default();
    all.lines().map(|line| line.trim_end().to_owned()).collect()
}

#[track_caller]
pub(super) fn run(user: &Sandbox, args: &[&str]) -> Value {
    user.tommy(&[&["--json", "run"], args].concat()).json()
}

/// Adds a harness that speaks Claude Code's protocol, and so can report a cost or a limit.
pub(super) fn with_reporter(user: Sandbox, name: &str, keys: &str, messages: &[Value]) -> Sandbox {
    let script: String = messages.iter().map(|message| format!("echo '{message}'\n")).collect();
    with_agent(user, name, &format!("headless.driver = 'claude'\n{keys}"), &format!("read -r task\n{script}"))
}

pub(super) fn costing(usd: f64) -> Value {
    let usage = json!({ "small": { "inputTokens": 1000, "outputTokens": 100, "costUSD": usd } });
    json!({ "type": "result", "subtype": "success", "result": "done", "modelUsage": usage })
}

fn limited_until(second: i64) -> [Value; 3] {
    [
        json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": "The cause is in tally()." }] } }),
        json!({ "type": "rate_limit_event", "rate_limit_info": { "status": "rejected", "resetsAt": second } }),
        json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": 429, "result": "limit" }),
    ]
}

const YEAR_2100: i64 = 4_102_444_800;

#[test]
fn the_routed_model_reaches_the_harness_and_a_session_without_a_task_gets_none() {
    let user = user();
    assert_eq!(run(&user, &["fix a typo"])["state"], "done");
    assert_eq!(run(&user, &["design the storage layer"])["state"], "done");
    user.tommy(&["--about", "add paging", "--tier", "medium"]).ok();
    assert_eq!(starts(&user), ["agent low small", "agent high large", "agent medium middle"]);
    user.tommy(&[]).ok();
    user.tommy(&["--about", "fix a typo"]).ok();
    assert_eq!(starts(&user)[3..], ["agent", "agent"], "a person keeps their own model");
}

#[test]
fn a_failed_check_sends_the_task_to_the_high_tier_in_the_same_session_and_lease() {
    let script = r#"cp "$1" "$SANDBOX/prompt-$TOMMY_TIER"; "$TOMMY" lease list --json > "$SANDBOX/leases-$TOMMY_TIER""#;
    let user = with_agent(user(), "agent", "", script);
    let session = run(&user, &["design the storage layer", "--ticket", "APP-1", "--verify", &passes_at("high")]);
    assert_eq!((text(&session["state"]), text(&session["tier"]), &session["attempt"]), ("done", "high", &json!(2)));
    assert_eq!(starts(&user), ["agent low small", "agent high large"]);
    assert_lacks(&user.read("../prompt-low"), "expected 4, got 5");
    assert_has(&user.read("../prompt-high"), "expected 4, got 5");
    for leases in ["../leases-low", "../leases-high"] {
        assert_has(&user.read(leases), text(&session["id"]));
    }
    assert_eq!(user.json(&["ps", "--all"]).as_array().unwrap().len(), 1);

    let attempts = user.json(&["inspect", "task", text(&session["id"])])["attempts"].take();
    assert_eq!((&attempts[0]["check_passed"], &attempts[1]["check_passed"]), (&json!(false), &json!(true)));
}

#[test]
fn the_ladder_is_the_users_and_it_ends() {
    for (conf, args, expected) in [
        ("", &["add paging"][..], &["low", "high"][..]),
        ("", &["fix the XSS"], &["medium", "high"]),
        ("", &["add paging", "--tier", "high"], &["high"]),
        ("ESCALATION_LADDER=low,medium,high,high", &["add paging"], &["low", "medium", "high", "high"]),
        ("ESCALATION_LADDER=none", &["add paging"], &["low"]),
    ] {
        let user = user().conf(conf);
        assert_eq!(run(&user, &[args, &["--verify", "false"]].concat())["state"], "failed");
        let tiers: Vec<String> = starts(&user).iter().map(|start| start.split(' ').nth(1).unwrap().into()).collect();
        assert_eq!(tiers, expected, "{conf} {args:?}");
    }
}

#[test]
fn a_harness_that_fails_by_itself_is_not_escalated() {
    let user = with_agent(user(), "agent", "", "exit 3");
    assert_eq!(run(&user, &["add paging", "--verify", "false"])["exit_code"], 3);
    assert_eq!(starts(&user).len(), 1);
}

#[test]
fn a_trusted_check_escalates_a_dispatch() {
    let user = user();
    user.write("tommy.yaml", json!({ "tommy": { "version": 1, "verify": { "unit": passes_at("high") } } }).to_string());
    user.tommy(&["trust"]).ok();
    let done = user.mcp().call("tommy_dispatch", json!({ "task": "add paging", "verify": "unit", "async_run": false }));
    assert_eq!((text(&done["status"]), starts(&user).len()), ("done", 2));
}

#[test]
fn a_budget_stops_escalation_and_says_so() {
    let user = with_reporter(user(), "agent", "", &[costing(0.5)]).conf("ESCALATION_BUDGET_USD=0.4");
    let attempt = |user: &Sandbox| run(user, &["add paging", "--verify", &passes_at("high")]);
    assert_has(text(&attempt(&user)["reason"]), "the budget of $0.40 is used up ($0.50 spent)");

    let user = user.conf("ESCALATION_BUDGET_USD=2");
    let done = attempt(&user);
    assert_eq!(user.json(&["inspect", "task", text(&done["id"])])["cost_usd"], 1.0);

    let priced = user.read(user.paths().harness_drop_ins().join("agent.toml"));
    user.write(
        user.paths().harness_drop_ins().join("agent.toml"),
        priced.replace("small", "haiku").replace("large", "opus"),
    );
    assert_has(text(&attempt(&user)["reason"]), "would pass the budget");

    assert_has(text(&attempt(&with_agent(user, "agent", "", ""))["reason"]), "the cost so far is unknown");
}

#[test]
fn checks_teach_routing_and_a_person_overrules_them() {
    let user = user();
    let attempt = || run(&user, &["write tests", "--verify", &passes_at("high")])["id"].take();
    let ids: Vec<Value> = (0..5).map(|_| attempt()).collect();
    assert_eq!(tier(&user, "write tests"), "medium");
    assert_eq!(user.json(&["route", "write tests", "--checked"])["tier"], "medium");

    user.json(&["outcome", &text(&ids[0])[..6], "rejected"]);
    assert_eq!(user.json(&["tune"])["learned"][1]["success_rate"], 0.8);
}

#[test]
fn at_a_usage_limit_the_run_moves_with_its_context_and_the_harness_rests() {
    let user = with_reporter(user(), "agent", "", &limited_until(YEAR_2100)).conf("FAILOVER=agent,missing,spare");
    let user = with_agent(user, "spare", "", "cp \"$1\" \"$SANDBOX/prompt\"");
    let session = run(&user, &["add paging"]);
    assert_eq!((text(&session["state"]), text(&session["harness"])), ("done", "spare"));
    assert_eq!(starts(&user), ["agent medium middle", "spare medium middle"]);
    assert_has(&user.read("../prompt"), "The cause is in tally().");

    user.kill_daemon();
    assert_has(user.tommy(&["inspect", "status", "--details"]).ok(), "resting until 2100-01-01");
    assert_eq!(user.json(&["route", "add paging"])["harness"], "spare");
    assert_eq!(user.json(&["route", "add paging", "--harness", "agent"])["harness"], "agent");
    alter(&user, "UPDATE resting_harnesses SET until = 0");
    assert_eq!(user.json(&["route", "add paging"])["harness"], "agent");
}

#[test]
fn failover_is_opted_into_and_tries_each_harness_once() {
    let user = with_reporter(with_reporter(user(), "agent", "", &limited_until(1)), "spare", "", &limited_until(1));
    assert_has(text(&run(&user, &["add paging"])["reason"]), "usage limit");
    assert_eq!(starts(&user).len(), 1);
    let user = user.conf("FAILOVER=agent,spare");
    assert_has(text(&run(&user, &["add paging"])["reason"]), "no other harness in FAILOVER");
    assert_eq!(starts(&user).len(), 3);
}

#[test]
fn sensitive_work_never_moves_to_a_harness_that_is_not_local() {
    let user =
        with_reporter(user(), "private", "local = true", &limited_until(YEAR_2100)).conf("FAILOVER=private,agent");
    let session = run(&user, &["sum the payroll", "--sensitive"]);
    assert_has(text(&session["reason"]), "no other local harness");
    let id = text(&session["id"]);
    assert_has(user.tommy(&["resume", id, "--harness", "agent"]).fails(1), "not declared local");
    let user = user.var("TOMMY_SESSION", id);
    assert_has(user.tommy(&["route", "a part of it", "--harness", "agent"]).fails(1), "a sensitive session");
    assert_eq!(starts(&user), ["private medium middle"]);
}

#[test]
fn memories_of_checked_or_accepted_work_rank_first() {
    let user = with_agent(user(), "agent", "", r#""$TOMMY" remember "The zebra cache needs $(cat ../finding)""#);
    let user = user.conf("ESCALATION_LADDER=none");
    let session_finding = |finding: &str, check: &str| {
        user.write("../finding", finding);
        run(&user, &["look into it", "--verify", check])["id"].take()
    };
    let (checked, abandoned) = (session_finding("warming", "true"), session_finding("sharding", "false"));
    let best = || user.json(&["recall", "zebra cache"])[0]["text"].take();
    assert_has(text(&best()), "warming");
    user.json(&["outcome", text(&checked), "rejected"]);
    user.json(&["outcome", text(&abandoned), "accepted"]);
    assert_has(text(&best()), "sharding");
}
