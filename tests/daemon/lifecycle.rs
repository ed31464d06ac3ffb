use std::{collections::HashSet, fs, os::unix::fs::PermissionsExt};

use nix::sys::signal::Signal;

use crate::support::{Sandbox, assert_has, eventually, files_under, is_alive, signal};

#[test]
fn the_daemon_starts_restarts_and_stops_on_request() {
    let user = Sandbox::new();
    assert!(user.tommy(&["daemon", "status", "--json"]).json()["pid"].is_null());
    let first = user.json(&["daemon", "start"]);
    assert_eq!((&first["version"], &first["protocol"]), (&tommy_proto::RELEASE.into(), &1.into()));
    assert_eq!(user.json(&["daemon", "status"])["pid"], first["pid"]);
    assert_ne!(user.json(&["daemon", "restart"])["pid"], first["pid"]);
    user.tommy(&["daemon", "stop"]).ok();
    user.tommy(&["daemon", "status"]).fails(1);
    assert_has(&user.read(&files_under(&user.paths().logs())[0]), "is ready");
    assert_eq!(fs::metadata(user.paths().state()).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn twenty_clients_after_a_killed_daemon_all_reach_one_new_one() {
    let user = Sandbox::new();
    user.kill_daemon();
    assert!(user.paths().socket().exists());
    let pids: HashSet<i32> = std::thread::scope(|threads| {
        let clients: Vec<_> = (0..20).map(|_| threads.spawn(|| user.daemon_pid())).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(pids.len(), 1);
}

#[test]
fn a_deleted_socket_is_bound_again() {
    let user = Sandbox::new();
    let pid = user.daemon_pid();
    fs::remove_file(user.paths().socket()).unwrap();
    eventually("the socket", || user.paths().socket().exists().then_some(()));
    assert_eq!(user.daemon_pid(), pid);
}

#[test]
fn a_paused_daemon_gets_no_rival_and_can_be_restarted() {
    let user = Sandbox::new();
    let pid = user.daemon_pid();
    signal(pid, Signal::SIGSTOP);
    let refused = user.tommy(&["daemon", "start"]);
    signal(pid, Signal::SIGCONT);
    assert_has(refused.fails(1), &format!("(pid {pid}) is running but does not answer"));
    assert_eq!(user.daemon_pid(), pid);
    signal(pid, Signal::SIGSTOP);
    assert_ne!(user.json(&["daemon", "restart"])["pid"], pid);
}

#[test]
fn the_daemon_ends_when_its_home_is_deleted() {
    let user = Sandbox::new();
    let pid = user.daemon_pid();
    fs::rename(user.paths().state(), user.root.join("trash")).unwrap();
    eventually("the daemon to end", || (!is_alive(pid)).then_some(()));
}

#[test]
fn a_sessions_log_lines_name_it_even_after_a_restart() {
    let user = Sandbox::new().var("TOMMY_LOG", "debug").harness("slow", "read go < $GATE");
    let id = user.run_detached("slow", "anything");
    user.tommy(&["daemon", "restart"]).ok();
    user.open_gate();
    user.wait(&id);
    let line_with = |message: &str| {
        eventually(message, || {
            let log: String = files_under(&user.paths().logs()).iter().map(|file| user.read(file)).collect();
            log.lines().find(|line| line.contains(message)).map(str::to_owned)
        })
    };
    assert_has(&line_with(": launched "), &format!("}}:session{{id={id}}}"));
    assert_has(&line_with(": ended "), &format!("DEBUG session{{id={id}}}"));
}

#[test]
fn tommy_log_sets_the_level_and_each_line_names_its_call() {
    let log_at = |level: &str| {
        let user = Sandbox::new().var("TOMMY_LOG", level);
        user.tommy(&["remember", "Money is stored in cents"]).ok();
        user.tommy(&["daemon", "stop"]).ok();
        user.read(&files_under(&user.paths().logs())[0])
    };
    let detailed = log_at("debug");
    assert_has(&detailed, r#"call{op="memory.remember""#);
    assert!(!detailed.contains("cents") && !detailed.contains("INSERT"), "{detailed}");
    assert_eq!(log_at("error"), "");
    let mistyped = log_at("dbug");
    assert_has(&mistyped, r#"TOMMY_LOG="dbug" is none of"#);
    assert!(mistyped.contains("is ready") && !mistyped.contains("answered"), "{mistyped}");
}
