//! Harnesses that are started directly after `tommy setup`, and the units under systemd's own tools.

use serde_json::json;

use super::support::{Harness, Model, Step};
use crate::{
    setup::aliases::{typed, user_of},
    support::{Ran, Sandbox, assert_has, eventually},
};

/// The harness lists and calls Tommy's tools, knows the skills, and is held by the guard until it has routed.
fn is_set_up(harness: Harness, args: &[&str]) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model);
    user.write(user.paths().config_yaml(), "routing_policy: {mode: guarded}");
    user.tommy(&["setup", harness.name()]).ok();
    model.script([
        harness.write("early.py", "a = 1\n").when("tommy-fullstack"),
        harness.tommy("route_task", json!({ "task": "speed up the query" })).when("Call route_task with a task"),
        harness.write("late.py", "a = 2\n").when("host_spawn"),
        Step::say("Done"),
    ]);
    Ran::of(user.outside(user.root.join("bin").join(harness.name())).args(args).arg("speed up the query")).ok();
    assert_has(&model.await_request("tommy-fullstack"), "tommy_recall");
    assert!(!user.project.join("early.py").exists());
    assert_eq!(user.read("late.py"), "a = 2\n");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_started_directly_has_tools_skills_and_the_guard() {
    is_set_up(Harness::Claude, &["-p", "--permission-mode", "acceptEdits", "--allowedTools", "mcp__tommy", "--"]);
}

#[test]
#[ignore = "needs Codex"]
fn codex_started_directly_has_tools_skills_and_the_guard() {
    // Unless the server is required, Codex does not wait for it on a slow machine.
    is_set_up(Harness::Codex, &["exec", "-s", "workspace-write", "-c", "mcp_servers.tommy.required=true"]);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_set_up_adds_at_most_a_twentieth_to_claudes_request() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    let request = || {
        Ran::of(user.outside(user.root.join("bin/claude")).args(["-p", "hello"])).ok();
        model.requests().pop().unwrap()
    };
    let bare = request().len();
    user.tommy(&["setup", "claude"]).ok();
    let lean = request();
    assert_has(&lean, "tommy_recall");
    user.tommy(&["setup", "claude", "--full"]).ok();
    println!("bytes: {bare} bare, {} lean, {} full", lean.len(), request().len());
    assert!(lean.len() * 100 <= bare * 105, "{} bytes against {bare}", lean.len());
}

fn has_working_aliases(shell: &str, file: &str, own: &str) {
    let user = user_of(shell);
    let file = user.write(user.home.join(file), own);
    user.tommy(&["setup", "--alias"]).ok();
    let said = typed(&user, shell, "claude -p 'a b'; codex; gemini");
    assert_eq!(said, "tommy claude -p a b\ncodex with 1\nmy gemini");
    user.tommy(&["setup", "--remove"]).ok();
    assert_eq!(user.read(file), own);
}

#[test]
#[ignore = "needs zsh"]
fn zsh_gets_the_aliases_and_keeps_its_own() {
    has_working_aliases("zsh", ".zshrc", "alias codex='codex --yolo'\nname=gemini; eval \"$name() { echo my $name }\"");
}

#[test]
#[ignore = "needs fish"]
fn fish_gets_the_aliases_and_keeps_its_own() {
    let own = "alias codex 'codex --yolo'\nset name gemini; function $name; echo my gemini; end";
    has_working_aliases("fish", ".config/fish/config.fish", own);
}

#[test]
#[ignore = "needs OpenCode, Gemini CLI and Copilot CLI"]
fn other_harnesses_accept_their_entries() {
    for harness in [Harness::Opencode, Harness::Gemini, Harness::Copilot] {
        let model = Model::start();
        let user = Sandbox::new().real(harness, &model);
        user.tommy(&["setup", harness.name()]).ok();
        let listed = Ran::of(user.outside(user.root.join("bin").join(harness.name())).args(["mcp", "list"]));
        assert_has(&format!("{}{}", listed.ok(), listed.stderr), "tommy");
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_units_whatever_the_home_is_called() {
    let user = Sandbox::with_home("100% my home");
    user.program("systemctl", "");
    let files = user.json(&["service", "install", "--manager", "systemd"])["files"].take();
    let mut verify = user.outside("systemd-analyze");
    verify.env("XDG_RUNTIME_DIR", &user.root).args(["--user", "verify"]);
    let verified = Ran::of(verify.args(files.as_array().unwrap().iter().filter_map(|file| file.as_str())));
    assert!(!verified.stderr.contains("tommyd."), "{}", verified.stderr);
    verified.ok();
}

#[test]
#[ignore = "needs systemd-socket-activate"]
fn the_first_client_activates_the_daemon_which_leaves_the_socket_to_its_owner() {
    let user = Sandbox::new();
    let socket = user.paths().socket();
    user.paths().create().unwrap();
    let mut activate = user.outside("systemd-socket-activate");
    activate.arg("--listen").arg(&socket).args(["--setenv", "HOME", env!("CARGO_BIN_EXE_tommyd"), "--service"]);
    let mut daemon = activate.spawn().unwrap();
    let pid = eventually("the daemon", || user.tommy(&["daemon", "status", "--json"]).json()["pid"].as_u64());
    assert_eq!(pid, u64::from(daemon.id()));
    user.tommy(&["daemon", "stop"]).ok();
    assert!(daemon.wait().unwrap().success() && socket.exists());
}
