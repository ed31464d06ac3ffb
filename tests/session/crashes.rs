use std::{fs, process::Stdio};

use nix::sys::signal::Signal;

use super::{HANG, await_log, ending, only_session, pid_in};
use crate::support::{Ran, Sandbox, Terminal, assert_has, eventually, is_alive, signal};

#[test]
fn a_terminal_does_not_notice_a_killed_daemon_and_nothing_is_lost() {
    let user = Sandbox::new().conf("HARNESS=agent").harness(
        "agent",
        r#"record() { printf '{"type":"user","uuid":"%s","promptSource":"typed","message":{"role":"user","content":"%s"}}\n' "$1" "$2" >> $SANDBOX/t.jsonl; }
           record 1 'We decided to shard by tenant.'
           echo "{\"session_id\":\"s\",\"transcript_path\":\"$SANDBOX/t.jsonl\"}" | $TOMMY hook SessionStart
           echo before; read line; record 2 'We decided to cache invoices.'; echo "after $line"; exit 9"#,
    );
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("before");
    let id = only_session(&user);
    user.kill_daemon();
    terminal.send("crash\r");
    assert_eq!(terminal.exit_code(), 9);
    assert_eq!(terminal.raw_text(), "before\r\ncrash\r\nafter crash\r\n");
    assert_eq!(ending(&user.wait(&id)), ("failed", Some(9)));
    assert_eq!(user.logs(&id), "before\ncrash\nafter crash\n");
    let export = user.tommy(&["export"]).ok().to_owned();
    for said in ["We decided to shard by tenant.", "We decided to cache invoices."] {
        assert_eq!(export.matches(&format!(r#""text":"{said}","kind":"turn""#)).count(), 1, "{export}");
    }
}

#[test]
fn a_keeper_restarts_a_killed_daemon_and_a_waiting_run_rides_through() {
    let user = Sandbox::new().harness("agent", "echo one; read go < $GATE; echo two");
    let mut run = user.command(&["run", "x", "--harness", "agent"]).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(run.stdout.as_mut().unwrap(), &mut [0; 4]).unwrap();
    user.kill_daemon();
    eventually("a new daemon", || (user.tommy(&["daemon", "status"]).code == 0).then_some(()));
    user.open_gate();
    assert_eq!(Ran::finish(run).ok(), "two\n");
}

#[test]
fn after_daemon_stop_neither_keeper_nor_hook_starts_it_and_the_result_waits() {
    let user = Sandbox::new().harness(
        "agent",
        "echo $PPID > $SANDBOX/keeper; read go < $GATE; echo {} | $TOMMY hook PostToolUse; echo late",
    );
    let id = user.run_detached("agent", "x");
    let keeper = pid_in(&user, "keeper");
    user.tommy(&["daemon", "stop"]).ok();
    user.open_gate();
    eventually("the keeper to go", || (!is_alive(keeper)).then_some(()));
    user.tommy(&["daemon", "status"]).fails(1);
    assert_eq!(ending(&user.wait(&id)), ("done", Some(0)));
    assert_eq!(user.logs(&id), "late\n");
}

#[test]
fn a_killed_keeper_takes_its_harness_along_and_the_session_is_lost() {
    let script =
        format!("trap '' TERM HUP; sleep 600 & echo $! > $SANDBOX/child; echo $PPID > $SANDBOX/keeper; {HANG}");
    let user = Sandbox::new().harness("agent", &format!("echo $$ > $SANDBOX/harness; {script}"));
    let id = user.run_detached("agent", "x");
    signal(pid_in(&user, "keeper"), Signal::SIGKILL);
    assert_eq!(ending(&user.wait(&id)), ("lost", None));
    assert!(!is_alive(pid_in(&user, "harness")) && !is_alive(pid_in(&user, "child")));
}

#[test]
fn a_killed_keeper_takes_along_an_orphan_that_left_its_session() {
    let orphan = "import os; os.setsid(); print(os.getpid(), flush=True); os.execvp('sleep', ['sleep', '600'])";
    let script = format!(r#"(python3 -c "{orphan}" > $SANDBOX/orphan &); echo $PPID > $SANDBOX/keeper; {HANG}"#);
    let user = Sandbox::new().harness("agent", &script);
    let id = user.run_detached("agent", "x");
    let orphan = pid_in(&user, "orphan");
    signal(pid_in(&user, "keeper"), Signal::SIGKILL);
    assert_eq!(ending(&user.wait(&id)), ("lost", None));
    assert!(!is_alive(orphan));
}

#[test]
fn a_paused_keeper_can_still_be_stopped() {
    let user = Sandbox::new().harness("agent", &format!("echo $PPID > $SANDBOX/keeper; {HANG}"));
    let id = user.run_detached("agent", "x");
    signal(pid_in(&user, "keeper"), Signal::SIGSTOP);
    assert_eq!(user.json(&["stop", &id])["state"], "stopped");
}

#[test]
fn a_daemon_started_inside_a_run_is_spared_at_its_end() {
    let user = Sandbox::new().harness("agent", "read go < $GATE; $TOMMY daemon start --json > $SANDBOX/daemon");
    let id = user.run_detached("agent", "x");
    user.tommy(&["daemon", "stop"]).ok();
    user.open_gate();
    let started: serde_json::Value = serde_json::from_str(&user.await_file("daemon")).unwrap();
    assert_eq!(user.wait(&id)["state"], "done");
    assert_eq!(started["pid"], user.daemon_pid());
}

#[test]
fn replacing_the_binaries_ends_no_session_and_restarts_nothing() {
    let user = Sandbox::new().harness("slow", "echo begun; read go < $GATE").harness("quick", "echo fine");
    let installed = user.root.join("installed");
    let install = || {
        fs::create_dir_all(&installed).unwrap();
        for name in ["tommy", "tommyd", "tommy-mcp"] {
            let built = std::path::Path::new(env!("CARGO_BIN_EXE_tommy")).with_file_name(name);
            Ran::of(user.outside("cp").arg(built).arg(installed.join("new"))).ok();
            fs::rename(installed.join("new"), installed.join(name)).unwrap();
        }
    };
    let installed_tommy = |args: &[&str]| Ran::of(user.outside(installed.join("tommy")).args(args));
    install();
    let id = installed_tommy(&["run", "x", "--harness", "slow", "--detach"]).ok().trim().to_owned();
    await_log(&user, &id, "begun");
    let daemon = user.daemon_pid();
    install();
    for _ in 0..2 {
        assert_has(installed_tommy(&["run", "x", "--harness", "quick"]).ok(), "fine");
        assert_has(user.tommy(&["run", "x", "--harness", "quick"]).ok(), "fine");
    }
    assert_eq!(user.daemon_pid(), daemon);
    installed_tommy(&["daemon", "restart"]).ok();
    user.open_gate();
    assert_eq!(user.wait(&id)["state"], "done");
}
