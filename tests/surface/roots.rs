//! Which project an MCP call is about, and what a host's model and user are shown.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    support::{Mcp, Sandbox, assert_has},
    team::server::Server,
};

fn remember(text: &str) -> Value {
    json!({ "name": "tommy_remember", "arguments": { "content": text } })
}

fn roots(folders: &[&Path]) -> Value {
    let uri = |folder: &&Path| format!("file://{}", folder.display()).replace(' ', "%20").replace('é', "%C3%A9");
    let remote = json!({ "uri": "vscode-remote://box/app" });
    json!({ "roots": Vec::from_iter([remote].into_iter().chain(folders.iter().map(|it| json!({ "uri": uri(it) })))) })
}

fn notes_in(user: &Sandbox, folder: &Path) -> Vec<String> {
    let notes = user.tommy_in(folder, &["export", "--json"]).json();
    notes.as_array().unwrap().iter().map(|note| note["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_call_works_in_the_folder_that_the_host_has_open() {
    let user = Sandbox::new();
    let other = user.repository("my café");
    let mut host = Mcp::connect(user.mcp_command(&[]).current_dir(&user.home), "editor", json!({ "roots": {} }));
    let mut call = |text: &str, open: &[&Path]| {
        let call = host.begin("tools/call", remember(text));
        let question = host.next_message();
        assert_eq!(question["method"], "roots/list");
        host.send(json!({ "id": question["id"], "result": roots(open) }));
        host.result_of(call).to_string()
    };
    call("For the app", &[&user.project, &other]);
    call("For the café", &[&other]);
    assert_has(&call("For nobody", &[]), "no project is open");
    assert_eq!(notes_in(&user, &user.project), ["For the app"]);
    assert_eq!(notes_in(&user, &other), ["For the café"]);
    assert_eq!(notes_in(&user, &user.home), ["For nobody"]);
}

#[test]
fn under_the_newer_protocol_the_call_comes_back_with_the_roots() {
    let user = Sandbox::new();
    let other = user.repository("other");
    for (started_in, expected) in [(&user.home, &other), (&user.project, &user.project)] {
        let mut host = Mcp::spawn(user.mcp_command(&[]).current_dir(started_in));
        let mut call = remember("It arrives");
        call["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "new-editor", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": { "roots": {} },
        });
        assert_eq!(host.request("tools/call", call.clone())["inputRequests"]["roots"]["method"], "roots/list");
        call["inputResponses"] = json!({ "roots": roots(&[&other, &user.project]) });
        assert_has(&host.request("tools/call", call).to_string(), "Saved to");
        assert_eq!(notes_in(&user, expected), ["It arrives"]);
    }
}

#[test]
fn a_server_outside_any_project_warns_and_starts_nothing_until_one_is_named() {
    let user = Sandbox::new().harness("agent", "pwd").conf("HARNESS=agent");
    let projects = format!("PROJECTS=app:App:APP:{}", user.project.display());
    let user = user.conf(&projects);
    for folder in [&user.home, Path::new("/")] {
        let mut host = Mcp::connect(user.mcp_command(&[]).current_dir(folder), "desktop", json!({}));
        for (tool, arguments) in [
            ("tommy_remember", json!({ "content": "For nobody" })),
            ("tommy_recall", json!({ "query": "anything" })),
            ("memory_set", json!({ "scope": "project", "project_id": "app-by-name", "key": "k", "value": 1 })),
        ] {
            assert_has(&host.call(tool, arguments)["warnings"].to_string(), "no project is open");
        }
        for (tool, arguments, way) in [
            ("tommy_dispatch", json!({ "task": "work" }), "`workspace`"),
            ("tommy_dispatch", json!({ "task": "work", "workspace": "." }), "`workspace`"),
            ("execute_swarm", json!({ "task": "work" }), "`workspace_root`"),
        ] {
            assert_has(&host.call_raw(tool, arguments)["structuredContent"]["next"].to_string(), way);
        }
        let global = host.call("memory_set", json!({ "scope": "global", "key": "k", "value": 1 }));
        assert_eq!(global["warnings"], Value::Null);
        let ran = host.call("tommy_dispatch", json!({ "task": "work", "workspace": user.project, "async_run": false }));
        assert_has(ran["output"].as_str().unwrap(), user.project.to_str().unwrap());
        host.text("tommy_switch_project", json!({ "project": "app" }));
        assert_eq!(host.call("tommy_remember", json!({ "content": "For the app" }))["warnings"], Value::Null);
    }
    assert!(notes_in(&user, &user.project).contains(&"For the app".to_owned()));
    assert_eq!(user.json(&["ps", "--all"]).as_array().unwrap().len(), 2);
}

#[test]
fn warnings_are_in_the_structured_result() {
    let memnos = Server::closed();
    let user = memnos.user();
    let mut host = user.mcp();
    assert_has(
        &host.call("tommy_recall", json!({ "query": "refunds" }))["warnings"][0].to_string(),
        "memnos was left out",
    );
    let secret = json!({ "scope": "global", "key": "k", "value": format!("token={}", crate::team::token()) });
    assert_has(&host.call("memory_set", secret)["warnings"].to_string(), "secret");
}

#[test]
fn remember_and_recall_are_offered_as_prompts() {
    let user = Sandbox::new();
    let mut host = user.mcp();
    let listed = host.request("prompts/list", json!({}));
    assert_eq!([&listed["prompts"][0]["name"], &listed["prompts"][1]["name"]], ["remember", "recall"]);
    let prompt = host.request("prompts/get", json!({ "name": "recall", "arguments": { "topic": "two words" } }));
    assert_has(&prompt["messages"][0]["content"]["text"].to_string(), "`tommy_recall` with this query: two words");
}
