//! A file that never answers, as on a hung mount, stops only those who need it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Stdio},
};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::support::{Ran, Sandbox, assert_has, eventually, is_alive};

/// A repository whose .git/config is a pipe that nobody writes to.
fn stalled_repository(user: &Sandbox) -> PathBuf {
    let dir = user.repository("stalled");
    fs::remove_file(dir.join(".git/config")).unwrap();
    mkfifo(&dir.join(".git/config"), Mode::S_IRWXU).unwrap();
    dir
}

fn begin(user: &Sandbox, dir: &Path, args: &[&str]) -> Child {
    user.command(args).current_dir(dir).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Returns once the daemon is reading the pipe, which then stays silent for as long as the result is kept.
fn await_reader(pipe: &Path) -> fs::File {
    use std::os::unix::fs::OpenOptionsExt;
    eventually("a reader", || fs::File::options().write(true).custom_flags(nix::libc::O_NONBLOCK).open(pipe).ok())
}

#[test]
fn callers_of_a_stalled_project_get_an_error_and_other_projects_go_on() {
    let user = Sandbox::new().harness("agent", "echo worked");
    let pid = user.daemon_pid();
    let stalled = stalled_repository(&user);
    let callers: Vec<Child> = (0..24).map(|_| begin(&user, &stalled, &["recall", "zebras"])).collect();
    let _silent = await_reader(&stalled.join(".git/config"));

    user.tommy(&["remember", "zebras are striped"]).ok();
    assert_has(user.tommy(&["run", "anything", "--harness", "agent"]).ok(), "worked");
    for caller in callers {
        assert_has(Ran::finish(caller).fails(1), "stalled/.git/config: no answer");
    }

    fs::remove_file(stalled.join(".git/config")).unwrap();
    eventually("the project to work again", || (user.tommy_in(&stalled, &["recall", "x"]).code == 0).then_some(()));
    assert_eq!(user.daemon_pid(), pid);
}

#[test]
fn the_daemon_stops_and_stays_stopped_while_reads_are_stalled() {
    let user = Sandbox::new().harness("slow", "read go < $GATE");
    let id = user.run_detached("slow", "anything");
    let pid = user.daemon_pid();
    let stalled = stalled_repository(&user);
    let callers: Vec<Child> = (0..4).map(|_| begin(&user, &stalled, &["recall", "zebras"])).collect();
    let _silent = await_reader(&stalled.join(".git/config"));
    for mut caller in callers {
        caller.kill().unwrap();
        caller.wait().unwrap();
    }
    assert_eq!(user.json(&["ps"])[0]["id"], id);
    user.tommy(&["daemon", "stop"]).ok();
    assert!(!is_alive(pid));
    user.tommy(&["daemon", "status"]).fails(1);
    user.open_gate();
    assert_eq!(user.wait(&id)["state"], "done");
}

/// memnos's own settings stand for any file that is read with no deadline of its own.
#[test]
fn a_call_that_hangs_anywhere_else_gets_an_error_too() {
    let user = Sandbox::new();
    user.daemon_pid();
    let pipe = user.paths().memnos_home().join("config.json");
    mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    let callers: Vec<Child> = (0..12).map(|_| begin(&user, &user.project, &["recall", "zebras"])).collect();
    let _silent = await_reader(&pipe);
    for caller in callers {
        assert_has(Ran::finish(caller).fails(1), "look for a mount that hangs");
    }
    // More calls are still stuck than the database has connections.
    user.tommy(&["ps"]).ok();
}

/// Opening a file waits for as long as another process holds a lease on it, so even a regular file can stall.
#[cfg(target_os = "linux")]
#[test]
fn each_kind_of_stalled_file_is_named() {
    use std::os::fd::AsRawFd;

    use nix::libc::{F_SETLEASE, F_SETOWN, F_WRLCK, fcntl};

    let user = Sandbox::new().harness("agent", "echo worked").conf("HARNESS=agent");
    let yaml = "tommy: {version: 1}\ndesign_docs: [design.md]\ncorpus: {auto_ingest: true}\n";
    let runs = ["tommy.yaml", ".tommy.md", "design.md"].map(|name| {
        let dir = user.repository(&format!("with{name}"));
        user.write(dir.join(name), "Money MUST be exact.\n");
        user.write(dir.join("tommy.yaml"), yaml);
        user.tommy_in(&dir, &["trust"]).ok();
        let file = fs::File::open(dir.join(name)).unwrap();
        // SAFETY: both calls take an open descriptor and a number. With no owner, the lease sends no signal.
        let lease = || unsafe {
            fcntl(file.as_raw_fd(), F_SETLEASE, F_WRLCK) == 0 && fcntl(file.as_raw_fd(), F_SETOWN, 0) == 0
        };
        eventually("a lease", || lease().then_some(()));
        (name, begin(&user, &dir, &["run", "anything"]), file)
    });
    user.tommy(&["run", "anything"]).ok();
    for (name, run, _lease) in runs {
        assert_has(&Ran::finish(run).stderr, &format!("/{name}: no answer"));
    }
}
