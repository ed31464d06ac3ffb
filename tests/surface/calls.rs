//! Long MCP calls: progress, cancellation, and restarts of the daemon.

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_has, eventually, is_alive};

/// A project whose rule has a check that hangs while `$SANDBOX/slow` exists, and a task to judge by it.
fn with_slow_verdict() -> (Sandbox, Value) {
    let user = Sandbox::new().harness("agent", "echo new > new.txt");
    user.program("check", r#"[ ! -e "$SANDBOX/slow" ] || { echo $$ > "$SANDBOX/check"; exec sleep 600; }"#);
    user.write("tommy.yaml", "tommy:\n  version: 1\n  verify: check\n");
    user.commit_all();
    user.tommy(&["trust"]).ok();
    user.tommy(&["corpus", "add", "The check must pass.", "--run", "default"]).ok();
    let id = user.run_detached("agent", "write it");
    user.wait(&id);
    user.write(user.root.join("slow"), "");
    (user, json!({ "name": "tommy_verdict", "arguments": { "task_id": id }, "_meta": { "progressToken": "p" } }))
}

fn next_progress(mcp: &mut Mcp) -> f64 {
    let message = mcp.next_message();
    assert_eq!(message["params"]["progressToken"], "p", "{message}");
    assert_has(message["params"]["message"].as_str().unwrap(), "tommy_verdict is running");
    message["params"]["progress"].as_f64().unwrap()
}

#[test]
fn a_long_call_reports_rising_progress_and_cancelling_ends_its_work() {
    let (user, call) = with_slow_verdict();
    let mut mcp = user.mcp();
    let request = mcp.begin("tools/call", call);
    assert!(next_progress(&mut mcp) < next_progress(&mut mcp));
    let check = user.await_file("check").parse().unwrap();
    mcp.send(json!({ "method": "notifications/cancelled", "params": { "requestId": request } }));
    eventually("the check to end", || (!is_alive(check)).then_some(()));
    assert_has(&mcp.text("tommy_remember", json!({ "content": "The server lives on." })), "Saved");
}

#[test]
fn a_call_that_is_safe_to_repeat_rides_through_a_restart_and_a_crash() {
    let (user, call) = with_slow_verdict();
    let mut mcp = user.mcp();
    let request = mcp.begin("tools/call", call);
    let first = user.await_file("check");
    user.tommy(&["daemon", "restart"]).ok();
    let second = eventually("a second check", || Some(user.await_file("check")).filter(|pid| *pid != first));
    std::fs::remove_file(user.root.join("slow")).unwrap();
    user.kill_daemon();
    eventually("the killed daemon's check to end", || (!is_alive(second.parse().unwrap())).then_some(()));
    let verdict = mcp.result_of(request)["structuredContent"].take();
    assert_eq!(verdict["satisfied"].as_array().map(Vec::len), Some(1), "{verdict}");

    user.tommy(&["daemon", "stop"]).ok();
    assert_has(&mcp.text("tommy_remember", json!({ "content": "The next call starts a daemon." })), "Saved");
}

#[test]
fn a_call_that_is_not_safe_to_repeat_says_that_it_may_have_taken_effect() {
    let user = Sandbox::new().harness("helper", r#"echo run >> "$SANDBOX/runs"; exec sleep 600"#);
    let settings = "providers: {delegation_utilities_enabled: true, delegation_utilities: [helper]}";
    user.write(user.paths().config_yaml(), settings);
    let mut mcp = user.mcp();
    let request = mcp.begin("tools/call", json!({ "name": "execute_subtask", "arguments": { "prompt": "work" } }));
    user.await_file("runs");
    user.kill_daemon();
    assert_has(&mcp.result_of(request).to_string(), "may have taken effect");
    assert_eq!(user.await_file("runs"), "run");
}
