//! Finding and ending the processes of a session.

use std::time::{Duration, Instant};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};

use super::os;

/// Other processes' children cannot be waited for, so their end has to be polled.
const POLL: Duration = Duration::from_millis(15);
/// A process stuck in the kernel outlives even SIGKILL, and must not hold up its session for ever.
const GIVE_UP: Duration = Duration::from_secs(10);

/// A pid with its start time, so that a reused pid is never signalled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    started: u64,
}

/// A process that has not exited.
pub(super) struct Entry {
    pub pid: i32,
    pub started: u64,
    pub parent: i32,
    pub session: i32,
}

impl Entry {
    fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid, started: self.started }
    }
}

impl ProcessId {
    pub fn of(pid: i32) -> Option<Self> {
        os::entry(pid).map(|entry| entry.id())
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    pub fn signal(self, signal: Signal) {
        if self.is_alive() {
            let _ = kill(Pid::from_raw(self.pid), signal);
        }
    }
}

/// `pid`, its parent, and so on.
pub fn ancestors(pid: i32) -> Vec<ProcessId> {
    let line = std::iter::successors(os::entry(pid), |entry| os::entry(entry.parent));
    line.take(1024).map(|entry| entry.id()).collect()
}

/// Everything below `root`, except daemons and keepers and what lies below them.
pub fn descendants(root: i32) -> Vec<ProcessId> {
    let table = os::entries();
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in table.iter().filter(|entry| entry.parent == parent && !os::is_tommyd(entry.pid)) {
            found.push(child.id());
            parents.push(child.pid);
        }
    }
    found
}

/// The processes of the terminal session that `leader` led. Its id is not reused while any of them lives.
pub fn session_members(leader: ProcessId) -> Vec<ProcessId> {
    if ProcessId::of(leader.pid).is_some_and(|present| present != leader) {
        return Vec::new();
    }
    let members = os::entries().into_iter().filter(|entry| entry.session == leader.pid && entry.pid != leader.pid);
    members.filter(|entry| entry.started >= leader.started).map(|entry| entry.id()).collect()
}

/// Asks what `find` finds to end, and kills what is left after `grace`. It looks again, since a process may fork.
pub async fn end_all(grace: Duration, find: impl Fn() -> Vec<ProcessId>) {
    let began = Instant::now();
    let mut known: Vec<ProcessId> = Vec::new();
    loop {
        // A process stays known even if its parent's death hides it from `find`.
        known.retain(|process| process.is_alive());
        for process in find() {
            if !known.contains(&process) {
                process.signal(Signal::SIGTERM);
                process.signal(Signal::SIGCONT);
                known.push(process);
            }
        }
        if known.is_empty() || began.elapsed() > grace + GIVE_UP {
            return;
        }
        if began.elapsed() >= grace {
            known.iter().for_each(|process| process.signal(Signal::SIGKILL));
        }
        tokio::time::sleep(POLL.max(began.elapsed() / 8)).await;
    }
}
