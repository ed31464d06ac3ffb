//! Everything that differs between Linux and macOS, and the process plumbing that needs `unsafe`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;
mod tree;

use std::{
    fs::{self, File},
    io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use daemonize::Daemonize;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(not(target_os = "linux"))]
use macos as os;
use nix::{
    libc,
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{SigHandler, SigSet, Signal, signal},
        stat::{Mode, umask},
    },
    unistd,
};
pub use os::{RemovalWatch, adopt_orphans, own_program, session_of_keeper, tcp_peer_among};
pub(crate) use os::{desktop_notification, is_on_network};
use tokio::{io::unix::AsyncFd, process::Command};
use tommy_proto::{Env, Process};
pub use tree::{ProcessId, ancestors, descendants, end_all, started_by_keeper};
pub(crate) use tree::{is_in_background, mark_as_ours};

/// Leaves the caller's session, folder and descriptors behind, and returns what was standard output.
///
/// The calling process exits; this returns in its grandchild. No other thread may be running.
pub fn detach() -> io::Result<File> {
    close_inherited_descriptors();
    // A keeper is sent its work on standard input, which `Daemonize` always replaces.
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let report = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Daemonize::new().umask(0o077).start().map_err(io::Error::other)?;
    unistd::dup2_stdin(&input)?;
    // A keeper has to lead its session to own a terminal, and the second fork has left this process a follower.
    unistd::setsid()?;
    os::name_process();
    reset_signals();
    // SAFETY: ignoring a signal installs no handler.
    unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) }?;
    Ok(report)
}

/// An inherited pipe or lock would stay open for as long as the daemon runs.
fn close_inherited_descriptors() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process has opened a file yet, so no value owns these.
        unsafe { libc::close(descriptor) };
    }
}

/// Ignored and blocked signals survive `exec`, so `nohup tommy` would otherwise affect every later harness.
/// Safe between fork and exec.
pub fn reset_signals() {
    for each in Signal::iterator().filter(|each| ![Signal::SIGKILL, Signal::SIGSTOP].contains(each)) {
        // SAFETY: the default action installs no handler.
        let _ = unsafe { signal(each, SigHandler::SigDfl) };
    }
    let _ = SigSet::empty().thread_set_mask();
}

/// Gives the command the umask and the limits of `user`, in place of the daemon's own.
pub(crate) fn with_limits_of(command: &mut Command, user: Process) -> &mut Command {
    // SAFETY: `adopt_limits` only makes system calls that are allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            user.adopt_limits();
            Ok(())
        })
    }
}

/// Makes new files private, and allows a descriptor or two for each of hundreds of sessions.
pub fn prepare_daemon() {
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // macOS refuses more than 10,240, whatever the hard limit says.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(10_240)), hard);
    }
}

/// The descriptor that a service manager passes. Call this once, before opening anything.
pub fn first_passed_descriptor() -> Option<OwnedFd> {
    const FIRST: i32 = 3;
    // SAFETY: setting the flag succeeds only if the descriptor is open, and no value in this process owns it yet.
    unsafe {
        (libc::fcntl(FIRST, libc::F_SETFD, libc::FD_CLOEXEC) == 0).then(|| std::os::fd::FromRawFd::from_raw_fd(FIRST))
    }
}

/// Lets the runtime wait on a non-blocking descriptor.
pub fn watch_descriptor(descriptor: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register(descriptor) }?)
}

/// A keeper leads a terminal's session, and must outlast whatever that terminal sends.
pub fn ignore_terminal_signals() {
    for each in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU] {
        // SAFETY: ignoring a signal installs no handler.
        let _ = unsafe { signal(each, SigHandler::SigIgn) };
    }
}

/// Looks on the caller's `PATH`, less its relative entries: those would let a repository supply the program.
pub(crate) fn find_program(name: &str, env: &Env, dir: Option<&Path>) -> Option<PathBuf> {
    let name = match (name.strip_prefix("~/"), env.get_os("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => PathBuf::from(name),
    };
    let folders = std::env::split_paths(env.get_os("PATH").unwrap_or("/usr/bin:/bin".as_ref()));
    let path = std::env::join_paths(folders.filter(|folder| folder.is_absolute())).ok()?;
    which::which_in(name, Some(path), dir.unwrap_or(Path::new("/"))).ok()
}
