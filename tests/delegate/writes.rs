//! What a delegated call may write, and who can allow more.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};

use super::Server;
use crate::support::{Mcp, Ran, Sandbox, assert_has, assert_lacks};

fn to(file: &str, mode: &str) -> Value {
    json!({ "prompt": "Do it", "target_file": file, "mode": mode })
}

/// Gives the token.
fn hold(user: &Sandbox, server: &Server, name: &str) -> String {
    server.say("held text");
    let arguments = json!({ "prompt": "Do it", "target_file": user.root.join(name), "allow_out_of_workspace": true });
    user.mcp_as("claude-code").call("execute_subtask", arguments)["preview_token"].as_str().unwrap().to_owned()
}

fn audit(user: &Sandbox) -> Vec<Value> {
    let entries = user.mcp().call("inspect_write_audit", json!({}))["entries"].take();
    entries.as_array().unwrap().iter().map(|entry| json!([entry["provider"], entry["grant_reason"]])).collect()
}

#[test]
fn each_mode_writes_what_it_should() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    let mut host = user.mcp();
    let mut edit = |mode: &str, answer: &str| {
        server.say(answer);
        assert_has(host.call("execute_subtask", to("bin/a.sh", mode))["all_diffs"][0]["diff"].as_str().unwrap(), "\n+");
        user.read("bin/a.sh")
    };
    assert_eq!(edit("write", "Here it is:\n```sh\none\ntwo\n```"), "one\ntwo\n");
    let path = user.write("bin/a.sh", "one\r\ntwo\r\n");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o751)).unwrap();
    assert_eq!(edit("rewrite", "one\ntwo\nthree"), "one\r\ntwo\r\nthree\r\n");
    assert_eq!(edit("blocks", "<<<<<<< SEARCH\ntwo\n=======\n2\n>>>>>>> REPLACE"), "one\r\n2\r\nthree\r\n");
    assert_eq!(edit("patch", "```diff\n--- a\n+++ b\n@@ -9,9 +9,9 @@\n 2\n-three\n+3\n```"), "one\r\n2\r\n3\r\n");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!(user.json(&["inspect", "write-audit", "--all"])["entries"].as_array().unwrap().len(), 4);
}

#[test]
fn a_bad_answer_leaves_the_file_alone() {
    let server = Server::start();
    let (user, original) = (Sandbox::with_endpoint(&server, ""), "same\nsame\nonce\n");
    user.write("a.txt", original);
    let block = |old: &str| format!("<<<<<<< SEARCH\n{old}\n=======\nnew\n>>>>>>> REPLACE\n");
    let mut host = user.mcp();
    let mut refusal = |mode: &str| host.refused("execute_subtask", to("a.txt", mode))["details"].to_string();
    for (mode, answer, why) in [
        ("rewrite", "s".to_owned(), "under half"),
        ("blocks", block("once") + &block("absent"), "change 2 does not match"),
        ("blocks", block("same"), "several places"),
        ("rewrite", original.into(), "changes nothing"),
        ("rewrite", "Not done: I need to see the callers first.".into(), "a report, and no file"),
        ("patch", "I cannot do that.".into(), "no unified diff"),
    ] {
        server.say(&answer);
        assert_has(&refusal(mode), why);
    }
    server
        .reply(200, json!({ "choices": [{ "message": { "content": "same\nsame\non" }, "finish_reason": "length" }] }));
    assert_has(&refusal("rewrite"), "cut short");
    assert_eq!(user.read("a.txt"), original);
    assert_eq!(user.json(&["gain"])["routing_telemetry"]["failed_attempt_count"], 7);
}

#[test]
fn a_bad_target_is_refused_before_any_model_is_asked() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    user.write("big.txt", "x".repeat(33 << 10));
    user.write("binary", [0xff, 0]);
    symlink(&user.home, user.project.join("out")).unwrap();
    symlink(user.root.join("absent"), user.project.join("dangling")).unwrap();
    let mut host = user.mcp();
    for (file, mode, error) in [
        ("a/../b", "write", "InvalidTargetPath"),
        ("dangling", "write", "InvalidTargetPath"),
        ("missing", "patch", "InvalidTargetPath"),
        ("binary", "blocks", "InvalidTargetPath"),
        ("out/new/file", "write", "PathTraversalRejected"),
        ("~/file", "write", "PathTraversalRejected"),
        (".git/hooks/pre-commit", "write", "PathTraversalRejected"),
        ("big.txt", "write", "ExistingFileWriteMode"),
        ("big.txt", "rewrite", "TargetTooLarge"),
    ] {
        assert_eq!(host.refused("execute_subtask", to(file, mode))["error"], error, "{file}");
    }
    assert!(server.heard_nothing());
}

#[test]
fn a_target_that_changes_during_the_call_is_left_alone() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    let mut host = user.mcp();
    let mut during = |arguments: Value, change: &dyn Fn()| {
        host.begin("tools/call", json!({ "name": "execute_subtask", "arguments": arguments }));
        server.heard();
        change();
        server.say("from the model");
        assert_eq!(host.next_message()["result"]["structuredContent"]["error"], "TargetChanged");
    };
    user.write("a.txt", "old\n");
    during(to("a.txt", "rewrite"), &|| drop(user.write("a.txt", "mine\n")));
    during(to("docs/b.txt", "write"), &|| symlink(&user.home, user.project.join("docs")).unwrap());
    assert_eq!(user.read("a.txt"), "mine\n");
    assert!(!user.home.join("b.txt").exists());
}

#[test]
fn a_secret_in_the_file_is_neither_sent_nor_lost() {
    let (server, secret) = (Server::start(), ["DB_PASSWORD=", "hunter2hunter2"].concat());
    let user = Sandbox::with_endpoint(&server, "");
    user.write("app.conf", format!("{secret}\nPORT=1\n"));
    assert_has(&user.mcp().refused("execute_subtask", to("app.conf", "rewrite")).to_string(), "holds a secret");
    server.say("<<<<<<< SEARCH\nPORT=1\n=======\nPORT=2\n>>>>>>> REPLACE");
    assert_lacks(&user.mcp().call("execute_subtask", to("app.conf", "blocks")).to_string(), "hunter2");
    assert_lacks(&server.heard(), "hunter2");
    assert_eq!(user.read("app.conf"), format!("{secret}\nPORT=2\n"));
}

#[test]
fn only_the_user_can_allow_an_outside_write_and_the_audit_has_only_what_happened() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    let (wanted, unwanted) = (hold(&user, &server, "wanted"), hold(&user, &server, "unwanted"));
    let approve = json!({ "preview_token": wanted, "approve": true, "confirmed": true });
    assert_eq!(user.mcp().refused("apply_preview", approve)["error"], "ApprovalRequired");
    let in_session = Ran::of(user.command(&["inspect", "writes", "approve", &wanted]).env("TOMMY_SESSION", "3fa1c2d9"));
    assert_has(in_session.fails(1), "only a person");
    assert!(!user.root.join("wanted").exists() && audit(&user).is_empty());

    user.kill_daemon();
    assert_has(user.tommy(&["inspect", "writes"]).ok(), "+held text");
    user.json(&["inspect", "writes", "approve", &wanted]);
    user.json(&["inspect", "writes", "reject", &unwanted]);
    assert_eq!(user.read(user.root.join("wanted")), "held text\n");
    assert!(!user.root.join("unwanted").exists());
    assert_eq!(audit(&user), [json!(["box", "user_approval"])]);
    assert_has(user.tommy(&["inspect", "writes", "approve", &wanted]).fails(1), "no write is held");
}

#[test]
fn a_host_that_can_ask_its_user_decides_a_held_write() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    let mut host = Mcp::connect(&mut user.mcp_command(&[]), "editor", json!({ "elicitation": { "form": {} } }));
    for (action, applied) in [("decline", false), ("accept", true)] {
        let arguments = json!({ "preview_token": hold(&user, &server, "note"), "approve": true });
        host.begin("tools/call", json!({ "name": "apply_preview", "arguments": arguments }));
        let question = host.next_message();
        assert_has(question["params"]["message"].as_str().unwrap(), "+held text");
        host.send(json!({ "id": question["id"], "result": { "action": action, "content": {} } }));
        assert_eq!(host.next_message()["result"]["structuredContent"]["applied"], applied);
        assert_eq!(user.root.join("note").exists(), applied);
    }
}

#[test]
fn standing_grants_write_at_once_and_are_named_in_the_audit() {
    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "write_safety: {extra_paths: ['~/notes']}");
    let mut host = user.mcp();
    server.say("one");
    host.call("execute_subtask", to("~/notes/a.txt", "write"));
    assert_eq!(host.refused("execute_subtask", to("~/notes-b.txt", "write"))["error"], "PathTraversalRejected");
    user.json(&["tune", "set", "allow_out_of_workspace_writes", "true", "--force"]);
    server.say("two");
    host.call("execute_subtask", to("~/notes-b.txt", "write"));
    assert_eq!(audit(&user), [json!(["box", "tune_db_key"]), json!(["box", "extra_path"])]);
    let own = "~/.memnos/agents/tommy/config.yaml";
    assert_eq!(host.refused("execute_subtask", to(own, "blocks"))["error"], "PathTraversalRejected");
}
