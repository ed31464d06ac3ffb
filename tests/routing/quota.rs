//! The reserve, and waiting for a window to reset.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::{
    alter,
    launches::{costing, run, starts, with_reporter},
    text, user, with_agent,
};
use crate::support::{Sandbox, assert_has};

fn reading(share: f64, seconds_left: u64) -> Value {
    let window = json!({ "utilization": share, "resetsAt": UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds_left });
    json!({ "type": "rate_limit_event", "rate_limit_info": { "unifiedWindows": { "five_hour": window } } })
}

/// Adds a harness, and runs it once so that its window is known.
fn having_used(user: Sandbox, name: &str, share: f64, seconds_left: u64) -> Sandbox {
    let user = with_reporter(user, name, "", &[reading(share, seconds_left), costing(0.1)]);
    assert_eq!(run(&user, &["look around", "--harness", name, "--no-wait"])["state"], "done");
    user
}

/// Adds a harness that meets a limit at each of its first `times` starts. The limit ends `seconds` later.
fn limited(user: Sandbox, name: &str, times: u32, seconds: u32) -> Sandbox {
    let refusal = json!({ "type": "result", "is_error": true, "api_error_status": 429, "result": "limit" });
    let script = format!(
        r#"read -r task
[ "$(grep -c ^{name} "$SANDBOX/starts")" -gt {times} ] && {{ echo '{}'; exit; }}
echo '{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":'$(($(date +%s) + {seconds}))'}}}}'
echo '{refusal}'"#,
        costing(0.1)
    );
    with_agent(user, name, "headless.driver = 'claude'", &script)
}

#[test]
fn the_reserve_holds_back_headless_work_and_no_other() {
    let user = having_used(user(), "agent", 0.8, 3600);
    let ran = user.tommy(&["--json", "run", "add paging", "--detach"]);
    assert_has(&ran.stderr, "agent has used 80% of its 5h window and QUOTA_RESERVE keeps the rest");
    let id = ran.json()["id"].take();
    user.kill_daemon();
    assert_has(text(&user.await_session(text(&id), "state", "queued")["reason"]), "waits for agent until");
    assert_eq!(user.json(&["stop", text(&id)])["state"], "stopped");
    assert_eq!(starts(&user).len(), 1);

    user.tommy(&[]).ok();
    assert_eq!(run(&user, &["add paging", "--no-wait"])["state"], "done");
    let user = user.conf("QUOTA_WAIT=10m");
    assert_has(user.tommy(&["run", "add paging"]).fails(1), "past QUOTA_WAIT");
    let user = user.conf("QUOTA_RESERVE=10%");
    assert_eq!(run(&user, &["add paging"])["state"], "done");
    assert_eq!(starts(&user).len(), 4);
}

#[test]
fn a_reserve_that_could_be_misread_is_refused() {
    for (value, problem) in [("0.2", "a fraction"), ("120%", "from 0% to 99%"), ("some", "from 0% to 99%")] {
        let ran = user().conf(&format!("QUOTA_RESERVE={value}")).tommy(&["run", "add paging"]);
        assert_has(&ran.stderr, problem);
    }
}

#[test]
fn headless_work_goes_to_the_harness_with_room_or_waits_for_the_first_to_reset() {
    let user = having_used(having_used(user(), "agent", 0.9, 7200), "spare", 0.5, 3600).conf("FAILOVER=agent,spare");
    assert_has(text(&user.json(&["route", "add paging"])["reason"]), "agent has used 90% of its 5h window");
    assert_eq!(run(&user, &["add paging"])["harness"], "spare");
    user.tommy(&[]).ok();
    assert_eq!(starts(&user).last().unwrap(), "agent", "the reserve is there for a person");

    let user = having_used(user, "spare", 0.95, 3600);
    let queued = run(&user, &["add paging", "--detach"]);
    assert_eq!((text(&queued["state"]), text(&queued["harness"])), ("queued", "spare"));
}

#[test]
fn a_queued_run_starts_by_itself_at_the_reset() {
    let user = having_used(user(), "agent", 0.9, 3600);
    let id = user.run_detached("agent", "add paging");
    user.tommy(&["daemon", "stop"]).ok();
    user.write("mine.txt", "written during the wait\n");
    alter(
        &user,
        "UPDATE sessions SET supervision = json_replace(supervision, '$.quota_wait.pause.until', '2020-01-01T00:00:00Z')",
    );
    alter(&user, "UPDATE quota_windows SET reading = json_set(reading, '$.window.resets_at', '2020-01-01T00:00:00Z')");
    assert_has(user.tommy(&["spend"]).ok(), "agent 5h: ");
    let ended = user.wait(&id);
    assert_eq!((text(&ended["state"]), &ended["reason"]), ("done", &Value::Null));
    assert_eq!(user.json(&["diff", &id])["files"], json!([]));
}

#[test]
fn a_run_waits_out_its_limits_and_the_wait_is_not_on_its_clock() {
    let user = limited(user(), "agent", 2, 5);
    let ran = user.tommy(&["run", "add paging", "--timeout", "9", "--model", "mine"]);
    assert_has(ran.ok(), "it goes on by itself in");
    assert_has(ran.ok(), "attempt 3: agent has quota again");
    assert_eq!(starts(&user), ["agent  mine"; 3]);
    assert_has(&ran.stderr, "cost $0.10\n");
}

#[test]
fn when_all_are_out_the_run_goes_on_with_the_first_to_reset() {
    let user = limited(limited(user(), "agent", 1, 3), "spare", 1, 3600).conf("FAILOVER=agent,spare");
    let ended = run(&user, &["add paging"]);
    assert_eq!((text(&ended["state"]), text(&ended["harness"]), &ended["attempt"]), ("done", "agent", &json!(3)));
}

#[test]
fn a_run_that_may_not_wait_fails_at_its_limit() {
    let user = limited(user(), "agent", 9, 3600);
    assert_has(text(&run(&user, &["add paging", "--no-wait"])["reason"]), "usage limit");
    let user = user.conf("QUOTA_WAIT=0");
    assert_has(text(&run(&user, &["add paging"])["reason"]), "usage limit");
}

#[test]
fn an_old_reading_says_so() {
    let user = having_used(user(), "agent", 0.1, 3600);
    assert_has(user.tommy(&["spend"]).ok(), "lasts at this pace");
    alter(&user, "UPDATE quota_windows SET reading = json_set(reading, '$.at', observed_at - 7200000)");
    assert_has(user.tommy(&["spend"]).ok(), "(old reading, 2 h");
    assert_eq!(user.json(&["spend"])["quota"][0]["stale"], true);
}

#[test]
fn each_attempt_is_capped_at_what_is_left_of_the_budget() {
    let user = with_reporter(user(), "agent", "", &[costing(0.5)]);
    let profile = user.paths().harness_drop_ins().join("agent.toml");
    user.write(&profile, user.read(&profile).replacen("{model}", "{budget}", 1));
    run(&user, &["add paging", "--verify", "false", "--budget", "2"]);
    assert_eq!(starts(&user), ["agent low 2", "agent high 1.5"]);
}

#[test]
fn claude_code_is_asked_for_its_windows_once_and_a_key_is_not_held_to_them() {
    let user = Sandbox::new();
    let reset = UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    let short = json!({ "utilization": 4, "resets_at": "2100-01-01T01:00:00.5+01:00" });
    let limits =
        json!({ "seven_day": { "utilization": 91, "resets_at": reset }, "five_hour": short, "seven_day_opus": null });
    let reply = json!({ "type": "control_response", "response": { "response": { "rate_limits": limits } } });
    user.program("claude", &format!("read -r line; echo \"$line\" >> \"$SANDBOX/asked\"; echo '{reply}'"));
    user.write(user.home.join(".claude.json"), "{}");
    assert_has(user.tommy(&["spend"]).ok(), "claude 7d: 91% used");
    assert_eq!(user.json(&["spend"])["quota"][0]["resets_at"], "2100-01-01T00:00:00.5Z");
    assert_eq!(user.read("../asked").matches("get_usage").count(), 1);
    assert_eq!(run(&user, &["add paging", "--detach"])["state"], "queued");
    let user = user.var("ANTHROPIC_API_KEY", "dummy");
    assert_eq!(run(&user, &["add paging", "--detach"])["state"], "running");
}

#[test]
fn what_codex_used_outside_tommy_holds_a_run_back() {
    let user = Sandbox::new();
    user.program("codex", "exit 1");
    let reset = UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600;
    let limits = json!({ "primary": { "used_percent": 97.0, "window_minutes": 300, "resets_at": reset } });
    let record = json!({ "type": "event_msg", "payload": { "type": "token_count", "rate_limits": limits } });
    user.write(user.home.join(".codex/sessions/2026/12/20/rollout-1.jsonl"), format!("{record}\n"));
    let queued = run(&user, &["add paging", "--harness", "codex", "--detach"]);
    assert_has(text(&queued["reason"]), "codex has used 97% of its 5h window");
}
