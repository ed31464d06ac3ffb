//! What Claude Code has running beside its turns. It starts another turn when one of these ends.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::harness::driver::{LONGEST_SUMMARY, LenientJson, shorten};

#[derive(Default)]
pub(super) struct Background {
    subagents: BTreeSet<String>,
    /// By task id. One that has ended stays until the model has been told.
    commands: BTreeMap<String, Command>,
    pub was_used: bool,
}

struct Command {
    description: String,
    /// Claude also reports a command that is merely slow, whose result the model gets in the usual way.
    is_backgrounded: bool,
    has_ended: bool,
}

impl Background {
    pub(super) fn on_start(&mut self, task: &Value) {
        let id = task["task_id"].text().to_owned();
        if task["task_type"] == "local_bash" {
            let description = shorten(task["description"].text(), LONGEST_SUMMARY);
            let is_backgrounded = task["is_backgrounded"] != false;
            self.was_used |= is_backgrounded;
            self.commands.insert(id, Command { description, is_backgrounded, has_ended: false });
        } else {
            self.was_used = true;
            self.subagents.insert(id);
        }
    }

    /// A command that passes its timeout is moved to the background.
    pub(super) fn on_update(&mut self, update: &Value) {
        if update["patch"]["is_backgrounded"] == true
            && let Some(command) = self.commands.get_mut(update["task_id"].text())
        {
            command.is_backgrounded = true;
            self.was_used = true;
        }
    }

    pub(super) fn on_end(&mut self, task: &Value, is_between_turns: bool) {
        let id = task["task_id"].text();
        self.subagents.remove(id);
        let Some(command) = self.commands.get_mut(id) else { return };
        command.has_ended = true;
        let model_will_be_told = is_between_turns || (command.is_backgrounded && task["status"] != "stopped");
        if !model_will_be_told {
            self.commands.remove(id);
        }
    }

    /// At the start of a turn, Claude tells the model of every command that has ended.
    pub(super) fn on_turn_start(&mut self) {
        self.commands.retain(|_, command| !command.has_ended);
    }

    /// Within a turn, Claude tells the model of an ended command in a message that names its task id.
    pub(super) fn on_message(&mut self, text: &str) {
        self.commands.retain(|id, command| !(command.has_ended && text.contains(id)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.subagents.is_empty() && self.commands.is_empty()
    }

    /// Empty while a subagent is at work, since the commands may be that subagent's own.
    pub(super) fn awaited_commands(&self) -> Vec<String> {
        if !self.subagents.is_empty() {
            return Vec::new();
        }
        self.commands.values().map(|command| command.description.clone()).collect()
    }

    pub(super) fn running_command(&self) -> Option<&str> {
        self.commands.values().find(|command| !command.has_ended).map(|command| command.description.as_str())
    }
}
