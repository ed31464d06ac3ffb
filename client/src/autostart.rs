//! Starting `tommyd`: as the daemon, on demand, or as a keeper.

use std::{
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::Path,
    process::{Command, Stdio},
};

use tommy_proto::{
    Code, Env, Error, IoContext, Paths, Result, SessionId, ops::daemon::Startup, peer, sibling_binary, socket,
};

/// The daemon outlives its first caller and serves all others, so it gets only what describes the machine.
const INHERITED: [&str; 6] = ["TOMMY_LOG", "PATH", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const PROXIES: [&str; 8] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"];

pub(crate) fn start(paths: &Paths, env: &Env) -> Result<Startup> {
    let program = sibling_binary("tommyd")?;
    let report = tommyd(&program, paths, env).arg("--detach").stdin(Stdio::null()).output().doing("start", &program);
    let report = report.map_err(|error| error.next("install tommyd in the same folder as tommy"))?;
    serde_json::from_slice(&report.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&report.stderr);
        Error::new(Code::Unavailable, format!("tommyd ended before it was ready. {}", complaint.trim()))
            .next(format!("run it in the foreground to see why: {}", program.display()))
    })
}

/// A process on macOS has the privacy grants of the app that it descends from, such as the right to read Documents. So
/// there the client starts the keeper, and the harness gets the terminal's grants and not the daemon's.
pub(crate) fn starts_keepers(env: &Env) -> bool {
    env.get_os("TOMMY_KEEPER_PARENT").map_or(cfg!(target_os = "macos"), |parent| parent == "client")
}

/// Answers the daemon's `StartKeeper`.
pub(crate) fn start_keeper(paths: &Paths, env: &Env, id: &SessionId) -> Result<()> {
    let address = paths.keeper_socket(id);
    let daemon = OwnedFd::from(socket::connect(&address).doing("connect to", &address)?);
    peer::same_user(&daemon)?;
    let program = sibling_binary("tommyd")?;
    let mut keeper = tommyd(&program, paths, env);
    keeper.arg0("tommyd").args(["keep", id.as_str()]).stdin(daemon.try_clone()?).stdout(daemon).stderr(Stdio::null());
    keeper.status().map(drop).doing("start a keeper with", &program)
}

fn tommyd(program: &Path, paths: &Paths, env: &Env) -> Command {
    let inherited = INHERITED.iter().chain(&PROXIES).filter_map(|name| Some((name, env.get_os(name)?)));
    let mut command = Command::new(program);
    command.env_clear().envs(inherited).env("HOME", paths.user_home()).env("TOMMY_HOME", paths.home());
    command
}
