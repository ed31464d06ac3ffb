//! The processes that a test has started, directly or not. They are known by the temporary home that it gave them.

use std::{
    fs,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    ptr::null,
};

use nix::{libc, sys::signal::Signal};

#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    pub args: Vec<String>,
    /// Signals go through this, so that they never reach a later owner of the pid.
    handle: OwnedFd,
}

impl Process {
    pub fn all_with_home(home: &Path) -> Vec<Self> {
        let pids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter_map(|pid| Self::with_home(pid, home)).collect()
    }

    /// `None` if it has ended, or is not the test's.
    pub fn with_home(pid: i32, home: &Path) -> Option<Self> {
        let (process, environment) = (Self::open(pid)?, fs::read(format!("/proc/{pid}/environ")).ok()?);
        let is_home = |variable: &[u8]| variable.strip_prefix(b"HOME=") == Some(home.as_os_str().as_bytes());
        environment.split(|&byte| byte == 0).any(is_home).then_some(process)
    }

    /// For a program that writes its title over its environment.
    pub fn working_in(pid: i32, home: &Path) -> Option<Self> {
        Self::open(pid).filter(|_| fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|dir| dir == home))
    }

    fn open(pid: i32) -> Option<Self> {
        // SAFETY: the call takes two numbers, and gives a new descriptor or -1.
        let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        // SAFETY: nothing else owns the descriptor.
        let handle = (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor as i32) })?;
        let args = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        Some(Self { pid, args: args.split_terminator('\0').map(str::to_owned).collect(), handle })
    }

    pub fn is_keeper(&self) -> bool {
        self.args.len() == 3 && self.args[..2] == ["tommyd", "keep"]
    }

    pub fn is_client(&self) -> bool {
        self.args.first().is_some_and(|program| program == env!("CARGO_BIN_EXE_tommy"))
    }

    /// Whether it was still there.
    pub fn signal(&self, signal: Signal) -> bool {
        let (handle, no_details) = (self.handle.as_raw_fd(), null::<libc::siginfo_t>());
        // SAFETY: the descriptor is open, and the pointer may be null.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, handle, signal as i32, no_details, 0) == 0 }
    }
}
