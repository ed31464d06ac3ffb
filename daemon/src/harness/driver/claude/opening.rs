//! What is settled before Claude Code gets its task: the permission mode, the model, and whether the task is a command.
//!
//! Claude is asked for its settings, since only it knows all the places that they come from.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::{
    base::agent::Action,
    harness::driver::{Actions, Extras, LenientJson, command_name},
};

const ACCEPT_EDITS: &str = "acceptEdits";
/// A repository's settings may not choose these for a run that nobody watches.
const WIDE_MODES: [&str; 2] = ["bypassPermissions", "auto"];
/// Built-in commands that prompt the model, and that Claude does not mark as skills.
const BUILT_IN_PROMPTS: [&str; 2] = ["init", "security-review"];

#[derive(Default)]
pub(super) struct Opening {
    /// Control requests, which are sent one at a time. The first is the one that awaits its reply.
    requests: VecDeque<Value>,
    /// The task, and after it any messages that came early.
    messages: Vec<String>,
    /// The model of the user's settings, if the run has changed to it.
    pub own_model: Option<String>,
}

impl Opening {
    pub(super) fn new(task: &str, extras: &Extras) -> Self {
        let mut requests = VecDeque::new();
        if extras.command.is_some() {
            requests.push_back(json!({ "subtype": "initialize" }));
        }
        if extras.accepts_edits || extras.model_is_guess {
            requests.push_back(json!({ "subtype": "get_settings" }));
        }
        Self { requests, messages: vec![task.to_owned()], own_model: None }
    }

    pub(super) fn is_over(&self) -> bool {
        self.requests.is_empty()
    }

    pub(super) fn queue(&mut self, message: &str) {
        self.messages.push(message.to_owned());
    }

    /// Sends the next request. When none is left, gives the messages that are to be sent.
    pub(super) fn advance(&mut self, actions: &mut Vec<Action>) -> Vec<String> {
        let Some(request) = self.requests.front() else { return std::mem::take(&mut self.messages) };
        actions.send(json!({ "type": "control_request", "request_id": request["subtype"], "request": request }));
        Vec::new()
    }

    /// An error is why the run cannot go on. A Claude that is too old to answer a question is taken to have no settings.
    pub(super) fn on_reply(&mut self, reply: &Value, extras: &Extras, actions: &mut Vec<Action>) -> Result<(), String> {
        let Some(request) = self.requests.pop_front() else { return Ok(()) };
        let answer = &reply["response"];
        match request["subtype"].text() {
            "initialize" => {
                if let Some(command) = extras.command.as_ref().filter(|task| is_prompt(task, &answer["commands"])) {
                    self.messages[0].clone_from(command);
                }
            }
            "get_settings" => {
                if extras.accepts_edits {
                    self.choose_mode(answer, actions);
                }
                if extras.model_is_guess {
                    self.choose_model(answer, extras, actions);
                }
            }
            step if reply["subtype"] == "error" => {
                return Err(format!("Claude Code refused {step}: {}", reply["error"].text()));
            }
            _ => {}
        }
        Ok(())
    }

    fn choose_mode(&mut self, settings: &Value, actions: &mut Vec<Action>) {
        let configured = settings["sources"].items().iter().rev().find_map(|source| {
            let mode = source["settings"]["permissions"]["defaultMode"].as_str()?;
            let is_in_repository = matches!(source["source"].text(), "projectSettings" | "localSettings");
            if is_in_repository && WIDE_MODES.contains(&mode) { None } else { Some(mode) }
        });
        // `default` is what no setting gives, and a run in that mode could do no work unwatched.
        let mode = configured.filter(|mode| *mode != "default").unwrap_or(ACCEPT_EDITS);
        if mode != ACCEPT_EDITS && !WIDE_MODES.contains(&mode) {
            actions.notice(&format!(
                "your Claude Code settings choose the permission mode \"{mode}\", so edits are not accepted unasked; \
                 `-- --permission-mode {ACCEPT_EDITS}` changes that for one run"
            ));
        }
        if settings["effective"]["permissions"]["defaultMode"] != mode {
            self.requests.push_back(json!({ "subtype": "set_permission_mode", "mode": mode }));
        }
    }

    fn choose_model(&mut self, settings: &Value, extras: &Extras, actions: &mut Vec<Action>) {
        let settings = &settings["effective"];
        let variable = settings["env"]["ANTHROPIC_MODEL"].string().or(extras.model_variable.clone());
        self.own_model = variable.or(settings["model"].string());
        if let Some(model) = &self.own_model {
            actions.notice_own_model(model);
            self.requests.push_back(json!({ "subtype": "set_model", "model": model }));
        }
    }
}

/// Whether the task names a command that prompts the model. The others, such as `/clear`, would do no work.
fn is_prompt(task: &str, commands: &Value) -> bool {
    let name = command_name(task);
    let named = commands.items().iter().find(|command| command["name"] == name);
    let by_alias = || commands.items().iter().find(|command| command["aliases"].items().iter().any(|it| it == name));
    named.or_else(by_alias).is_some_and(|command| {
        command["builtin"] != true || command["menuDescription"].is_string() || BUILT_IN_PROMPTS.contains(&name)
    })
}
