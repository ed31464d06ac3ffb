use std::{fs, time::SystemTime};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    routing::alter,
    support::{Sandbox, assert_has, eventually, files_under, signal},
};

#[test]
fn old_output_goes_with_the_files_of_launches_that_were_cut_short_and_the_record_stays() {
    let user = Sandbox::new().harness("agent", "echo said");
    let [old, recent] = ["old", "recent"].map(|task| user.run_detached("agent", task));
    assert!([&old, &recent].iter().all(|id| user.wait(id)["state"] == "done"));
    alter(
        &user,
        "UPDATE sessions SET record = json_set(record, '$.ended_at', '2020-01-01T00:00:00Z') WHERE record ->> 'task' = 'old'",
    );
    let task = user.write(user.paths().sessions().join("0badc0de/run/task.md"), "never launched");
    fs::File::open(task.parent().unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    user.kill_daemon();
    user.run_detached("agent", "new");
    let is_gone = |id: &str| !user.paths().sessions().join(id).exists();
    eventually("the sweep", || (is_gone(&old) && is_gone("0badc0de")).then_some(()));
    assert_eq!((&*user.logs(&recent), &user.wait(&old)["state"]), ("said\n", &"done".into()));
}

#[test]
fn the_daemons_log_has_one_ceiling_for_the_day_however_often_it_is_restarted() {
    let user = Sandbox::new();
    user.kill_daemon();
    let log = files_under(&user.paths().logs()).remove(0);
    fs::File::options().write(true).open(&log).unwrap().set_len(8 << 20).unwrap();
    user.daemon_pid();
    assert_eq!(fs::metadata(&log).map(|file| file.len()).ok(), Some(8 << 20));
}

/// A stand-in for Claude Code that says about 50 MB after its gate opens, and then reports its cost.
fn with_talkative_agent() -> Sandbox {
    let user = Sandbox::new().conf("SMART_ROUTING=off");
    let call = json!({ "type": "tool_use", "id": "1", "name": "x".repeat(200_000), "input": {} });
    let said = json!({ "type": "assistant", "message": { "content": [call] } });
    user.write(user.root.join("said"), format!("{said}\n"));
    let usage = json!({ "sonnet": { "inputTokens": 100, "outputTokens": 20, "costUSD": 0.25 } });
    let result = json!({ "type": "result", "subtype": "success", "result": "Finished", "modelUsage": usage });
    let script = format!(
        r#"read go < $GATE; for _ in $(seq 250); do cat $SANDBOX/said; done; echo '{result}'; echo > $SANDBOX/spoken"#
    );
    user.program("claude", &script);
    user
}

fn event_bytes(user: &Sandbox, id: &str) -> u64 {
    let files = files_under(&user.paths().sessions().join(id));
    let logs = files.iter().filter(|file| file.file_name().unwrap().to_string_lossy().starts_with("events"));
    logs.map(|log| fs::metadata(log).map_or(0, |file| file.len())).sum()
}

#[test]
fn an_event_log_stops_growing_while_the_daemon_is_away_and_shrinks_once_it_is_read() {
    let user = with_talkative_agent();
    let id = user.run_detached("claude", "Talk");
    let daemon = user.daemon_pid();
    user.await_session(&id, "state", "running");
    eventually("the harness", || (event_bytes(&user, &id) > 0).then_some(()));
    signal(daemon, Signal::SIGSTOP);
    user.open_gate();
    eventually("the last word", || user.root.join("spoken").exists().then_some(()));
    let unread = event_bytes(&user, &id);
    signal(daemon, Signal::SIGCONT);
    assert!((30 << 20..40 << 20).contains(&unread), "{unread}");
    assert_eq!(user.wait(&id)["state"], "done");
    assert!(event_bytes(&user, &id) < 8 << 20);
    assert_has(&user.json(&["gain"]).to_string(), "0.25");
}
