use std::{fs, os::unix::net::UnixDatagram};

use crate::support::{PATIENCE, Ran, Sandbox, assert_has, eventually, is_alive};

const TOMMYD: &str = env!("CARGO_BIN_EXE_tommyd");

/// Stands in for a manager: it notes its arguments, and runs the daemon when they match `starts`.
fn with_manager(user: Sandbox, program: &str, starts: &str) -> Sandbox {
    let start = format!("'{TOMMYD}' --service > /dev/null 2>&1 & echo $! > \"$SANDBOX/managed\"");
    let root = user.root.display();
    user.program(
        program,
        &format!("SANDBOX='{root}'; echo \"$*\" >> \"$SANDBOX/calls\"\ncase \"$*\" in {starts}) {start};; esac"),
    );
    user
}

/// Waits until the daemon that the manager last started is the one that answers.
#[track_caller]
fn managed_daemon(user: &Sandbox) -> i32 {
    let pid: i32 = user.await_file("managed").parse().unwrap();
    eventually("the managed daemon", || {
        (user.tommy(&["daemon", "status", "--json"]).json()["pid"] == pid).then_some(pid)
    })
}

#[test]
fn once_the_service_is_installed_the_manager_starts_the_daemon_and_sessions_go_on() {
    let user = with_manager(Sandbox::new(), "systemctl", "*'start tommyd.service'");
    let user = user.harness("slow", "read go < $GATE; echo finished");
    let service = |action| user.tommy(&["service", action, "--manager", "systemd"]);
    service("status").fails(1);
    let (id, unmanaged) = (user.run_detached("slow", "anything"), user.daemon_pid());

    assert_has(service("install").ok(), "installed and active");
    assert_ne!(managed_daemon(&user), unmanaged);
    assert_has(&user.read("../calls"), "--user daemon-reload\n--user enable --now tommyd.socket\n");
    let units = user.home.join(".config/systemd/user");
    assert_has(&user.read(units.join("tommyd.service")), &format!("ExecStart=\"{TOMMYD}\" --service"));
    assert_has(&user.read(units.join("tommyd.service")), "KillMode=process");
    assert_has(&user.read(units.join("tommyd.socket")), &format!("ListenStream={}\n", user.paths().socket().display()));

    let restarted = user.json(&["daemon", "restart"])["pid"].take();
    assert_eq!(restarted, managed_daemon(&user));
    service("uninstall").ok();
    assert_eq!(fs::read_dir(units).unwrap().count(), 0);
    user.open_gate();
    assert_eq!(user.wait(&id)["state"], "done");
    assert_ne!(user.daemon_pid().to_string(), user.await_file("managed"));
}

#[test]
fn the_launchd_agent_is_a_valid_plist_whatever_the_home_is_called() {
    let user = with_manager(Sandbox::with_home("R&D <home>"), "launchctl", "bootstrap*|kickstart*");
    let file = user.json(&["service", "install", "--manager", "launchd"])["files"][0].take();
    managed_daemon(&user);
    let agent = plist::Value::from_file(file.as_str().unwrap()).unwrap().into_dictionary().unwrap();
    assert_eq!(agent["ProgramArguments"], vec![TOMMYD.into(), "--service".into()].into());
    let variables = agent["EnvironmentVariables"].as_dictionary().unwrap();
    assert_eq!(variables["TOMMY_HOME"].as_string(), user.paths().home().to_str());
    assert_eq!(agent["AbandonProcessGroup"], true.into());

    let elsewhere = user.root.join("other-tommy");
    let refused = Ran::of(user.command(&["service", "uninstall", "--manager", "launchd"]).env("TOMMY_HOME", elsewhere));
    assert_has(refused.fails(1), "serves another TOMMY_HOME");
}

#[test]
fn a_manager_that_fails_leaves_tommy_working() {
    let user = Sandbox::new();
    let install = || user.tommy(&["service", "install", "--manager", "systemd"]);
    user.program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    assert_has(install().fails(1), "Failed to connect to bus");
    user.program("systemctl", "test \"$2\" != start");
    assert_has(install().fails(1), "removed again");
    assert!(!user.home.join(".config/systemd/user/tommyd.socket").exists());

    user.program("systemctl", "");
    install().ok();
    user.program("systemctl", "exit 1");
    assert!(is_alive(user.daemon_pid()));
    assert_has(&user.tommy(&["doctor"]).stdout, "fix: run `tommy service install`");
}

#[test]
fn the_service_takes_over_from_a_running_daemon_and_says_when_it_is_ready() {
    let user = Sandbox::new();
    let (earlier, notify) = (user.daemon_pid(), user.root.join("notify"));
    let manager = UnixDatagram::bind(&notify).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut service = user.outside(TOMMYD).arg("--service").env("NOTIFY_SOCKET", notify).spawn().unwrap();
    let mut message = [0; 7];
    manager.recv(&mut message).unwrap();
    assert_eq!(&message, b"READY=1");
    assert_eq!(user.json(&["daemon", "stop"])["pid"], service.id());
    assert!(service.wait().unwrap().success());
    eventually("the earlier daemon to end", || (!is_alive(earlier)).then_some(()));
}
