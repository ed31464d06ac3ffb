//! The control channel. bash is the harness here, since it can open a TCP connection.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
};

use serde_json::{Value, json};

use super::{HANG, await_log, ending};
use crate::support::{PATIENCE, Sandbox, assert_has, assert_lacks};

/// `say LINE` sends, and `hear` prints the next line received.
fn with_agent(script: &str) -> Sandbox {
    let user = Sandbox::new().harness("agent", "exec bash $SANDBOX/agent.bash");
    let prelude = r#"connect() { exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT; }
        say() { printf '%s\n' "$1" >&3; }; hear() { read -r line <&3; echo "heard $line"; }"#;
    user.write(user.root.join("agent.bash"), format!("{prelude}\n{script}"));
    user
}

fn heard(user: &Sandbox, id: &str) -> Vec<Value> {
    let logs = user.logs(id);
    logs.lines()
        .filter_map(|line| line.strip_prefix("heard "))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn messages_go_both_ways_as_tommy_orchestrator_sent_them() {
    let user = with_agent(
        r#"connect; say 'not json'; say '[1]'; say '{"type": "progress", "pct": 40, "detail": "half", "sure": true}'
           hear; say '{"type": "question", "text": "Which one?", "options": ["a", "b"]}'; hear; hear; hear
           say '{"type": "done", "summary": "all good"}'; exit 6"#,
    );
    let (id, mut mcp) = (user.run_detached("agent", "x"), user.mcp());
    let mut control = |action: &str, message: &str| {
        let arguments = json!({ "task_id": id, "action": action, "message": message, "budget_seconds": 600 });
        let result = mcp.call("tommy_control", arguments);
        assert_eq!(result["sent"], true, "{result}");
    };
    await_log(&user, &id, "[ctrl:progress] {'type': 'progress', 'pct': 40, 'detail': 'half', 'sure': True}");
    control("pivot", "go left");
    assert_eq!(user.await_session(&id, "state", "blocked")["reason"], "asks: Which one? (a / b)");
    control("answer", "b");
    user.await_session(&id, "state", "running");
    control("wrap_up", "");
    control("abort", "");
    assert_eq!(user.wait(&id)["state"], "stopped");
    let expected = [
        json!({ "type": "pivot", "new_goal": "go left" }),
        json!({ "type": "answer", "text": "b" }),
        json!({ "type": "wrap_up", "reason": "user_request", "budget_seconds": 600 }),
        json!({ "type": "abort" }),
    ];
    assert_eq!(heard(&user, &id), expected);
    assert_has(&user.logs(&id), "[ctrl:done]");
}

#[test]
fn a_message_sent_before_the_harness_connects_shows_as_queued_and_arrives_once() {
    let user = with_agent("read go < $GATE; connect; hear; hear");
    let id = user.run_detached("agent", "x");
    assert_eq!(user.json(&["steer", &id, "pivot", "early"])["delivery"], "queued");
    user.await_session(&id, "queued_messages", 1);
    user.open_gate();
    await_log(&user, &id, "early");
    assert_eq!(user.json(&["steer", &id, "pivot", "late"])["delivery"], "sent");
    user.wait(&id);
    assert_eq!(heard(&user, &id).iter().map(|line| &line["new_goal"]).collect::<Vec<_>>(), ["early", "late"]);
}

#[test]
fn a_process_outside_the_session_is_refused_and_locks_nobody_out() {
    let user =
        with_agent(r#"echo "$TOMMY_CTRL_PORT $TOMMY_CTRL_SOCKET" > $SANDBOX/where; read go < $GATE; connect; hear"#);
    let id = user.run_detached("agent", "x");
    let addresses = user.await_file("where");
    let (port, socket) = addresses.split_once(' ').unwrap();
    let (tcp, unix) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), UnixStream::connect(socket).unwrap());
    tcp.set_read_timeout(Some(PATIENCE)).unwrap();
    unix.set_read_timeout(Some(PATIENCE)).unwrap();
    fn is_turned_away(mut outsider: impl Read + Write) -> bool {
        let _ = outsider.write_all(b"{\"type\": \"done\", \"summary\": \"from outside\"}\n");
        outsider
            .read(&mut [0])
            .map_or_else(|error| error.kind() == std::io::ErrorKind::ConnectionReset, |read| read == 0)
    }
    assert!(is_turned_away(tcp) && is_turned_away(unix));
    assert!((0..10).all(|_| is_turned_away(UnixStream::connect(socket).unwrap())));
    user.open_gate();
    user.json(&["steer", &id, "pivot", "for the harness"]);
    user.wait(&id);
    assert_eq!(heard(&user, &id)[0]["new_goal"], "for the harness");
    assert_lacks(&user.logs(&id), "from outside");
    assert_eq!(user.logs(&id).matches("refused a control connection").count(), 5);
}

#[test]
fn a_wrap_up_budget_holds_for_a_harness_that_ignores_it() {
    let user = Sandbox::new().harness("agent", HANG);
    let id = user.run_detached("agent", "x");
    assert_has(user.tommy(&["steer", &id, "wrap-up", "--budget", "1"]).ok(), "stopped in 1 s regardless");
    assert_eq!(user.wait(&id)["reason"], "its wrap-up budget ran out");
}

#[test]
fn a_timeout_asks_for_a_wrap_up_first_and_still_fails_the_run() {
    let user = with_agent("connect; hear; echo saved my work");
    let session = user.tommy(&["run", "x", "--harness", "agent", "--timeout", "4", "--json"]).json();
    assert_eq!(ending(&session), ("failed", Some(0)));
    let id = session["id"].as_str().unwrap();
    assert_eq!(heard(&user, id)[0]["type"], "wrap_up");
    assert_has(&user.logs(id), "saved my work");
}

#[test]
fn an_unanswered_question_is_denied_at_the_deadline() {
    let user = with_agent(r#"connect; say '{"type": "question", "text": "May I?"}'; hear"#).conf("ANSWER_TIMEOUT=1");
    assert_has(user.tommy(&["run", "x", "--harness", "agent"]).ok(), "Nobody answered within 1 seconds");
}
