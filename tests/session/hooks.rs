use nix::sys::signal::Signal;
use serde_json::Value;

use super::{await_log, only_session};
use crate::support::{Ran, Sandbox, Terminal, assert_has, assert_lacks, signal};

const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "SessionEnd",
    "Novel",
];

/// A stand-in for Claude Code, so that Tommy knows it to have hooks.
fn with_claude(script: &str) -> Sandbox {
    let user = Sandbox::new();
    user.program("claude", script);
    user
}

#[test]
fn hooks_allow_and_stay_silent_whatever_state_the_daemon_is_in() {
    let user = Sandbox::new();
    let edit = r#"{"tool_name": "Write", "tool_input": {"file_path": "a.rs"}}"#;
    let check = |inputs: &[&str]| {
        std::thread::scope(|threads| {
            for (event, input) in EVENTS.iter().flat_map(|event| inputs.iter().map(move |input| (event, *input))) {
                let mut hook = user.command(&["hook", event]);
                threads.spawn(move || {
                    let ran = Ran::with_input(hook.env("TOMMY_SESSION", "0badf00d"), input);
                    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (0, "", ""), "{event}");
                });
            }
        });
    };
    check(&[edit, "", "not json"]);
    assert!(!user.paths().state().exists(), "a hook started the daemon");
    let daemon = user.daemon_pid();
    check(&[edit, "[1]"]);
    signal(daemon, Signal::SIGSTOP);
    check(&[edit]);
    signal(daemon, Signal::SIGCONT);

    let line = "{\"text\": \"a note that keeps the daemon's writer busy\"}\n";
    let notes = user.write("notes.jsonl", line.repeat(5000));
    let import =
        user.command(&["import", notes.to_str().unwrap()]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    check(&[edit]);
    Ran::finish(import).ok();
}

#[test]
fn steering_an_interactive_session_goes_by_hook_once_and_leaves_the_draft_alone() {
    let user = with_claude(
        r#"echo ready; read draft; echo "draft: $draft"
           for event in PostToolUse PostToolUse; do echo {} | $TOMMY hook $event; done > $SANDBOX/first
           read go; echo {} | $TOMMY hook Stop > $SANDBOX/second"#,
    );
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    terminal.send("half a li");
    terminal.expect("half a li");
    let id = only_session(&user);
    assert_eq!(user.json(&["steer", &id, "pivot", "use the\nnew API"])["delivery"], "queued");
    user.await_session(&id, "queued_messages", 1);
    terminal.send("ne\r");
    terminal.expect("draft: half a line");
    user.await_session(&id, "queued_messages", 0);
    user.await_file("first");
    // The second hook may not have run yet, and must not be the one to take this.
    let _ = user.json(&["steer", &id, "wrap-up", "--budget", "600"]);
    terminal.send("\r");
    assert_eq!(terminal.exit_code(), 0);
    let told = user.read(user.root.join("first")) + user.read(user.root.join("second")).as_str();
    let told: Vec<Value> = told.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(told.len(), 2);
    assert_has(told[0]["hookSpecificOutput"]["additionalContext"].as_str().unwrap(), "use the\nnew API");
    assert_has(&told[1].to_string(), "Wrap up now");
    assert_lacks(&terminal.raw_text(), "new API");
}

#[test]
fn a_message_sent_during_the_last_step_makes_the_agent_go_on() {
    let user = with_claude("echo ready; read go < $GATE; echo {} | $TOMMY hook Stop > $SANDBOX/told");
    let id = user.json(&["--detach"])["id"].as_str().unwrap().to_owned();
    user.json(&["steer", &id, "pivot", "also fix the docs"]);
    user.open_gate();
    let told: Value = serde_json::from_str(&user.await_file("told")).unwrap();
    assert_eq!(told["decision"], "block");
    assert_has(told["reason"].as_str().unwrap(), "also fix the docs");
}

#[test]
fn a_permission_dialog_or_a_failed_turn_shows_as_blocked() {
    let user = with_claude(
        r#"echo '{"tool_name": "Bash"}' | $TOMMY hook PermissionRequest; read go < $GATE
           echo '{"error": "rate_limit"}' | $TOMMY hook StopFailure; echo failed; read line"#,
    );
    let id = user.json(&["--detach"])["id"].as_str().unwrap().to_owned();
    assert_eq!(user.await_session(&id, "state", "blocked")["reason"], "asks permission to use Bash");
    user.open_gate();
    await_log(&user, &id, "failed");
    assert_eq!(user.await_session(&id, "reason", "its last turn failed: rate_limit")["state"], "blocked");
}
