//! Claude Code's stream-json, in both directions.

mod background;
mod opening;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tommy_proto::ops::{quota::Window, session::Delivery};

use self::{background::Background, opening::Opening};
use super::{
    Actions, Extras, LONGEST_QUESTION, LONGEST_SUMMARY, LenientJson, READ_ONLY, as_request,
    outcome::{Outcome, api_failure},
    parse_message, shorten, text_and_options, tool_target, usage_since,
};
use crate::base::agent::{Action, AgentEvent, Answer, Driver, Failure, FailureKind, Question, Usage};

const ASKING_TOOL: &str = "AskUserQuestion";
const EDITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];
/// Calling these is not work, so they do not count when deciding whether every tool was denied.
const BOOKKEEPING_TOOLS: [&str; 3] = [ASKING_TOOL, "ToolSearch", "TodoWrite"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub task: String,
    pub read_only: bool,
}

#[derive(Default)]
pub(super) struct Claude {
    spec: Spec,
    extras: Extras,
    outcome: Outcome,
    native_id: Option<String>,
    /// Steering messages that Claude has not echoed yet, and so has not taken.
    unechoed: Vec<String>,
    /// Open `can_use_tool` requests, by id.
    requests: BTreeMap<String, Value>,
    opening: Opening,
    background: Background,
    has_asked_the_model: bool,
    has_answered: bool,
    totals: BTreeMap<String, Usage>,
    quota: Vec<Window>,
    is_closed: bool,
}

impl Claude {
    pub(super) fn new(spec: Spec, extras: Extras) -> Self {
        Self { opening: Opening::new(&spec.task, &extras), spec, extras, ..Self::default() }
    }

    /// Takes the opening's next step, the last of which is to send the task.
    fn open(&mut self, actions: &mut Vec<Action>) {
        let mut messages = self.opening.advance(actions).into_iter();
        if let Some(task) = messages.next() {
            self.send_message(&task, false, actions);
        }
        for message in messages {
            self.steer(&message, false, actions);
        }
    }

    fn send_message(&mut self, text: &str, interrupt: bool, actions: &mut Vec<Action>) {
        let mut message = json!({ "type": "user", "message": { "role": "user", "content": text } });
        if interrupt {
            message["priority"] = "now".into();
        }
        actions.send(message);
        actions.emit(AgentEvent::Prompt { text: text.to_owned() });
    }

    fn on_system(&mut self, message: &Value, actions: &mut Vec<Action>) {
        match message["subtype"].text() {
            "init" => {
                self.outcome.is_complete = false;
                self.background.on_turn_start();
                let native_id = message["session_id"].string();
                if native_id != self.native_id {
                    self.native_id.clone_from(&native_id);
                    actions.emit(AgentEvent::Identified { native_id, transcript: None });
                    for server in message["mcp_servers"].items().iter().filter(|server| server["status"] == "failed") {
                        actions.notice(&format!("the MCP server {} did not start", server["name"].text()));
                    }
                }
            }
            "api_retry" => {
                let status = message["error_status"].as_u64();
                let cause = if status.is_some() { message["error"].text() } else { "the endpoint cannot be reached" };
                self.outcome.retry(api_failure(status, cause), message["retry_delay_ms"].count(), actions);
            }
            "task_started" => self.background.on_start(message),
            "task_updated" => self.background.on_update(message),
            "task_notification" => self.background.on_end(message, self.outcome.is_complete),
            _ => {}
        }
    }

    fn on_assistant(&mut self, message: &Value, actions: &mut Vec<Action>) {
        // Claude words an API failure as a message of its own. The result repeats it.
        if !message["error"].is_null() {
            return;
        }
        self.has_answered = true;
        self.outcome.recover();
        for block in message["message"]["content"].items() {
            match (block["type"].text(), block["name"].text()) {
                ("text", _) if message["parent_tool_use_id"].is_null() => {
                    actions.emit(AgentEvent::Text { text: block["text"].text().to_owned() });
                }
                ("tool_use", name) => {
                    self.outcome.tool_calls += usize::from(!BOOKKEEPING_TOOLS.contains(&name));
                    let target = tool_target(&block["input"]);
                    let summary = shorten(&target, LONGEST_SUMMARY);
                    let edits = if EDITING_TOOLS.contains(&name) { vec![target.into()] } else { Vec::new() };
                    actions.emit(AgentEvent::ToolCall { name: name.to_owned(), summary, edits });
                }
                _ => {}
            }
        }
    }

    fn on_request(&mut self, id: &str, request: &Value, actions: &mut Vec<Action>) {
        if request["subtype"] != "can_use_tool" {
            let response =
                json!({ "subtype": "error", "request_id": id, "error": "Tommy does not serve this request" });
            return actions.send(json!({ "type": "control_response", "response": response }));
        }
        self.requests.insert(id.to_owned(), request.clone());
        let tool = request["tool_name"].text();
        let is_permission = tool != ASKING_TOOL;
        if is_permission && self.spec.read_only {
            return self.answer(id, Answer::Deny(READ_ONLY.into()), actions);
        }
        let (asked, options) = text_and_options(&request["input"]["questions"]);
        let text =
            as_request(&if is_permission { format!("{tool} {}", tool_target(&request["input"])) } else { asked });
        actions.emit(AgentEvent::Question(Question { id: id.to_owned(), text, options, is_permission }));
    }

    fn on_rate_limit(&mut self, info: &Value) {
        let is_rejected = info["status"] == "rejected";
        self.outcome.note_limit_reset(if is_rejected { info["resetsAt"].as_i64() } else { None });
        let percent = |window: &Value| match window["status"].text() {
            "rejected" => Some(100.0),
            _ => Some((window["utilization"].as_f64()? * 1000.0).round() / 10.0),
        };
        // Earlier releases describe only the window that is nearest to its limit.
        let nearest = json!({ info["rateLimitType"].text(): info });
        self.quota = Window::of_claude(info.get("unifiedWindows").unwrap_or(&nearest), percent);
    }

    fn on_result(&mut self, result: &Value, actions: &mut Vec<Action>) {
        self.record_usage(result, actions);
        for denial in result["permission_denials"].items() {
            let tool = denial["tool_name"].text();
            if !BOOKKEEPING_TOOLS.contains(&tool) {
                self.outcome.deny(&format!("{tool} {}", tool_target(&denial["tool_input"])));
            }
        }
        let was_interrupted = result["terminal_reason"].text().starts_with("aborted");
        self.outcome.is_complete = !was_interrupted;
        // Claude calls it an error even if only its closing answer took it past the budget.
        let is_just_over_budget = result["terminal_reason"] == "budget_exhausted"
            && result["stop_reason"] == "end_turn"
            && !self.background.was_used
            && self.unechoed.is_empty();
        let has_failed = result["is_error"] == true && !was_interrupted && !is_just_over_budget;
        self.outcome.failure = has_failed.then(|| failure_in(result));
        self.has_asked_the_model |= result["num_turns"] != 0;
        if self.outcome.is_complete && !self.has_asked_the_model {
            let said = shorten(result["result"].text(), LONGEST_QUESTION);
            let reason = format!("Claude Code ended without asking the model. {said}");
            self.outcome.failure.get_or_insert(Failure::new(FailureKind::Other, reason.trim_end()));
        }
        if let Some(answer) = result.get("structured_output").filter(|answer| !answer.is_null()) {
            // With `--json-schema`, the answer is a tool's input, and no message has it.
            actions.emit(AgentEvent::Text { text: answer.to_string() });
        } else if self.outcome.failure.is_none()
            && let Some(text) = result["result"].string()
        {
            actions.emit(AgentEvent::Result { text });
        }
        let more_is_coming =
            !self.unechoed.is_empty() || !self.background.is_empty() || result["queued_turn_count"].count() > 0;
        if self.outcome.failure.is_some() || !more_is_coming {
            self.is_closed = true;
            // A subagent that ended just now still has its turn to come, for which Claude must be given time.
            let may_go_on = self.background.was_used && self.outcome.failure.is_none();
            actions.push(if may_go_on { Action::CloseStdin } else { Action::Done });
        }
    }

    /// `modelUsage` also counts the runs that this one resumes, so it serves only where Claude gives no difference.
    fn record_usage(&mut self, result: &Value, actions: &mut Vec<Action>) {
        let recent = result["model_usage_since_last_result"].as_object();
        for (model, reported) in recent.or(result["modelUsage"].as_object()).into_iter().flatten() {
            let usage = Usage {
                model: Some(model.clone()),
                input_tokens: reported["inputTokens"].count(),
                cache_read_tokens: reported["cacheReadInputTokens"].count(),
                cache_write_tokens: reported["cacheCreationInputTokens"].count(),
                output_tokens: reported["outputTokens"].count(),
                cost_usd: if reported["costBasis"] == "unknown" { None } else { reported["costUSD"].as_f64() },
                estimated: false,
            };
            self.has_asked_the_model |= usage.output_tokens > 0;
            let before = if recent.is_some() { None } else { self.totals.insert(model.clone(), usage.clone()) };
            actions.usage(usage_since(&before.unwrap_or_default(), &usage));
        }
    }
}

fn failure_in(result: &Value) -> Failure {
    let errors: Vec<_> = result["errors"].items().iter().map(LenientJson::text).collect();
    let message = result["result"].string().unwrap_or_else(|| errors.join("; "));
    let status = result["api_error_status"].as_u64();
    if status.is_some() || result["terminal_reason"] == "api_error" || result["subtype"] == "success" {
        return api_failure(status, &message);
    }
    let reason = if message.is_empty() { result["subtype"].text() } else { &message };
    Failure::new(FailureKind::Other, shorten(reason, LONGEST_QUESTION))
}

impl Driver for Claude {
    fn start(&mut self, actions: &mut Vec<Action>) {
        self.open(actions);
    }

    fn on_line(&mut self, line: &str, actions: &mut Vec<Action>) {
        let Some(message) = parse_message(line, actions) else { return };
        match message["type"].text() {
            "system" => self.on_system(&message, actions),
            "assistant" => self.on_assistant(&message, actions),
            "user" if message["isReplay"] == true => {
                let echoed = &message["message"]["content"];
                let texts: Vec<_> = echoed.items().iter().map(|block| block["text"].text()).collect();
                let echoed = echoed.string().unwrap_or_else(|| texts.concat());
                self.unechoed.retain(|sent| !echoed.contains(sent.trim()));
                self.background.on_message(&echoed);
            }
            "control_response" => match self.opening.on_reply(&message["response"], &self.extras, actions) {
                Ok(()) => self.open(actions),
                Err(reason) => self.outcome.give_up_because(shorten(&reason, LONGEST_QUESTION), actions),
            },
            "control_request" => self.on_request(message["request_id"].text(), &message["request"], actions),
            "control_cancel_request" => {
                let withdrawn = self.requests.remove_entry(message["request_id"].text());
                actions.extend(withdrawn.map(|(id, _)| Action::Emit(AgentEvent::Withdrawn { id })));
            }
            "rate_limit_event" => self.on_rate_limit(&message["rate_limit_info"]),
            "result" => self.on_result(&message, actions),
            _ => {}
        }
    }

    fn steer(&mut self, message: &str, interrupt: bool, actions: &mut Vec<Action>) -> Delivery {
        if self.is_closed {
            return Delivery::Undeliverable;
        }
        if !self.opening.is_over() {
            self.opening.queue(message);
            return Delivery::Queued;
        }
        // Claude would take a leading slash for one of its commands.
        let message = if message.trim_start().starts_with('/') { &format!("Note: {message}") } else { message };
        self.unechoed.push(message.to_owned());
        self.send_message(message, interrupt, actions);
        Delivery::Sent
    }

    fn answer(&mut self, question_id: &str, answer: Answer, actions: &mut Vec<Action>) {
        let Some(request) = self.requests.remove(question_id) else { return };
        let mut input = request["input"].as_object().cloned().unwrap_or_default();
        let decision = match answer {
            Answer::Allow => json!({ "behavior": "allow", "updatedInput": input }),
            Answer::Text(text) if request["tool_name"] == ASKING_TOOL => {
                let questions = request["input"]["questions"].items().iter();
                input.insert("answers".into(), questions.map(|asked| (asked["question"].text(), &*text)).collect());
                json!({ "behavior": "allow", "updatedInput": input })
            }
            Answer::Deny(reason) | Answer::Text(reason) => json!({ "behavior": "deny", "message": reason }),
        };
        let response = json!({ "subtype": "success", "request_id": question_id, "response": decision });
        actions.send(json!({ "type": "control_response", "response": response }));
    }

    fn requested_command(&self, question_id: &str) -> Option<String> {
        let request = self.requests.get(question_id).filter(|request| request["tool_name"] == "Bash")?;
        request["input"]["command"].string()
    }

    fn awaited_commands(&self) -> Vec<String> {
        let is_waiting = self.outcome.is_complete && self.unechoed.is_empty() && !self.is_closed;
        if is_waiting { self.background.awaited_commands() } else { Vec::new() }
    }

    fn own_model(&self) -> Option<String> {
        self.opening.own_model.clone()
    }

    fn take_quota(&mut self) -> Vec<Window> {
        std::mem::take(&mut self.quota)
    }

    fn finish(&mut self, exit_code: Option<i32>, stderr_tail: &str, actions: &mut Vec<Action>) -> Option<Failure> {
        if !self.has_answered {
            self.outcome.note_no_answer(actions);
        }
        if let Some(command) = self.background.running_command() {
            self.outcome.note_killed_command(command);
        }
        self.outcome.verdict(exit_code, stderr_tail)
    }
}
