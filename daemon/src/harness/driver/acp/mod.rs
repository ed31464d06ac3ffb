//! The Agent Client Protocol, version 1. Prompts never overlap, since agents disagree on what that would mean.

mod opening;
mod spec;
mod tool;
mod usage;

use std::{
    collections::{BTreeMap, VecDeque},
    mem::take,
    time::Duration,
};

use serde_json::{Value, json};
pub use spec::{Access, Options, Spec, mcp_server};
use tommy_proto::{RELEASE, ops::session::Delivery};

use self::{tool::Tool, usage::UsageMeter};
use super::{
    Actions, Extras, LONGEST_QUESTION, LONGEST_SUMMARY, LenientJson, READ_ONLY, as_request, command_name,
    outcome::{Outcome, api_failure, failure_kind},
    rpc::{self, Incoming, Rpc},
    shorten, text_blocks,
};
use crate::base::agent::{Action, AgentEvent, Answer, Driver, Failure, FailureKind, Question};

const VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
/// A message is passed on in pieces of this size, so that an agent that never stops cannot fill the keeper.
const LONGEST_MESSAGE: usize = 1 << 20;
/// An agent that waits for a sign-in or a dialog never says so. The slowest take 15 s to open a session.
/// Limit (harnesses): Time for an ACP agent to open a session. The run fails.
const OPENING_TIMEOUT: Duration = Duration::from_secs(180);
/// How often an agent that drops its turn at a denial is told to go on.
/// Limit (harnesses): Times that an ACP agent is told to go on after a denial. The run fails.
const MOST_CONTINUE_REQUESTS: u32 = 5;

#[derive(Default)]
pub(super) struct Acp {
    spec: Spec,
    extras: Extras,
    rpc: Rpc<Purpose>,
    outcome: Outcome,
    session: String,
    phase: Phase,
    /// Requests that set the session up, and are sent one by one before the first prompt.
    setup: VecDeque<(Purpose, &'static str, Value)>,
    /// Messages for the next turn.
    waiting: Vec<String>,
    /// goose's name for the turn in progress.
    run_id: Option<String>,
    message: String,
    message_id: Value,
    last_message: Option<String>,
    tools: BTreeMap<String, Tool>,
    requests: BTreeMap<String, Request>,
    /// A denial after which the agent has said and done nothing.
    unanswered_denial: Option<String>,
    continue_requests: u32,
    meter: UsageMeter,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// Updates are the replayed history of a resumed session.
    #[default]
    Opening,
    Working,
    Cancelling,
    Over,
}

enum Purpose {
    Initialize,
    OpenSession,
    /// Sets what is named here, such as the model. The run fails if the agent refuses.
    Choose(&'static str),
    Instruct(String),
    Prompt,
    Steer(String),
}

struct Request {
    id: Value,
    options: Value,
    what: String,
    command: Option<String>,
}

impl Acp {
    pub(super) fn new(spec: Spec, extras: Extras) -> Self {
        Self { waiting: vec![spec.task.clone()], spec, extras, ..Self::default() }
    }

    fn on_reply(&mut self, purpose: Purpose, reply: Result<Value, Value>, actions: &mut Vec<Action>) {
        match (purpose, reply) {
            (Purpose::Initialize, Ok(agent)) => self.open_session(&agent, actions),
            (Purpose::OpenSession, Ok(opened)) => self.on_session(&opened, actions),
            (Purpose::Choose(_) | Purpose::Instruct(_), Ok(_)) => self.advance(actions),
            (Purpose::Instruct(instructions), Err(_)) => {
                self.spec.instructions = Some(instructions);
                self.advance(actions);
            }
            (Purpose::Prompt, reply) => self.on_turn_end(reply, actions),
            (Purpose::Steer(message), reply) => {
                match reply {
                    Ok(_) => actions.emit(AgentEvent::Prompt { text: message }),
                    // The turn ended first.
                    Err(_) => self.waiting.push(message),
                }
                if self.phase == Phase::Over && self.outcome.failure.is_none() {
                    self.advance(actions);
                }
            }
            (purpose, Err(error)) => {
                let failure = failure_in(&error);
                if failure_kind(None, &failure.reason).is_some() {
                    return self.outcome.give_up(failure, actions);
                }
                let step = if let Purpose::Choose(what) = purpose { what } else { "to open a session" };
                let reason = format!("the harness refused {step}: {}", shorten(&error_text(&error), LONGEST_QUESTION));
                self.outcome.give_up_because(reason, actions);
            }
        }
    }

    /// Sends the next step of the set-up, or a prompt if there is anything to say, and otherwise ends the run.
    fn advance(&mut self, actions: &mut Vec<Action>) {
        if let Some((purpose, method, params)) = self.setup.pop_front() {
            return self.rpc.request(purpose, method, params, actions);
        }
        if self.awaits_commands() {
            return;
        }
        if self.waiting.is_empty() {
            if !self.has_steering_in_flight() {
                actions.push(Action::Done);
            }
            return;
        }
        actions.usage(self.meter.take());
        let text = take(&mut self.waiting).join("\n\n");
        // The protocol has no field for instructions.
        let prompt = text_blocks(self.spec.instructions.take().as_deref().into_iter().chain([text.as_str()]));
        self.phase = Phase::Working;
        self.outcome.is_complete = false;
        let params = json!({ "sessionId": self.session, "prompt": prompt });
        self.rpc.request(Purpose::Prompt, "session/prompt", params, actions);
        actions.push(Action::GiveUpAfter(None));
        actions.emit(AgentEvent::Prompt { text });
    }

    fn has_steering_in_flight(&self) -> bool {
        self.rpc.awaits(|purpose| matches!(purpose, Purpose::Steer(_)))
    }

    /// The agent lists its commands some time after it has opened the session.
    fn awaits_commands(&self) -> bool {
        self.extras.commands_are_prompts && self.extras.command.is_some()
    }

    fn on_commands(&mut self, commands: &[Value], actions: &mut Vec<Action>) {
        let Some(task) = self.extras.command.take() else { return };
        if commands.iter().any(|command| command["name"] == command_name(&task)) {
            self.waiting[0] = task;
        }
        if !self.rpc.awaits(|_| true) {
            self.advance(actions);
        }
    }

    fn on_update(&mut self, update: &Value, actions: &mut Vec<Action>) {
        match update["sessionUpdate"].text() {
            "available_commands_update" if self.awaits_commands() => {
                self.on_commands(update["availableCommands"].items(), actions);
            }
            "usage_update" => self.meter.on_cost(&update["cost"], self.phase == Phase::Opening),
            _ if self.phase == Phase::Opening => {}
            "agent_message_chunk" if let Some(remark) = self.as_notice(update["content"]["text"].text()) => {
                actions.notice(remark);
            }
            "agent_message_chunk" => {
                if update["messageId"] != self.message_id || self.message.len() > LONGEST_MESSAGE {
                    self.end_message(actions);
                    self.message_id = update["messageId"].clone();
                }
                self.unanswered_denial = None;
                self.message += update["content"]["text"].text();
            }
            "tool_call" | "tool_call_update" => {
                let status = update["status"].text();
                // A pending call may not have its input yet.
                self.note_tool(update, status != "pending", actions);
                if matches!(status, "completed" | "failed") {
                    self.tools.remove(update["toolCallId"].text());
                }
            }
            "session_info_update"
                if self.spec.options.goose_extensions
                    && let Some(run_id) = update.pointer("/_meta/goose/activeRunId") =>
            {
                self.run_id = run_id.string()
            }
            _ => {}
        }
    }

    fn as_notice<'a>(&self, chunk: &'a str) -> Option<&'a str> {
        chunk.strip_prefix(self.spec.options.notice_prefix.as_deref()?)
    }

    fn end_message(&mut self, actions: &mut Vec<Action>) {
        let text = take(&mut self.message).trim().to_owned();
        if !text.is_empty() {
            self.last_message = Some(text.clone());
            actions.emit(AgentEvent::Text { text });
        }
    }

    fn note_tool(&mut self, update: &Value, is_ready: bool, actions: &mut Vec<Action>) {
        self.end_message(actions);
        let tool = self.tools.entry(update["toolCallId"].text().to_owned()).or_default();
        tool.update(update, &self.spec);
        if is_ready && !tool.is_announced {
            tool.is_announced = true;
            self.unanswered_denial = None;
            self.outcome.tool_calls += 1;
            let name = shorten(tool.label(), LONGEST_SUMMARY);
            let summary = shorten(tool.target(), LONGEST_SUMMARY);
            actions.emit(AgentEvent::ToolCall { name, summary, edits: tool.edits(&self.spec.options).to_vec() });
        }
    }

    fn on_permission_request(&mut self, id: Value, params: &Value, actions: &mut Vec<Action>) {
        if self.phase != Phase::Working {
            return rpc::reply(&id, json!({ "outcome": { "outcome": "cancelled" } }), actions);
        }
        self.note_tool(&params["toolCall"], true, actions);
        let tool = &self.tools[params["toolCall"]["toolCallId"].text()];
        let key = id.to_string();
        let text = as_request(&format!("{} {}", tool.label(), tool.target()));
        let request = Request { id, options: params["options"].clone(), what: text.clone(), command: tool.command() };
        self.requests.insert(key.clone(), request);
        match (tool.is_granted(&self.spec), self.spec.access) {
            (true, _) => self.answer(&key, Answer::Allow, actions),
            (false, Access::ReadOnly) => self.answer(&key, Answer::Deny(READ_ONLY.into()), actions),
            _ => actions.emit(AgentEvent::Question(Question { id: key, text, options: vec![], is_permission: true })),
        }
    }

    fn withdraw_requests(&mut self, actions: &mut Vec<Action>) {
        for (key, request) in take(&mut self.requests) {
            rpc::reply(&request.id, json!({ "outcome": { "outcome": "cancelled" } }), actions);
            actions.emit(AgentEvent::Withdrawn { id: key });
        }
    }

    fn on_turn_end(&mut self, reply: Result<Value, Value>, actions: &mut Vec<Action>) {
        let was_cancelled = std::mem::replace(&mut self.phase, Phase::Over) == Phase::Cancelling;
        self.withdraw_requests(actions);
        self.tools = BTreeMap::new();
        self.run_id = None;
        let output_tokens = reply.as_ref().map_or(0, |result| self.meter.on_turn_end(&result["usage"], &self.spec));
        let model_was_silent = self.spec.options.usage_proves_success && output_tokens == 0;
        self.outcome.failure = match reply.as_ref().map(|result| result["stopReason"].text()) {
            _ if was_cancelled => None,
            Err(error) => Some(failure_in(error)),
            Ok("end_turn") if model_was_silent && self.message.trim().is_empty() => {
                Some(api_failure(None, "the agent ended its turn with no answer from the model"))
            }
            Ok("end_turn") if model_was_silent => Some(api_failure(None, &take(&mut self.message))),
            Ok("end_turn") => None,
            Ok("cancelled") if self.unanswered_denial.is_some() => None,
            Ok(other) => Some(Failure::new(FailureKind::Other, format!("the agent stopped early: {other}"))),
        };
        self.end_message(actions);
        if let Some(denial) = self.unanswered_denial.take()
            && !was_cancelled
            && self.outcome.failure.is_none()
        {
            self.ask_to_continue(denial);
        }
        if self.outcome.failure.is_some() {
            return actions.push(Action::Done);
        }
        self.outcome.is_complete = !was_cancelled;
        if let Some(text) = self.last_message.take()
            && !was_cancelled
        {
            actions.emit(AgentEvent::Result { text });
        }
        self.advance(actions);
    }

    /// Some agents, OpenCode among them, end their turn at a denial without asking the model what to do instead.
    fn ask_to_continue(&mut self, denial: String) {
        self.continue_requests += 1;
        if self.continue_requests > MOST_CONTINUE_REQUESTS {
            self.outcome.failure = Some(Failure::new(FailureKind::ToolsDenied, denial));
        } else {
            self.waiting.insert(0, format!("{denial}\nGo on without it, or report what you could not do."));
        }
    }
}

fn failure_in(error: &Value) -> Failure {
    let status = match error["code"].as_i64() {
        Some(AUTHENTICATION_REQUIRED) if error["message"].text().contains("uthentication") => Some(401),
        Some(status @ 400..600) => Some(status.unsigned_abs()),
        _ => None,
    };
    api_failure(status, &error_text(error))
}

fn error_text(error: &Value) -> String {
    let detail = error["data"].string().or(error["data"]["details"].string());
    [error["message"].string(), detail].into_iter().flatten().collect::<Vec<_>>().join(": ")
}

impl Driver for Acp {
    fn start(&mut self, actions: &mut Vec<Action>) {
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": { "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false },
            "clientInfo": { "name": "tommy", "version": RELEASE },
        });
        self.rpc.request(Purpose::Initialize, "initialize", params, actions);
        actions.push(Action::GiveUpAfter(Some(OPENING_TIMEOUT)));
    }

    fn on_line(&mut self, line: &str, actions: &mut Vec<Action>) {
        match self.rpc.read(line, actions) {
            Some(Incoming::Reply(purpose, reply)) => self.on_reply(purpose, reply, actions),
            Some(Incoming::Request { id, method, params }) => match method.as_str() {
                "session/request_permission" => self.on_permission_request(id, &params, actions),
                _ => rpc::refuse(&id, &method, actions),
            },
            Some(Incoming::Notification { method, params }) if method == "session/update" => {
                self.on_update(&params["update"], actions);
            }
            _ => {}
        }
    }

    fn steer(&mut self, message: &str, interrupt: bool, actions: &mut Vec<Action>) -> Delivery {
        match (self.phase, &self.run_id) {
            (Phase::Over, _) if !self.has_steering_in_flight() => Delivery::Undeliverable,
            (Phase::Working, _) if interrupt => {
                self.phase = Phase::Cancelling;
                self.waiting.push(message.to_owned());
                rpc::notify("session/cancel", json!({ "sessionId": self.session }), actions);
                self.withdraw_requests(actions);
                Delivery::Sent
            }
            (Phase::Working, Some(run_id)) => {
                let prompt = text_blocks([message]);
                let params = json!({ "sessionId": self.session, "expectedRunId": run_id, "prompt": prompt });
                self.rpc.request(Purpose::Steer(message.to_owned()), "_goose/unstable/session/steer", params, actions);
                Delivery::Sent
            }
            _ => {
                self.waiting.push(message.to_owned());
                Delivery::Queued
            }
        }
    }

    fn answer(&mut self, question_id: &str, answer: Answer, actions: &mut Vec<Action>) {
        let Some(Request { id, options, what, .. }) = self.requests.remove(question_id) else { return };
        // Never an `always` option, which some agents write into the user's settings.
        let kind = if answer == Answer::Allow { "allow_once" } else { "reject_once" };
        if let Answer::Deny(reason) | Answer::Text(reason) = answer {
            self.outcome.deny(&what);
            self.unanswered_denial = Some(format!("This was not allowed: {what}. {reason}"));
        }
        let outcome = match options.items().iter().find(|option| option["kind"] == kind) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        rpc::reply(&id, json!({ "outcome": outcome }), actions);
    }

    fn requested_command(&self, question_id: &str) -> Option<String> {
        self.requests.get(question_id)?.command.clone()
    }

    fn finish(&mut self, exit_code: Option<i32>, stderr_tail: &str, actions: &mut Vec<Action>) -> Option<Failure> {
        self.end_message(actions);
        actions.usage(self.meter.take());
        if self.phase == Phase::Opening && exit_code.is_none() {
            let reason = "the harness opened no session; start it by hand to see what it waits for";
            self.outcome.failure.get_or_insert(Failure::new(FailureKind::Other, reason));
        }
        self.outcome.verdict(exit_code, stderr_tail)
    }
}
