//! Starting the daemon on demand.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tommy_proto::{Code, Error, IoContext, Result, ops::daemon::Startup, sibling_binary};

use crate::connection::{Client, Connection};

/// How long another daemon may hold the lock without listening, as it does while it starts or stops.
const PATIENCE: Duration = Duration::from_secs(8);
/// The daemon outlives its first caller and serves all others, so it gets only what describes the machine.
const INHERITED: [&str; 14] = [
    "TOMMY_LOG",
    "PATH",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

pub(crate) fn connect_or_start(client: &Client) -> Result<Connection> {
    let began = Instant::now();
    loop {
        if let Some(connection) = client.connect_if_running()? {
            return Ok(connection);
        }
        if began.elapsed() > PATIENCE {
            let lock = client.paths.lock();
            return Err(Error::new(Code::Unavailable, "a daemon is running but is not listening")
                .next(format!("end the tommyd that holds {}; sessions are not affected", lock.display())));
        }
        match start(client)? {
            Startup::Ready => {}
            Startup::Taken => thread::sleep(Duration::from_millis(5).max(began.elapsed() / 4)),
            Startup::Failed(error) => return Err(error),
        }
    }
}

fn start(client: &Client) -> Result<Startup> {
    let program = sibling_binary("tommyd")?;
    let inherited = INHERITED.iter().filter_map(|name| Some((name, client.caller.process.env.get_os(name)?)));
    let mut daemon = Command::new(&program);
    daemon.arg("--detach").env_clear().envs(inherited).stdin(Stdio::null());
    daemon.env("HOME", client.paths.user_home()).env("TOMMY_HOME", client.paths.home());
    let report = daemon.output().doing("start", &program);
    let report = report.map_err(|error| error.next("install tommyd in the same folder as tommy"))?;
    serde_json::from_slice(&report.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&report.stderr);
        Error::new(Code::Unavailable, format!("tommyd ended before it was ready. {}", complaint.trim()))
            .next(format!("run it in the foreground to see why: {}", program.display()))
    })
}
