//! Starting and reaping processes. The keeper adopts orphans, so one place has to wait for every child.

pub(super) mod lines;
pub(super) mod stream;

use std::{
    cell::RefCell, collections::HashMap, ffi::OsStr, io, os::unix::process::CommandExt, process::Command,
    time::Duration,
};

use nix::{
    libc,
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tommy_proto::Process;

use super::state::wake;
use crate::base::platform::{self, ProcessId};

/// Time to save a transcript after SIGTERM. Codex, the slowest, takes two seconds.
const TERMINATION_GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Children {
    /// The caller's environment, umask and limits, which every child gets.
    caller: Process,
    statuses: RefCell<HashMap<Pid, Status>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Status {
    Running,
    Suspended,
    Exited(Exit),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Exit {
    /// 128 + N after signal N.
    pub code: i32,
    pub signal: Option<i32>,
}

/// A process that leads its own group.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Child(pub Pid);

impl Child {
    pub(crate) fn signal_group(self, signal: Signal) {
        let _ = killpg(self.0, signal);
    }
}

impl Children {
    pub(crate) fn new(caller: Process) -> Self {
        Self { caller, statuses: RefCell::default() }
    }

    /// A command with the caller's environment, in a process group of its own.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.caller.env.iter()).process_group(0);
        command
    }

    pub(crate) fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let inherited = Process { env: Default::default(), ..self.caller.clone() };
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                inherited.adopt_limits();
                platform::reset_signals();
                Ok(())
            })
        };
        platform::mark_as_ours(&mut command);
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        self.statuses.borrow_mut().insert(pid, Status::Running);
        Ok(Child(pid))
    }

    pub(crate) fn exit(&self, child: Child) -> Option<Exit> {
        match self.statuses.borrow().get(&child.0) {
            Some(Status::Exited(exit)) => Some(*exit),
            _ => None,
        }
    }

    pub(crate) fn is_suspended(&self, child: Child) -> bool {
        self.statuses.borrow().get(&child.0) == Some(&Status::Suspended)
    }

    pub(crate) fn resume(&self, child: Child) {
        if self.is_suspended(child) {
            self.statuses.borrow_mut().insert(child.0, Status::Running);
            child.signal_group(Signal::SIGCONT);
        }
    }

    pub(crate) fn forget(&self, child: Child) {
        self.statuses.borrow_mut().remove(&child.0);
    }

    pub(crate) async fn reap_on(&self, mut child_signals: tokio::signal::unix::Signal) {
        while child_signals.recv().await.is_some() {
            self.reap();
            wake();
        }
    }

    /// Notes every child that has exited, stopped or continued.
    pub(crate) fn reap(&self) {
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call. nix's wrapper would drop a death by a real-time signal.
            let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED) };
            if pid <= 0 {
                return;
            }
            let latest = if libc::WIFEXITED(status) {
                Status::Exited(Exit { code: libc::WEXITSTATUS(status), signal: None })
            } else if libc::WIFSIGNALED(status) {
                Status::Exited(Exit { code: 128 + libc::WTERMSIG(status), signal: Some(libc::WTERMSIG(status)) })
            } else if libc::WIFSTOPPED(status) {
                Status::Suspended
            } else {
                Status::Running
            };
            self.statuses.borrow_mut().entry(Pid::from_raw(pid)).and_modify(|known| *known = latest);
        }
    }
}

/// Ends everything that the keeper has started or adopted.
pub(crate) async fn end_all() {
    let Some(keeper) = ProcessId::of(std::process::id() as i32) else { return };
    platform::end_all(TERMINATION_GRACE, || platform::started_by_keeper(keeper)).await;
}
