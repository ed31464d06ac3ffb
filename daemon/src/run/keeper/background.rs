//! The wait for commands that an agent leaves running when its turn ends. A test suite ends, but a server never does.

use std::time::Duration;

use tokio::time::Instant;
use tommy_proto::ops::session::Steering;

use super::{Interruption, Keeper};
use crate::base::agent::{Failure, FailureKind};

/// A reminder costs a request to the model, so a command that is only a little slow gets none.
const REMINDER_DELAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Awaited {
    commands: Vec<String>,
    /// `None` unless the run is waiting.
    pub since: Option<Instant>,
    /// The commands of which the agent has been reminded.
    reminded: Vec<String>,
}

impl Awaited {
    /// `limit` is in seconds.
    pub(super) fn reminder_due(&self, limit: Option<u64>) -> Option<Instant> {
        if self.commands.iter().all(|command| self.reminded.contains(command)) {
            return None;
        }
        let half_the_limit = limit.map_or(Duration::MAX, |limit| Duration::from_secs(limit) / 2);
        Some(self.since? + REMINDER_DELAY.min(half_the_limit))
    }

    fn list(&self) -> String {
        self.commands.iter().map(|command| format!("`{command}`")).collect::<Vec<_>>().join(", ")
    }
}

impl Keeper {
    /// An empty list ends the wait.
    pub(super) fn await_commands(&self, commands: Vec<String>) {
        let mut conversation = self.conversation.borrow_mut();
        let awaited = &mut conversation.awaited;
        awaited.commands = commands;
        if awaited.commands.is_empty() {
            awaited.since = None;
        } else if awaited.since.is_none() {
            awaited.since = Some(Instant::now());
            let line = format!("[tommy] waiting for {}", awaited.list());
            drop(conversation);
            self.record_line(&line);
            self.wake();
        }
    }

    /// Only the agent knows whether a command is meant to end.
    pub(super) fn remind_of_commands(&self) {
        let mut conversation = self.conversation.borrow_mut();
        let awaited = &mut conversation.awaited;
        awaited.reminded.extend_from_slice(&awaited.commands);
        let message = format!(
            "This run cannot finish while these commands are running: {}. Stop any that will not end by itself, such \
             as a server or a watcher, and give your final report again. If you need the result of one, leave it \
             running and end your turn: you will be told when it ends.",
            awaited.list()
        );
        drop(conversation);
        self.deliver(Steering::Inform { message });
    }

    pub(super) fn give_up_on_commands(&self, limit: u64) {
        let list = self.conversation.borrow().awaited.list();
        let reason = format!("{list} was still running {limit} s after the agent's last turn (BACKGROUND_TIMEOUT)");
        self.interrupt(Interruption::Failed(Failure::new(FailureKind::Timeout, reason)));
    }
}
