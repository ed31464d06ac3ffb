use std::{
    os::unix::net::UnixStream,
    process::ExitCode,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use tommy_proto::{
    Code, Error, Result,
    manager::{self, Manager},
    ops::daemon::{DaemonInfo, Status, Stop},
    peer, text,
};

use crate::cli::{Cli, showing_warnings};

/// Longer than the daemon's own limit for finishing calls in progress.
const EXIT_DEADLINE: Duration = Duration::from_secs(6);

/// Start, stop or inspect the daemon. Sessions keep running whatever it does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy daemon restart")]
pub(super) struct Args {
    action: Action,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    Start,
    Stop,
    Restart,
    /// Exits 1 if it is not running
    Status,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let nobody = json!({ "pid": null, "version": null, "protocol": null });
    match args.action {
        Action::Start => cli.print(&cli.call(&Status {})?, describe),
        Action::Restart => stop(cli).and_then(|_| cli.print(&cli.call(&Status {})?, describe)),
        Action::Stop => match stop(cli)? {
            Some(stopped) => cli.print(&stopped, |_| "tommyd has stopped".into()),
            None => cli.print(&nobody, |_| "tommyd is not running".into()),
        },
        Action::Status => match cli.client.connect_if_running()? {
            Some(mut connection) => cli.print(&connection.call(&cli.client.caller, &Status {})?, describe),
            None => cli.print(&nobody, |_| "tommyd is not running".into()).map(|_| ExitCode::FAILURE),
        },
    }
}

fn describe(DaemonInfo { pid, version, protocol, started_at }: &DaemonInfo) -> String {
    format!("tommyd {version} is running: pid {pid}, protocol {protocol}, up {}", text::age(*started_at))
}

pub(super) fn stop(cli: &Cli) -> Result<Option<serde_json::Value>> {
    let mut connection = match cli.client.connect_if_running() {
        Ok(Some(connection)) => connection,
        Ok(None) => return Ok(None),
        Err(error) if matches!(error.code, Code::Protocol | Code::Unavailable) => return end_by_signal(cli).map(Some),
        Err(error) => return Err(error),
    };
    let info = connection.call_with(&cli.client.caller, &Stop {}, &mut showing_warnings(|_| Ok(())))?;
    let pid = info.pid as i32;
    if !wait_for_exit(cli, pid) {
        kill(Pid::from_raw(pid), Signal::SIGKILL)?;
    }
    Ok(Some(serde_json::to_value(info)?))
}

/// For a daemon that is hung or speaks another protocol.
fn end_by_signal(cli: &Cli) -> Result<serde_json::Value> {
    let paths = &cli.client.paths;
    let pid = match manager::daemon_pid(paths) {
        Some(pid) => pid,
        // The socket's owner is then the manager itself, which must never be signalled.
        None if Manager::in_charge(paths).is_some() => {
            return Err(Error::new(Code::Unavailable, "something holds tommyd's socket, but no daemon is running")
                .next("`tommy service status` shows whether the service has failed"));
        }
        None => peer::same_user(&UnixStream::connect(paths.socket())?)?,
    };
    for signals in [&[Signal::SIGTERM, Signal::SIGCONT][..], &[Signal::SIGKILL]] {
        for &signal in signals {
            let _ = kill(Pid::from_raw(pid), signal);
        }
        if wait_for_exit(cli, pid) {
            return Ok(json!({ "pid": pid, "version": null, "protocol": null }));
        }
    }
    Err(Error::new(Code::Unavailable, format!("tommyd (pid {pid}) does not end")))
}

/// Polls, since the daemon is not our child. Where nobody reaps orphans its pid stays, so the lock is looked at too.
fn wait_for_exit(cli: &Cli, pid: i32) -> bool {
    let is_unlocked = || std::fs::File::open(cli.client.paths.lock()).is_ok_and(|lock| lock.try_lock_shared().is_ok());
    let has_successor = || manager::daemon_pid(&cli.client.paths).is_some_and(|holder| holder != pid);
    let began = Instant::now();
    while began.elapsed() < EXIT_DEADLINE {
        if kill(Pid::from_raw(pid), None).is_err() || is_unlocked() || has_successor() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}
