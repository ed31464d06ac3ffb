//! Starting and reaping processes. The keeper adopts orphans, so one place has to wait for every child.

use std::{
    cell::RefCell, collections::HashMap, ffi::OsStr, io, os::unix::process::CommandExt, process::Command, rc::Rc,
};

use nix::{
    libc,
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use super::Keeper;
use crate::base::platform;

#[derive(Default)]
pub(super) struct Children(RefCell<HashMap<Pid, Fate>>);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Running,
    Suspended,
    Exited(Exit),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Exit {
    /// 128 + N after signal N.
    pub code: i32,
    pub signal: Option<i32>,
}

/// A process that leads its own group.
#[derive(Debug, Clone, Copy)]
pub(super) struct Child(pub Pid);

impl Child {
    pub(super) fn signal_group(self, signal: Signal) {
        let _ = killpg(self.0, signal);
    }
}

impl Keeper {
    /// A command with the caller's environment, umask and limits, in a process group of its own.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.caller.process.env.iter()).process_group(0);
        command
    }

    pub(super) fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let inherited = tommy_proto::Process { env: Default::default(), ..self.caller.process.clone() };
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                inherited.adopt_limits();
                platform::reset_signals();
                Ok(())
            })
        };
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        self.children.0.borrow_mut().insert(pid, Fate::Running);
        Ok(Child(pid))
    }
}

impl Children {
    pub(super) fn exit(&self, child: Child) -> Option<Exit> {
        match self.0.borrow().get(&child.0) {
            Some(Fate::Exited(exit)) => Some(*exit),
            _ => None,
        }
    }

    pub(super) fn is_suspended(&self, child: Child) -> bool {
        self.0.borrow().get(&child.0) == Some(&Fate::Suspended)
    }

    pub(super) fn resume(&self, child: Child) {
        if self.is_suspended(child) {
            self.0.borrow_mut().insert(child.0, Fate::Running);
            child.signal_group(Signal::SIGCONT);
        }
    }

    pub(super) fn forget(&self, child: Child) {
        self.0.borrow_mut().remove(&child.0);
    }

    pub(super) fn collect(&self) {
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call. nix's wrapper would drop a death by a real-time signal.
            let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED) };
            if pid <= 0 {
                return;
            }
            let fate = if libc::WIFEXITED(status) {
                Fate::Exited(Exit { code: libc::WEXITSTATUS(status), signal: None })
            } else if libc::WIFSIGNALED(status) {
                Fate::Exited(Exit { code: 128 + libc::WTERMSIG(status), signal: Some(libc::WTERMSIG(status)) })
            } else if libc::WIFSTOPPED(status) {
                Fate::Suspended
            } else {
                Fate::Running
            };
            self.0.borrow_mut().entry(Pid::from_raw(pid)).and_modify(|known| *known = fate);
        }
    }
}

pub(super) async fn reap(keeper: Rc<Keeper>, mut child_signals: tokio::signal::unix::Signal) {
    while child_signals.recv().await.is_some() {
        keeper.children.collect();
        keeper.wake();
    }
}
