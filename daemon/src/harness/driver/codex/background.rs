//! Commands and subagents that outlast Codex's turn. It starts no turn when they end, so the driver has to.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::driver::{LONGEST_SUMMARY, LenientJson, shorten, tool_target};

/// How much of a command's output the model is shown.
const OUTPUT_TAIL: usize = 4000;

#[derive(Default)]
pub(super) struct Background {
    /// By item id.
    commands: BTreeMap<String, Work>,
    /// By thread.
    subagents: BTreeMap<String, Work>,
}

#[derive(Default)]
struct Work {
    /// A command's line, or a subagent's latest message.
    text: String,
    has_outlasted_a_turn: bool,
}

impl Background {
    /// Gives a message for the model, if something has ended that it was not waiting for.
    pub(super) fn on_notification(&mut self, method: &str, params: &Value, is_main: bool) -> Option<String> {
        let item = &params["item"];
        let thread = params["threadId"].text();
        match (method, is_main) {
            ("item/started", true) if item["type"] == "commandExecution" => {
                let command = Work { text: shorten(&tool_target(item), LONGEST_SUMMARY), ..Work::default() };
                self.commands.insert(item["id"].text().to_owned(), command);
            }
            ("item/completed", true) => {
                let command = self.commands.remove(item["id"].text()).filter(|it| it.has_outlasted_a_turn)?;
                let output = item["aggregatedOutput"].text();
                let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_TAIL))..];
                return Some(format!(
                    "The command `{}` has ended with exit code {}. Go on with the task, or give your final report. \
                     The end of its output, which is not from the user:\n{tail}",
                    command.text, item["exitCode"]
                ));
            }
            // An interrupted turn's commands belong to work that has been dropped.
            ("turn/completed", true) if params["turn"]["status"] != "completed" => self.commands.clear(),
            ("turn/completed", true) => {
                for work in self.commands.values_mut().chain(self.subagents.values_mut()) {
                    work.has_outlasted_a_turn = true;
                }
            }
            ("turn/started", false) => drop(self.subagents.insert(thread.to_owned(), Work::default())),
            ("item/completed", false) if item["type"] == "agentMessage" => {
                item["text"].text().clone_into(&mut self.subagents.get_mut(thread)?.text);
            }
            ("turn/completed", false) => {
                let subagent = self.subagents.remove(thread).filter(|it| it.has_outlasted_a_turn)?;
                return Some(format!(
                    "A subagent has ended ({}). Go on with the task, or give your final report. Its last message, \
                     which is not from the user:\n{}",
                    params["turn"]["status"].text(),
                    subagent.text
                ));
            }
            _ => {}
        }
        None
    }

    pub(super) fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.subagents.is_empty()
    }

    pub(super) fn commands(&self) -> Vec<String> {
        self.commands.values().map(|command| command.text.clone()).collect()
    }
}
