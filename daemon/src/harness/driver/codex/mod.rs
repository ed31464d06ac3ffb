//! Codex's app-server. `codex exec` takes no message once it has started, and cannot ask for permission.

mod background;
pub(crate) mod corrections;
pub(crate) mod flags;
pub(crate) mod observer;
mod request;
mod thread;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tommy_proto::{
    RELEASE,
    ops::{quota::Window, session::Delivery},
};

use self::{background::Background, request::Request};
use super::{
    Actions, Extras, LONGEST_QUESTION, LONGEST_SUMMARY, LenientJson, as_request,
    outcome::{Outcome, api_failure},
    rpc::{self, Incoming, Rpc},
    shorten, text_blocks, tool_target, usage_since,
};
use crate::base::agent::{Action, AgentEvent, Answer, Driver, Failure, Usage};

/// Codex does not say how long it will wait before a retry, and obeys a `retry-after` of an hour in silence.
/// Limit (harnesses): Time that Codex may go on retrying. The run fails with the cause.
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub task: String,
    pub dir: PathBuf,
    pub model: Option<String>,
    pub resume: Option<String>,
    pub read_only: bool,
}

#[derive(Default)]
pub(super) struct Codex {
    spec: Spec,
    extras: Extras,
    rpc: Rpc<Purpose>,
    outcome: Outcome,
    thread: String,
    turn: Turn,
    /// Messages for the next turn.
    waiting: Vec<String>,
    /// What each running tool call does, by item id. A request for approval names only the id.
    running: BTreeMap<String, String>,
    requests: BTreeMap<String, Request>,
    /// By thread, since each subagent has its own.
    totals: BTreeMap<String, Usage>,
    last_message: Option<String>,
    background: Background,
    own_model: Option<String>,
    quota: Vec<Window>,
    /// The instructions, if hooks are off and so they have to go before the first message.
    preface: Option<String>,
}

#[derive(Default, PartialEq)]
enum Turn {
    #[default]
    Starting,
    Running(String),
    Interrupted,
    Over,
}

enum Purpose {
    Initialize,
    ReadConfig,
    OpenThread,
    StartTurn,
    Steer(String),
    Interrupt,
}

impl Codex {
    pub(super) fn new(spec: Spec, extras: Extras) -> Self {
        Self { waiting: vec![spec.task.clone()], spec, extras, ..Self::default() }
    }

    fn on_reply(&mut self, purpose: Purpose, reply: Result<Value, Value>, actions: &mut Vec<Action>) {
        match (purpose, reply) {
            (Purpose::Initialize, Ok(server)) => {
                rpc::notify("initialized", json!({}), actions);
                // A server that names no home has no settings to ask about.
                if server["codexHome"].is_null() {
                    return self.open_thread(&Value::Null, actions);
                }
                let params = json!({ "cwd": self.spec.dir.to_string_lossy() });
                self.rpc.request(Purpose::ReadConfig, "config/read", params, actions);
            }
            (Purpose::ReadConfig, Ok(config)) => self.open_thread(&config, actions),
            (Purpose::OpenThread, Ok(opened)) if self.spec.read_only && may_write(&opened) => {
                self.outcome.give_up_because("Codex's settings do not let this run be made read-only", actions);
            }
            (Purpose::OpenThread, Ok(opened)) => {
                let thread = &opened["thread"];
                self.thread = thread["id"].text().to_owned();
                self.spec.model = opened["model"].string().or(self.spec.model.take());
                let transcript = thread["path"].string().map(PathBuf::from);
                actions.emit(AgentEvent::Identified { native_id: thread["id"].string(), transcript });
                self.advance(actions);
            }
            (Purpose::Steer(message), reply) => {
                match reply {
                    Ok(_) => actions.emit(AgentEvent::Prompt { text: message }),
                    // The turn ended first.
                    Err(_) => self.waiting.push(message),
                }
                if self.turn == Turn::Over && self.outcome.failure.is_none() {
                    self.advance(actions);
                }
            }
            (Purpose::StartTurn, Ok(_)) | (Purpose::Interrupt, _) => {}
            (_, Err(error)) => {
                let reason = format!("Codex could not start: {}", shorten(error["message"].text(), LONGEST_QUESTION));
                self.outcome.give_up_because(reason, actions);
            }
        }
    }

    fn open_thread(&mut self, config: &Value, actions: &mut Vec<Action>) {
        let opening = thread::opening(&self.spec, &self.extras, config);
        self.own_model = opening.own_model.filter(|own| self.spec.model.as_ref().is_some_and(|chosen| chosen != own));
        if let Some(model) = &self.own_model {
            actions.notice_own_model(model);
        }
        if opening.has_hooks_off && !self.extras.instructions.is_empty() {
            self.preface = Some(std::mem::take(&mut self.extras.instructions));
        }
        self.rpc.request(Purpose::OpenThread, opening.method, opening.params, actions);
    }

    /// Starts a turn if there is anything to say, and otherwise ends the run, once nothing is left running.
    fn advance(&mut self, actions: &mut Vec<Action>) {
        if self.waiting.is_empty() {
            if !self.has_steering_in_flight() && self.background.is_empty() {
                actions.push(Action::Done);
            }
            return;
        }
        let text = std::mem::take(&mut self.waiting).join("\n\n");
        self.turn = Turn::Starting;
        self.outcome.is_complete = false;
        let mut input = text_blocks(self.preface.take().as_deref().into_iter().chain([text.as_str()]));
        input.extend(
            self.extras.images.drain(..).map(|path| json!({ "type": "localImage", "path": path.to_string_lossy() })),
        );
        let mut params = json!({ "threadId": self.thread, "input": input });
        if let Some(schema) = &self.extras.output_schema {
            params["outputSchema"] = schema.clone();
        }
        self.rpc.request(Purpose::StartTurn, "turn/start", params, actions);
        actions.emit(AgentEvent::Prompt { text });
    }

    fn has_steering_in_flight(&self) -> bool {
        self.rpc.awaits(|purpose| matches!(purpose, Purpose::Steer(_)))
    }

    fn on_notification(&mut self, method: &str, params: &Value, actions: &mut Vec<Action>) {
        let is_main = params["threadId"] == *self.thread;
        let item = &params["item"];
        let is_from_model = method == "item/started" && item["type"] != "userMessage";
        if is_main && self.outcome.failure.is_some() && (is_from_model || method == "turn/completed") {
            self.outcome.recover();
            actions.push(Action::GiveUpAfter(None));
        }
        if let Some(message) = self.background.on_notification(method, params, is_main) {
            self.deliver(message, actions);
        }
        match method {
            "turn/started" if is_main => {
                self.turn = Turn::Running(params["turn"]["id"].text().to_owned());
                for message in std::mem::take(&mut self.waiting) {
                    self.steer(&message, false, actions);
                }
            }
            "turn/completed" if is_main => self.on_turn_end(&params["turn"], actions),
            "item/started" => self.on_tool_call(item, actions),
            "item/completed" => {
                if let Some(what) = self.running.remove(item["id"].text())
                    && item["status"] == "declined"
                {
                    self.outcome.deny(&what);
                }
                if is_main
                    && item["type"] == "agentMessage"
                    && let Some(text) = item["text"].string()
                {
                    self.last_message = Some(text.clone());
                    actions.emit(AgentEvent::Text { text });
                }
            }
            "thread/tokenUsage/updated" => self.on_usage(params, is_main, actions),
            "error" if is_main && params["willRetry"] == true => {
                if self.outcome.failure.is_none() {
                    actions.push(Action::GiveUpAfter(Some(RETRY_TIMEOUT)));
                }
                self.outcome.retry(failure_in(&params["error"]), 0, actions);
            }
            "serverRequest/resolved" => {
                let withdrawn = self.requests.remove_entry(&params["requestId"].to_string());
                actions.extend(withdrawn.map(|(id, _)| Action::Emit(AgentEvent::Withdrawn { id })));
            }
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"].map(|name| &params["rateLimits"][name]);
                let spent = windows.iter().filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                self.outcome.note_limit_reset(spent.filter_map(|window| window["resetsAt"].as_i64()).max());
                self.quota = windows_in(&params["rateLimits"]);
            }
            _ => {}
        }
    }

    /// Gives the model a message, in a new turn if the last one is over.
    fn deliver(&mut self, message: String, actions: &mut Vec<Action>) {
        if self.turn != Turn::Over {
            self.steer(&message, false, actions);
        } else if self.outcome.failure.is_none() {
            self.waiting.push(message);
            self.advance(actions);
        }
    }

    fn is_waiting_for_background(&self) -> bool {
        self.turn == Turn::Over && self.outcome.failure.is_none() && !self.background.is_empty()
    }

    fn on_tool_call(&mut self, item: &Value, actions: &mut Vec<Action>) {
        let paths: Vec<_> = item["changes"].items().iter().map(|change| change["path"].text()).collect();
        let (name, target) = match item["type"].text() {
            "commandExecution" => ("shell".to_owned(), tool_target(item)),
            "fileChange" => ("apply_patch".to_owned(), paths.join(" ")),
            "mcpToolCall" => {
                (format!("mcp__{}__{}", item["server"].text(), item["tool"].text()), tool_target(&item["arguments"]))
            }
            "webSearch" => ("web_search".to_owned(), tool_target(item)),
            "collabAgentToolCall" => (item["tool"].text().to_owned(), item["prompt"].text().to_owned()),
            _ => return,
        };
        self.outcome.tool_calls += 1;
        self.running.insert(item["id"].text().to_owned(), as_request(&format!("{name} {target}")));
        let edits = paths.into_iter().map(PathBuf::from).collect();
        actions.emit(AgentEvent::ToolCall { name, summary: shorten(&target, LONGEST_SUMMARY), edits });
    }

    /// The total also counts the runs that this one resumes, and the same total may be reported twice.
    fn on_usage(&mut self, params: &Value, is_main: bool, actions: &mut Vec<Action>) {
        let read = |reported: &Value| {
            let cached = reported["cachedInputTokens"].count();
            let written = reported["cacheWriteInputTokens"].count();
            Usage {
                model: if is_main { self.spec.model.clone() } else { None },
                input_tokens: reported["inputTokens"].count().saturating_sub(cached).saturating_sub(written),
                cache_read_tokens: cached,
                cache_write_tokens: written,
                output_tokens: reported["outputTokens"].count(),
                ..Usage::default()
            }
        };
        let total = read(&params["tokenUsage"]["total"]);
        let is_history = is_main && self.turn == Turn::Starting;
        let before = self.totals.insert(params["threadId"].text().to_owned(), total.clone());
        if !is_history && before.as_ref() != Some(&total) {
            actions.usage(
                before.map_or_else(|| read(&params["tokenUsage"]["last"]), |before| usage_since(&before, &total)),
            );
        }
    }

    fn on_turn_end(&mut self, turn: &Value, actions: &mut Vec<Action>) {
        self.turn = Turn::Over;
        self.outcome.is_complete = turn["status"] == "completed";
        self.outcome.failure = (turn["status"] == "failed").then(|| failure_in(&turn["error"]));
        for id in std::mem::take(&mut self.requests).into_keys() {
            actions.emit(AgentEvent::Withdrawn { id });
        }
        if let Some(text) = self.last_message.take()
            && self.outcome.is_complete
        {
            actions.emit(AgentEvent::Result { text });
        }
        if self.outcome.failure.is_some() { actions.push(Action::Done) } else { self.advance(actions) }
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, actions: &mut Vec<Action>) {
        let Some(request) = Request::new(id.clone(), method, params) else { return rpc::refuse(&id, method, actions) };
        let question = request.question(&self.running);
        self.requests.insert(question.id.clone(), request);
        if question.is_permission && self.spec.read_only {
            return self.answer(&question.id, Answer::Deny(String::new()), actions);
        }
        actions.emit(AgentEvent::Question(question));
    }
}

/// A window that is null has not changed.
fn windows_in(limits: &Value) -> Vec<Window> {
    let models =
        limits["limitId"].string().filter(|id| id != "codex").map(|id| limits["limitName"].string().unwrap_or(id));
    let read = |window: &Value| {
        Some(Window {
            minutes: window["windowDurationMins"].as_u64()?.try_into().ok()?,
            models: models.clone(),
            used_percent: window["usedPercent"].as_f64()?,
            resets_at: window["resetsAt"].as_i64().and_then(|second| jiff::Timestamp::from_second(second).ok()),
        })
    };
    ["primary", "secondary"].iter().filter_map(|name| read(&limits[name])).collect()
}

fn may_write(opened: &Value) -> bool {
    opened["sandbox"]["type"].as_str().is_some_and(|sandbox| sandbox != "readOnly")
}

fn failure_in(error: &Value) -> Failure {
    let info = &error["codexErrorInfo"];
    let nested = info.as_object().into_iter().flatten().find_map(|(_, fields)| fields["httpStatusCode"].as_u64());
    let status = match info.text() {
        "unauthorized" => Some(401),
        name if name.ends_with("LimitExceeded") => Some(429),
        _ => nested,
    };
    // While it retries, the message only counts the attempts.
    let message = error["additionalDetails"].string().unwrap_or_else(|| error["message"].text().to_owned());
    api_failure(status, &message)
}

impl Driver for Codex {
    fn start(&mut self, actions: &mut Vec<Action>) {
        let params = json!({ "clientInfo": { "name": "tommy", "version": RELEASE } });
        self.rpc.request(Purpose::Initialize, "initialize", params, actions);
    }

    fn on_line(&mut self, line: &str, actions: &mut Vec<Action>) {
        match self.rpc.read(line, actions) {
            Some(Incoming::Reply(purpose, reply)) => self.on_reply(purpose, reply, actions),
            Some(Incoming::Request { id, method, params }) => self.on_request(id, &method, params, actions),
            Some(Incoming::Notification { method, params }) => self.on_notification(&method, &params, actions),
            None => {}
        }
    }

    fn steer(&mut self, message: &str, interrupt: bool, actions: &mut Vec<Action>) -> Delivery {
        match &self.turn {
            Turn::Over if self.is_waiting_for_background() => {
                self.deliver(message.to_owned(), actions);
                Delivery::Sent
            }
            Turn::Over if !self.has_steering_in_flight() => Delivery::Undeliverable,
            Turn::Running(turn) if interrupt => {
                let params = json!({ "threadId": self.thread, "turnId": turn });
                self.rpc.request(Purpose::Interrupt, "turn/interrupt", params, actions);
                self.waiting.push(message.to_owned());
                self.turn = Turn::Interrupted;
                Delivery::Sent
            }
            Turn::Running(turn) => {
                let input = text_blocks([message]);
                let params = json!({ "threadId": self.thread, "expectedTurnId": turn, "input": input });
                self.rpc.request(Purpose::Steer(message.to_owned()), "turn/steer", params, actions);
                Delivery::Sent
            }
            _ => {
                self.waiting.push(message.to_owned());
                Delivery::Queued
            }
        }
    }

    fn answer(&mut self, question_id: &str, answer: Answer, actions: &mut Vec<Action>) {
        let Some(request) = self.requests.remove(question_id) else { return };
        // A refusal has no field for its reason, so the reason is sent as a message.
        if let Answer::Deny(reason) | Answer::Text(reason) = &answer
            && request.is_permission()
            && !reason.is_empty()
        {
            self.steer(reason, false, actions);
        }
        rpc::reply(&request.id, request.result(&answer), actions);
    }

    fn requested_command(&self, question_id: &str) -> Option<String> {
        self.requests.get(question_id)?.command_inside(&self.spec.dir)
    }

    fn awaited_commands(&self) -> Vec<String> {
        if self.is_waiting_for_background() { self.background.commands() } else { Vec::new() }
    }

    fn own_model(&self) -> Option<String> {
        self.own_model.clone()
    }

    fn take_quota(&mut self) -> Vec<Window> {
        std::mem::take(&mut self.quota)
    }

    fn finish(&mut self, exit_code: Option<i32>, stderr_tail: &str, actions: &mut Vec<Action>) -> Option<Failure> {
        if self.totals.is_empty() {
            self.outcome.note_no_answer(actions);
        }
        if let Some(command) = self.background.commands().first() {
            self.outcome.note_killed_command(command);
        }
        self.outcome.verdict(exit_code, stderr_tail)
    }
}
