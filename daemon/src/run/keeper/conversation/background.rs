//! The wait for commands that an agent leaves running when its turn ends. A test suite ends, but a server never does.

use std::time::Duration;

use tokio::time::Instant;

use crate::run::keeper::record::output::Recorder;

/// A reminder costs a request to the model, so a command that is only a little slow gets none.
const REMINDER_DELAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct BackgroundCommands {
    commands: Vec<String>,
    /// `None` unless the run is waiting.
    pub awaited_since: Option<Instant>,
    /// The commands of which the agent has been reminded.
    reminded: Vec<String>,
}

impl BackgroundCommands {
    /// `limit` is in seconds.
    pub(crate) fn reminder_due(&self, limit: Option<u64>) -> Option<Instant> {
        if self.commands.iter().all(|command| self.reminded.contains(command)) {
            return None;
        }
        let half_the_limit = limit.map_or(Duration::MAX, |limit| Duration::from_secs(limit) / 2);
        Some(self.awaited_since? + REMINDER_DELAY.min(half_the_limit))
    }

    /// An empty list ends the wait.
    pub(super) fn set(&mut self, commands: Vec<String>, output: &Recorder) {
        self.commands = commands;
        if self.commands.is_empty() {
            self.awaited_since = None;
        } else if self.awaited_since.is_none() {
            self.awaited_since = Some(Instant::now());
            output.record_line(&format!("[tommy] waiting for {}", self.list()));
        }
    }

    /// The message that asks the agent to deal with them, since only it knows whether a command is meant to end.
    pub(crate) fn take_reminder(&mut self) -> String {
        self.reminded.extend_from_slice(&self.commands);
        format!(
            "This run cannot finish while these commands are running: {}. Stop any that will not end by itself, such \
             as a server or a watcher, and give your final report again. If you need the result of one, leave it \
             running and end your turn: you will be told when it ends.",
            self.list()
        )
    }

    pub(crate) fn list(&self) -> String {
        self.commands.iter().map(|command| format!("`{command}`")).collect::<Vec<_>>().join(", ")
    }
}
