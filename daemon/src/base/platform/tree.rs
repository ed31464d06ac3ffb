//! Finding and ending the processes of a session.

use std::{
    process::Command,
    time::{Duration, Instant},
};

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
/// Names the keeper in the environment of all that it starts.
const KEEPER_VARIABLE: &str = "TOMMY_KEEPER";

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
    pub is_in_background: bool,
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

    /// In the system's own unit: clock ticks since boot on Linux.
    pub(crate) fn start_time(self) -> u64 {
        self.started
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    fn as_mark(self) -> String {
        format!("{}.{}", self.pid, self.started)
    }

    pub fn signal(self, signal: Signal) {
        if self.is_alive() {
            let _ = kill(Pid::from_raw(self.pid), signal);
        }
    }
}

/// Whether the process has a terminal, and another job is in its foreground.
pub(crate) fn is_in_background(pid: i32) -> bool {
    os::entry(pid).is_some_and(|entry| entry.is_in_background)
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

/// Lets `started_by_keeper` find what the command starts, even an orphan that has left the keeper's session.
pub(crate) fn mark_as_ours(command: &mut Command) {
    if let Some(keeper) = ProcessId::of(std::process::id() as i32) {
        command.env(KEEPER_VARIABLE, keeper.as_mark());
    }
}

/// Everything that a keeper started, even if the keeper is dead: its session's id is not reused while a member lives.
pub fn started_by_keeper(keeper: ProcessId) -> Vec<ProcessId> {
    // Kernel threads, and processes from outside a container, have 0 as their parent and session.
    if keeper.pid <= 1 || ProcessId::of(keeper.pid).is_some_and(|present| present != keeper) {
        return Vec::new();
    }
    let mark = format!("{KEEPER_VARIABLE}={}", keeper.as_mark());
    let is_marked = |pid| os::environment(pid).split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes());
    // A live keeper on Linux has adopted every orphan, so no environment needs reading.
    let has_adopted_all = cfg!(target_os = "linux") && keeper.is_alive();
    let is_orphan = |entry: &Entry| {
        let is_younger = entry.pid != keeper.pid && entry.started >= keeper.started;
        is_younger && (entry.session == keeper.pid || (!has_adopted_all && is_marked(entry.pid)))
    };
    below(&os::entries(), |entry| entry.parent == keeper.pid || is_orphan(entry))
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
