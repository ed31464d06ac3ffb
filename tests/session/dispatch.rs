use serde_json::{Value, json};

use super::{HANG, await_log};
use crate::support::{Mcp, Ran, Sandbox, assert_has, eventually};

fn dispatch(mcp: &mut Mcp, harness: &str) -> Value {
    mcp.call("tommy_dispatch", json!({ "task": "do it", "harness": harness }))
}

fn id(task: &Value) -> &str {
    task["task_id"].as_str().unwrap()
}

/// Shell lines that call a tool as a model would, with the bare environment that Codex gives a server.
fn tool_call(tool: &str, arguments: Value) -> String {
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": tool, "arguments": arguments } }),
    ];
    let messages = messages.map(|message| format!("'{message}'")).join(" ");
    format!(
        r#"mkfifo $SANDBOX/$TOMMY_SESSION.answered
           {{ printf '%s\n' {messages}; read _ < $SANDBOX/$TOMMY_SESSION.answered; }} |
             env -i HOME="$HOME" TOMMY_SESSION=$TOMMY_SESSION $TOMMY --mcp |
             {{ read -r _; read -r reply; printf '%s\n' "$reply"; echo > $SANDBOX/$TOMMY_SESSION.answered; }}"#
    )
}

#[test]
fn a_task_outlives_the_editor_and_another_client_sees_it() {
    let user = Sandbox::new().harness("agent", "seq 60; read go < $GATE; exit 2").conf("HARNESS=agent");
    let task = user.mcp().call("tommy_dispatch", json!({ "task": "count" }));
    assert_eq!((&task["status"], &task["harness"], id(&task).len()), (&"running".into(), &"agent".into(), 8));
    user.open_gate();
    user.wait(id(&task));
    let status = user.mcp().call("tommy_status", json!({ "task_id": id(&task), "tail": "2" }));
    assert_eq!([&status["status"], &status["state"], &status["output"]], ["failed (exit 2)", "failed", "59\n60"]);
    let whole = user.mcp().call("tommy_status", json!({ "task_id": id(&task), "tail": 0 }));
    assert_eq!(whole["output"].as_str().unwrap().lines().count(), 60);
}

#[test]
fn domain_failures_are_results_and_bad_arguments_are_errors() {
    let user = Sandbox::new().harness("agent", "kill -TERM $$");
    let mut mcp = user.mcp();
    let ended = mcp.call("tommy_dispatch", json!({ "task": "x", "harness": "agent", "async_run": false }));
    assert_eq!(ended["status"], "failed (exit -15)");
    for (tool, arguments, complaint) in [
        ("tommy_dispatch", json!({ "task": "", "harness": "agent" }), "empty"),
        ("tommy_dispatch", json!({ "task": "x", "harness": "agent", "workspace": "~/gone" }), "gone"),
        ("tommy_dispatch", json!({ "task": "x", "harness": "agent", "verify": "rm -r src" }), "must name a check"),
        ("tommy_status", json!({ "task_id": "00000000" }), "no session"),
        ("tommy_control", json!({ "task_id": id(&ended), "action": "abort" }), "already failed"),
        ("tommy_control", json!({ "task_id": id(&ended), "action": "dance" }), "unknown action"),
    ] {
        assert_has(mcp.call(tool, arguments)["error"].as_str().unwrap(), complaint);
    }
    for arguments in [json!({}), json!({ "task": null }), json!({ "task": "x", "colour": "red" })] {
        assert_has(mcp.refused("tommy_dispatch", arguments).as_str().unwrap(), "Bad arguments");
    }
    assert_has(mcp.refused("tommy_dance", json!({})).as_str().unwrap(), "Unknown tool");
}

#[test]
fn tasks_beyond_the_wave_limit_queue_in_order_even_through_a_crash() {
    let user = Sandbox::new().harness("agent", &format!("echo begun; {HANG}")).var("TOMMY_CFG_WAVE_LIMIT", "2");
    let mut mcp = user.mcp();
    let tasks: Vec<Value> = (0..5).map(|_| dispatch(&mut mcp, "agent")).collect();
    let states = || user.json(&["ps"]).as_array().unwrap().iter().map(|task| task["state"].clone()).collect::<Vec<_>>();
    assert_eq!(states(), ["running", "running", "queued", "queued", "queued"]);
    assert_eq!((&tasks[2]["status"], &tasks[2]["state"]), (&"running".into(), &"queued".into()));
    user.kill_daemon();
    assert_eq!(user.json(&["stop", id(&tasks[2])])["exit_code"], Value::Null);
    user.json(&["stop", id(&tasks[0])]);
    user.await_session(id(&tasks[3]), "state", "running");
    assert_eq!(states(), ["running", "running", "queued"]);
    assert_eq!(dispatch(&mut user.mcp(), "agent")["state"], "running", "another caller has its own limit");
    await_log(&user, &user.run_detached("agent", "the command line never queues"), "begun");
}

#[test]
fn a_wave_limit_of_zero_is_no_limit() {
    let user = Sandbox::new().harness("agent", HANG).var("TOMMY_CFG_WAVE_LIMIT", "0");
    let mut mcp = user.mcp();
    assert!((0..6).all(|_| dispatch(&mut mcp, "agent")["state"] == "running"));
}

#[test]
fn nesting_stops_at_depth_two_and_each_level_gets_the_users_environment() {
    let nest = tool_call("tommy_dispatch", json!({ "task": "deeper", "harness": "agent", "async_run": false }));
    let user = Sandbox::new().harness("agent", &format!("echo \"has $FLAVOUR\"\n{nest}"));
    Ran::of(user.command(&["run", "x", "--harness", "agent"]).env("FLAVOUR", "mint")).ok();
    let sessions = user.json(&["ps", "--all"]);
    let [top, middle, deepest] = &sessions.as_array().unwrap()[..] else { panic!("{sessions:#}") };
    assert_eq!((&middle["parent"], &deepest["parent"]), (&top["id"], &middle["id"]));
    let logs = user.logs(deepest["id"].as_str().unwrap());
    assert_has(&logs, "has mint");
    assert_has(&logs, "only 2 deep");
}

#[test]
fn a_dispatch_gets_no_more_permission_than_its_parent() {
    let nest = tool_call("tommy_dispatch", json!({ "task": "x", "harness": "child", "async_run": false }));
    let user = Sandbox::new().harness("parent", &nest).harness("child", "true").conf("SKIP_PERMISSIONS=on");
    user.tommy(&["run", "x", "--harness", "parent"]).ok();
    user.tommy(&["run", "x", "--harness", "parent", "--ask-permissions"]).ok();
    let sessions = user.json(&["ps", "--all"]);
    let bypasses: Vec<&Value> =
        sessions.as_array().unwrap().iter().map(|session| &session["skip_permissions"]).collect();
    assert_eq!(bypasses, [true, true, false, false]);
}

#[test]
fn dispatch_off_stops_models_and_not_the_user() {
    let user = Sandbox::new().harness("agent", "true").conf("DISPATCH=off");
    assert_has(dispatch(&mut user.mcp(), "agent")["error"].as_str().unwrap(), "DISPATCH=off");
    user.tommy(&["run", "x", "--harness", "agent"]).ok();
}

#[test]
fn switching_project_moves_this_connection_alone() {
    let user = Sandbox::new().harness("agent", "pwd");
    let web = user.repository("web site");
    let user = user.conf(&format!("PROJECTS=web:Web Site:WEB:{}", web.display()));
    let (mut switched, mut other) = (user.mcp(), user.mcp());
    assert_has(&switched.text("tommy_switch_project", json!({ "project": "nope" })), "[web]");
    assert_has(&switched.text("tommy_switch_project", json!({ "project": "web" })), "Web Site (web)");
    let task = json!({ "task": "x", "harness": "agent", "async_run": false });
    assert_eq!(switched.call("tommy_dispatch", task.clone())["output"], web.to_str().unwrap());
    assert_eq!(other.call("tommy_dispatch", task)["output"], user.project.to_str().unwrap());
    let listed = other.call("tommy_list_harnesses", json!({}));
    assert!(
        listed["harnesses"].as_array().unwrap().iter().any(|one| one["name"] == "agent" && one["available"] == true)
    );
}

#[test]
fn a_waiting_call_reports_progress_survives_a_restart_and_can_be_cancelled() {
    let user = Sandbox::new().harness("agent", "read go < $GATE; echo finished");
    let mut mcp = user.mcp();
    let arguments = json!({ "task": "x", "harness": "agent", "async_run": false });
    let call = json!({ "name": "tommy_dispatch", "arguments": arguments, "_meta": { "progressToken": 1 } });
    let request = mcp.begin("tools/call", call.clone());
    assert_eq!(mcp.next_message()["method"], "notifications/progress");
    user.tommy(&["daemon", "restart"]).ok();
    user.open_gate();
    assert_eq!(mcp.result_of(request)["structuredContent"]["output"], "finished");

    let request = mcp.begin("tools/call", call);
    mcp.next_message();
    mcp.send(json!({ "method": "notifications/cancelled", "params": { "requestId": request } }));
    let task = eventually("the task", || user.json(&["ps"]).get(0).cloned());
    assert_eq!(mcp.call("tommy_status", json!({ "task_id": task["id"] }))["state"], "running");
}

#[test]
fn a_client_may_open_with_discover_and_then_go_either_way() {
    let user = Sandbox::new();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "new-editor", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    for falls_back in [false, true] {
        let mut mcp = Mcp::spawn(&mut user.command(&["--mcp"]));
        assert!(mcp.request("server/discover", json!({ "_meta": meta }))["capabilities"]["tools"].is_object());
        let mut call = json!({ "name": "tommy_remember", "arguments": { "content": "It works." } });
        if falls_back {
            let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "e", "version": "1" } });
            assert_eq!(mcp.request("initialize", hello)["serverInfo"]["name"], "tommy");
            mcp.send(json!({ "method": "notifications/initialized" }));
        } else {
            call["_meta"] = meta.clone();
        }
        assert_has(mcp.request("tools/call", call)["structuredContent"]["result"].as_str().unwrap(), "Saved to");
    }
}
