//! Running under a service manager: its socket, its readiness protocol, and leaving the daemon's start to it.

use std::{
    env,
    os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tommy_proto::{
    Paths, Result,
    manager::{self, Manager},
};

use super::instance::Instance;
use crate::base::platform;

/// Longer than a daemon takes to finish its calls and stop.
const HANDOVER: Duration = Duration::from_secs(6);
/// The time between two polls. There is no event for a new listener or a freed lock.
const PAUSE: Duration = Duration::from_millis(20);

/// Whether a manager is in charge of this home, and now has the daemon listening.
/// Where the manager cannot be reached, as in some remote logins, the caller starts the daemon itself.
pub(super) fn start_through_manager(paths: &Paths) -> bool {
    let is_started = Manager::in_charge(paths).is_some_and(|manager| manager.start_daemon().is_ok());
    is_started && wait_for(|| UnixStream::connect(paths.socket()).ok()).is_some()
}

/// Takes the lock from a daemon that was started without the manager. That ends no session.
pub(super) fn take_over(paths: &Paths) -> Result<Option<Instance>> {
    if let Some(pid) = manager::daemon_pid(paths) {
        let _ = kill(Pid::from_raw(pid), Signal::SIGTERM);
    }
    wait_for(|| Instance::claim(paths).transpose()).transpose()
}

/// The listening socket that systemd has passed, if any. Call this once.
pub(super) fn activation_socket() -> Option<UnixListener> {
    let is_ours = env::var("LISTEN_PID").ok()? == std::process::id().to_string();
    if !is_ours || env::var("LISTEN_FDS").ok()? != "1" {
        return None;
    }
    platform::first_passed_descriptor().map(UnixListener::from)
}

pub(super) fn notify_ready() {
    let Ok(name) = env::var("NOTIFY_SOCKET") else { return };
    let address = match name.strip_prefix('@') {
        #[cfg(target_os = "linux")]
        Some(name) => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&name),
    };
    if let Err(error) = address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address)) {
        tracing::warn!("cannot tell the service manager that the daemon is ready: {error}");
    }
}

fn wait_for<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match probe() {
            None if began.elapsed() < HANDOVER => thread::sleep(PAUSE),
            found => return found,
        }
    }
}
