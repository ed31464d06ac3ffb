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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    let chain = std::iter::successors(os::entry(pid), |entry| os::entry(entry.parent));
    chain.take(1024).map(|entry| entry.id()).collect()
}

/// Everything below `root`, except daemons and keepers and what lies below them.
pub fn descendants(root: i32) -> Vec<ProcessId> {
    below(&os::entries(), |entry| entry.parent == root)
}

/// Everything that a keeper started, even if the keeper is dead: its session's id is not reused while a member lives.
pub fn started_by_keeper(keeper: ProcessId) -> Vec<ProcessId> {
    // Kernel threads, and processes from outside a container, have 0 as their parent and session.
    if keeper.pid <= 1 || ProcessId::of(keeper.pid).is_some_and(|present| present != keeper) {
        return Vec::new();
    }
    let is_member = |entry: &Entry| entry.session == keeper.pid && entry.pid != keeper.pid;
    below(&os::entries(), |entry| entry.parent == keeper.pid || (is_member(entry) && entry.started >= keeper.started))
}

fn below(table: &[Entry], is_top: impl Fn(&Entry) -> bool) -> Vec<ProcessId> {
    let mut unvisited: Vec<&Entry> = table.iter().filter(|entry| is_top(entry)).collect();
    let mut found = Vec::new();
    while let Some(entry) = unvisited.pop() {
        if !found.contains(&entry.id()) && !os::is_tommyd(entry.pid) {
            found.push(entry.id());
            unvisited.extend(table.iter().filter(|child| child.parent == entry.pid));
        }
    }
    found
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
