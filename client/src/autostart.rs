//! Starting the daemon on demand.

use std::process::{Command, Stdio};

use tommy_proto::{Code, Env, Error, IoContext, Paths, Result, ops::daemon::Startup, sibling_binary};

/// The daemon outlives its first caller and serves all others, so it gets only what describes the machine.
const INHERITED: [&str; 6] = ["TOMMY_LOG", "PATH", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const PROXIES: [&str; 8] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"];

pub(crate) fn start(paths: &Paths, env: &Env) -> Result<Startup> {
    let program = sibling_binary("tommyd")?;
    let inherited = INHERITED.iter().chain(&PROXIES).filter_map(|name| Some((name, env.get_os(name)?)));
    let mut daemon = Command::new(&program);
    daemon.arg("--detach").env_clear().envs(inherited).stdin(Stdio::null());
    daemon.env("HOME", paths.user_home()).env("TOMMY_HOME", paths.home());
    let report = daemon.output().doing("start", &program);
    let report = report.map_err(|error| error.next("install tommyd in the same folder as tommy"))?;
    serde_json::from_slice(&report.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&report.stderr);
        Error::new(Code::Unavailable, format!("tommyd ended before it was ready. {}", complaint.trim()))
            .next(format!("run it in the foreground to see why: {}", program.display()))
    })
}
