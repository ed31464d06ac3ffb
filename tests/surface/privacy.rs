//! Another user of the machine can read no file of Tommy's, and is refused on every socket and port.

use std::{
    fs,
    io::{Read, Write},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{MetadataExt, PermissionsExt, chown},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::{
        socket::{self, AddressFamily, SockFlag, SockType, UnixAddr},
        stat::{Mode, umask},
    },
    unistd::geteuid,
};
use serde_json::json;
use tommy_proto::frame::Hello;

use crate::{
    support::{PATIENCE, Ran, Sandbox, assert_has, assert_lacks, eventually},
    team::{
        server::{Reply, Server, as_empty_memnos},
        token,
    },
};

const NOBODY: u32 = 65_534;
const SECRET: &str = "invented-vault-value-0451";
const AGENT: &str = r#"grep -q linger "$TOMMY_TASK_FILE" || { mkdir docs; echo work > docs/work.txt; exit; }
echo "$TOMMY_CTRL_PORT" > "$SANDBOX/port"; echo $$ $PPID > "$SANDBOX/pids"; exec sleep 600"#;

/// Runs a command for a user whose umask protects nothing.
fn carelessly(user: &Sandbox, args: &[&str]) -> Command {
    let mut command = user.command(args);
    let careless = || {
        umask(Mode::empty());
        Ok(())
    };
    // SAFETY: `umask` is safe between fork and exec.
    unsafe { command.pre_exec(careless) };
    command
}

fn everything_in(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    [path.to_owned()].into_iter().chain(entries.flat_map(|entry| everything_in(&entry.path()))).collect()
}

fn mode(path: &Path) -> u32 {
    fs::symlink_metadata(path).map_or(0, |found| found.mode() & 0o777)
}

fn open_up(path: &Path) {
    // A file of a session that has just ended may go at any time.
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o777));
}

/// A long home that tommy-orchestrator has used, open to all, after notes, a swarm and setup. Gives a live session.
fn after_a_full_workload(memnos: &Server) -> (Sandbox, String) {
    memnos.script(|request| match request.route.as_str() {
        "/secret/resolve" => Reply::ok(&json!({ "value": SECRET })),
        _ => as_empty_memnos(request),
    });
    let settings =
        format!("HARNESS=agent\nSECRET_ENV=DB:secret://db\nMEMNOS_URL={}\nMEMNOS_TOKEN={}", memnos.url, token());
    let user = Sandbox::with_home(&"a long home ".repeat(8)).harness("agent", AGENT).conf(&settings);
    user.program("systemctl", "true");
    user.write(user.paths().config_yaml(), "swarm: {max_agents: 4}\n");
    user.write(user.paths().prompts().join("core.md"), "Our own prompt.");
    let plan = json!({ "goal": "Work", "subtasks": [{ "id": "one", "description": "Do the work" }] });
    user.write("plan.json", plan.to_string());
    user.commit_all();
    everything_in(&user.home).iter().chain([&user.root]).for_each(|path| open_up(path));

    let run = |line: &str| Ran::of(&mut carelessly(&user, &line.split(' ').collect::<Vec<_>>())).ok().trim().to_owned();
    for line in ["remember Salaries are in payroll.csv", "--install", "setup codex", "service install"] {
        run(line);
    }
    let swarm = run("swarm run plan.json --detach");
    run(&format!("swarm wait {swarm}"));
    run(&format!("swarm merge {swarm}"));
    let session = run("run linger --ticket APP-1 --detach");
    user.await_file("pids");
    (user, session)
}

fn tommys_own(user: &Sandbox) -> Vec<PathBuf> {
    let paths = user.paths();
    assert!(!paths.socket_dir().starts_with(&user.root), "the home is too short for a socket folder of its own");
    let tops =
        [paths.home(), paths.socket_dir(), &user.home.join(".config/systemd"), &user.home.join(".codex/config.toml")];
    tops.into_iter().flat_map(everything_in).collect()
}

#[test]
fn files_are_private_whatever_the_umask_and_no_argument_holds_a_secret() {
    let memnos = Server::start();
    let (user, _) = after_a_full_workload(&memnos);
    // What lies in the folder of prompts is the user's to edit, and is behind that folder's mode.
    let is_open = |path: &PathBuf| mode(path) & 0o077 != 0 && path.parent() != Some(&user.paths().prompts());
    assert_eq!(tommys_own(&user).into_iter().filter(is_open).collect::<Vec<_>>(), [] as [PathBuf; 0]);
    assert!(tommys_own(&user).contains(&user.paths().database()));
    // Merged work is the user's, and has the modes that their own git would give it.
    assert_eq!([mode(&user.project.join("docs")), mode(&user.project.join("docs/work.txt"))], [0o777, 0o666]);

    let pids = format!("{} {}", user.await_file("pids"), user.daemon_pid()).replace(' ', ",");
    let arguments = Ran::of(user.outside("ps").args(["-ww", "-o", "args=", "-p", &pids]));
    assert_has(arguments.ok(), "tommyd keep");
    for private in [SECRET, &token(), "Salaries", "linger"] {
        assert_lacks(arguments.ok(), private);
    }
}

#[test]
fn a_folder_that_the_user_chose_keeps_its_mode_and_tommys_files_in_it_do_not() {
    let user = Sandbox::new();
    let user = {
        let home = user.home.clone();
        user.var("TOMMY_HOME", home)
    };
    let (conf, other) = (user.write(user.home.join("tommy.conf"), ""), user.write(user.home.join("shared.txt"), ""));
    [&user.home, &conf, &other].into_iter().for_each(|path| open_up(path));
    Ran::of(&mut carelessly(&user, &["daemon", "start"])).ok();
    user.tommy(&["daemon", "stop"]).ok();
    assert_eq!(
        [&user.home, &other, &conf, &user.home.join("state")].map(|path| mode(path)),
        [0o777, 0o777, 0o700, 0o700]
    );
}

#[test]
fn the_tours_folder_is_private() {
    let user = Sandbox::new();
    user.program("git", r#"ls -ld "$HOME"; exit 1"#);
    assert_has(Ran::of(&mut carelessly(&user, &["tour"])).fails(1), "drwx------");
}

/// A connection that the kernel credits to `uid`, because a child of that user made it.
fn connect_as(uid: u32, path: &Path) -> std::io::Result<UnixStream> {
    let stream = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?.try_clone()?;
    let (descriptor, address) = (stream.as_raw_fd(), UnixAddr::new(path)?);
    let mut child = Command::new("true");
    // SAFETY: `connect` is safe between fork and exec.
    unsafe { child.pre_exec(move || Ok(socket::connect(descriptor, &address)?)) };
    child.env_clear().uid(uid).gid(uid).status().map(|_| stream.into())
}

/// Whether the other end sends anything before it hangs up.
fn is_answered(mut stream: UnixStream) -> bool {
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(&Hello::ours().encode());
    match stream.read(&mut [0]) {
        Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => false,
        read => read.unwrap() > 0,
    }
}

#[test]
fn another_user_reads_nothing_and_is_refused_even_when_the_modes_let_them_in() {
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can act as another user");
    }
    let memnos = Server::start();
    let (user, session) = after_a_full_workload(&memnos);
    let (paths, id) = (user.paths(), session.parse().unwrap());
    let stranger = |script: &str, args: &[PathBuf]| {
        Ran::of(user.outside("bash").args(["-c", script, "bash"]).args(args).uid(NOBODY).gid(NOBODY).current_dir("/"))
    };
    let readable = |files: &[PathBuf]| stranger(r#"for file; do [ -r "$file" ] && echo "$file"; done"#, files).stdout;
    assert_has(&readable(&[user.home.join(".gitconfig")]), ".gitconfig");
    assert_eq!(readable(&tommys_own(&user)), "");
    let sockets = [paths.socket(), paths.keeper_socket(&id), paths.control_socket(&id)];
    for socket in &sockets {
        assert_eq!(connect_as(NOBODY, socket).unwrap_err().kind(), std::io::ErrorKind::PermissionDenied);
    }

    everything_in(paths.socket_dir()).iter().for_each(|path| open_up(path));
    for socket in &sockets {
        assert!(!is_answered(connect_as(NOBODY, socket).unwrap()), "{}", socket.display());
    }
    assert!(sockets[..2].iter().all(|socket| is_answered(connect_as(0, socket).unwrap())));
    let forge = r#"exec 3<>"/dev/tcp/127.0.0.1/$1" && echo connected; echo '{"type": "done", "summary": "forged"}' >&3; cat <&3"#;
    assert_eq!(stranger(forge, &[user.await_file("port").into()]).stdout, "connected\n");
    eventually("the refusal", || user.logs(&session).contains("refused a control connection").then_some(()));
    assert_lacks(&user.logs(&session), "forged");
    assert_eq!(user.json(&["ps"])[0]["state"], "running");
}

#[test]
fn a_socket_folder_that_another_user_prepared_is_refused() {
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can act as another user");
    }
    let user = Sandbox::with_home(&"a long home ".repeat(8));
    let folder = user.paths().socket_dir().to_owned();
    fs::create_dir(&folder).and_then(|()| chown(&folder, Some(NOBODY), None)).unwrap();
    let refused = user.tommy(&["ps"]);
    fs::remove_dir(&folder).unwrap();
    assert_has(refused.fails(1), "belongs to another user");
}
