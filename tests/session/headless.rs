use std::process::Stdio;

use nix::sys::signal::Signal;

use super::{HANG, await_log, ending, only_session, pid_in};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks, files_under, is_alive, private_kilobytes, signal};

#[test]
fn a_run_prints_its_output_and_exits_as_the_harness_did() {
    let user = Sandbox::new().harness("agent", r#"cat "$TOMMY_TASK_FILE"; echo; echo oops >&2; exit 3"#);
    let ran = Ran::with_input(&mut user.command(&["run", "-", "--harness", "agent"]), "- a task from stdin");
    assert_eq!((ran.code, ran.stdout.as_str()), (3, "- a task from stdin\noops\n"));
    let ran = user.tommy(&["run", "--json", "--harness", "agent", "- a list item"]);
    assert_eq!((ran.code, ending(&ran.json())), (3, ("failed", Some(3))));
    assert_eq!(user.json(&["ps"]), serde_json::json!([]));
    assert_eq!(user.json(&["ps", "--all"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_signal_gives_128_plus_its_number() {
    let user = Sandbox::new().harness("agent", "kill -KILL $$");
    assert_eq!(user.tommy(&["run", "x", "--harness", "agent"]).code, 137);
}

#[test]
fn bad_requests_say_what_is_wrong_and_leave_nothing() {
    let user = Sandbox::new().harness("agent", "true");
    assert_has(user.tommy(&["run", " ", "--harness", "agent"]).fails(2), "the task is empty");
    assert_has(&user.tommy(&["run", "x", "--harness", "nonesuch"]).stderr, "nonesuch");
    let huge = Ran::with_input(&mut user.command(&["run", "-", "--harness", "agent"]), "x".repeat(1_000_001));
    assert_has(huge.fails(1), "the limit is 1000000");
    assert_has(user.tommy(&["logs", "../../x"]).fails(1), "there is no session");
    assert_eq!(user.json(&["ps", "--all"]), serde_json::json!([]));
    assert!(files_under(&user.paths().sessions()).is_empty());
}

#[test]
fn a_harness_that_cannot_start_fails_with_the_cause() {
    let user = Sandbox::new().harness("agent", "");
    user.write(user.root.join("bin/agent"), "#!/no/such/interpreter\n");
    let session = user.tommy(&["run", "x", "--harness", "agent", "--json"]).json();
    assert_eq!(ending(&session), ("failed", None));
    assert_has(session["reason"].as_str().unwrap(), "cannot start");
    assert_has(user.tommy(&["--harness", "agent"]).fails(1), "cannot start");
}

#[test]
fn logs_show_an_unfinished_line_and_can_be_followed() {
    let user = Sandbox::new().harness("agent", "printf 'first\\nhalf'; read go < $GATE; echo ' a line'");
    let id = user.run_detached("agent", "x");
    await_log(&user, &id, "first\nhalf");
    let follower = user.command(&["logs", "-f", &id]).stdout(Stdio::piped()).spawn().unwrap();
    user.open_gate();
    assert_eq!(Ran::finish(follower).ok(), "first\nhalf a line\n");
    assert_eq!(user.json(&["logs", &id])["output"], "first\nhalf a line\n");
}

#[test]
fn output_is_capped_on_disk_and_never_piles_up_in_memory() {
    let flood =
        "yes 'a line of output that goes on for a while' | head -c 20000000; head -c 20000000 /dev/zero | tr '\\0' x";
    let user =
        Sandbox::new().harness("agent", &format!("{flood}; echo; echo end; echo $PPID > $SANDBOX/keeper; {HANG}"));
    let id = user.run_detached("agent", "x");
    assert!(private_kilobytes(pid_in(&user, "keeper")) < 15_000);
    user.tommy(&["stop", &id]).ok();
    let stored: u64 = files_under(&user.paths().sessions()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(stored < 10 << 20, "{stored}");
    let logs = user.tommy(&["logs", &id]);
    assert!(logs.ok().ends_with("\nend\n"));
    assert_has(&logs.stderr, "dropped");
}

#[test]
fn a_timeout_fails_the_run() {
    let user = Sandbox::new().harness("agent", HANG);
    for (limit, reason) in [("--timeout", "timed out after 1 s"), ("--idle", "timed out after being idle for 1 s")] {
        let ran = user.tommy(&["run", "x", "--harness", "agent", limit, "1", "--json"]);
        assert_eq!((ran.code, ending(&ran.json())), (143, ("failed", Some(143))));
        assert_eq!(ran.json()["reason"], reason);
    }
}

#[test]
fn ctrl_c_stops_a_run() {
    let user = Sandbox::new().harness("agent", &format!("echo started; {HANG}"));
    let mut tommy = user.command(&["run", "x", "--harness", "agent"]).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(tommy.stdout.as_mut().unwrap(), &mut [0; 8]).unwrap();
    let id = only_session(&user);
    signal(tommy.id() as i32, Signal::SIGINT);
    assert_eq!(Ran::finish(tommy).code, 143);
    assert_eq!(user.wait(&id)["state"], "stopped");
}

#[test]
fn the_end_of_a_run_leaves_nothing_behind() {
    let user = Sandbox::new().harness("agent", "sleep 600 & echo $! > $SANDBOX/child");
    user.tommy(&["run", "x", "--harness", "agent"]).ok();
    assert!(!is_alive(pid_in(&user, "child")));
}

#[test]
#[cfg(target_os = "linux")]
fn stopping_fifty_stubborn_agents_leaves_no_process_or_descriptor() {
    use crate::support::eventually;

    let user = Sandbox::new().harness("quick", "true").harness(
        "stubborn",
        r#"trap '' TERM; (setsid sh -c "echo $PPID $$ \$\$ > $SANDBOX/$TOMMY_SESSION; exec sleep 600" &); exec sleep 600"#,
    );
    // The database's connections open on demand, and stay.
    let sockets_and_pipes = |daemon: i32| {
        let descriptors = std::fs::read_dir(format!("/proc/{daemon}/fd")).unwrap().flatten();
        let targets = descriptors.filter_map(|descriptor| std::fs::read_link(descriptor.path()).ok());
        targets.filter(|target| !target.to_string_lossy().contains("tommy.db")).count()
    };
    user.tommy(&["run", "x", "--harness", "quick"]).ok();
    let daemon = user.daemon_pid();
    let before = sockets_and_pipes(daemon);
    let ids: Vec<String> = (0..50).map(|_| user.run_detached("stubborn", "x")).collect();
    let pids: Vec<String> = ids.iter().map(|id| user.await_file(id)).collect();
    std::thread::scope(|threads| {
        for id in &ids {
            threads.spawn(|| assert_eq!(ending(&user.json(&["stop", id])), ("stopped", Some(137))));
        }
    });
    for line in pids {
        let [keeper, harness, grandchild] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!([harness, grandchild].iter().all(|pid| !std::path::Path::new("/proc").join(pid).exists()), "{line}");
        eventually("the keeper to go", || (!is_alive(keeper.parse().unwrap())).then_some(()));
    }
    eventually("the descriptors to close", || (sockets_and_pipes(daemon) <= before).then_some(()));
}

#[test]
fn a_session_leaves_nothing_in_the_repository_even_when_killed() {
    let user = Sandbox::new().harness("agent", &format!("echo $PPID > $SANDBOX/keeper; {HANG}"));
    let id = user.run_detached("agent", "x");
    signal(pid_in(&user, "keeper"), Signal::SIGKILL);
    user.wait(&id);
    assert_eq!(user.git(&["status", "--porcelain", "--ignored"]), "");
    assert!(!user.paths().run_files(&id.parse().unwrap()).exists());
}

#[test]
fn a_task_cannot_drive_the_terminal_through_ps() {
    let user = Sandbox::new().harness("agent", "true");
    user.tommy(&["run", "clear \x1b[2J\x07 it\nnow", "--harness", "agent"]).ok();
    let listing = user.tommy(&["ps", "--all"]).ok().to_owned();
    assert_has(&listing, "clear [2J it now");
    assert_lacks(&listing, "\x1b");
}

#[test]
fn a_run_is_resumed_on_another_harness_from_its_journal() {
    let user = Sandbox::new()
        .harness("first", "echo 'We decided to keep the queue in SQLite.'; read go < $GATE")
        .harness("second", r#"cat "$1""#);
    let id = user.run_detached("first", "choose a queue");
    assert_has(user.tommy(&["resume", &id]).fails(1), "is still running");
    user.open_gate();
    user.wait(&id);
    let resumed = user.json(&["resume", &id, "now add tests", "--harness", "second"]);
    assert_eq!((&resumed["resumed_from"], &resumed["state"]), (&id.into(), &"done".into()));
    let prompt = user.logs(resumed["id"].as_str().unwrap());
    assert_has(prompt.split("resumed-session").nth(1).unwrap(), "keep the queue in SQLite");
    assert!(prompt.trim_end().ends_with("now add tests"));
}
