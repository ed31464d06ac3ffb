//! Codex's app-server. `codex exec` takes no message once it has started, and cannot ask for permission.

mod background;
pub(crate) mod flags;
mod thread;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tommy_proto::{RELEASE, ops::session::Delivery};

use self::background::Background;
use super::{
    Actions, LONGEST_QUESTION, LONGEST_SUMMARY, Lenient, OWN_MODEL_HINT, as_request, gist, growth,
    outcome::{Outcome, api_failure},
    rpc::{self, Incoming, Rpc},
    shorten,
};
use crate::base::agent::{Action, AgentEvent, Answer, Driver, Failure, FailureKind, Question, Usage};

/// Codex does not say how long it will wait before a retry, and obeys a `retry-after` of an hour in silence.
/// Limit (harnesses): Time that Codex may go on retrying. The run fails with the cause.
const RETRY_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub task: String,
    pub dir: PathBuf,
    pub model: Option<String>,
    pub resume: Option<String>,
    pub read_only: bool,
    /// The model is a tier's built-in one, which the user neither named nor pinned.
    pub model_is_built_in: bool,
    /// Besides, the tier is only the router's guess.
    pub model_is_guess: bool,
    /// The settings of `--profile`.
    pub profile: Map<String, Value>,
    pub added_dirs: Vec<PathBuf>,
    pub images: Vec<PathBuf>,
    /// A file that a read-only run can do without.
    pub denied_file: Option<PathBuf>,
    /// A hook carries these, unless the user has turned hooks off.
    pub instructions: String,
}

#[derive(Default)]
pub(super) struct Codex {
    spec: Spec,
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
    /// What goes before the first message.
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

struct Request {
    id: Value,
    kind: RequestKind,
    params: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum RequestKind {
    Approval,
    WiderSandbox,
    McpApproval,
    UserInput,
}

impl Codex {
    pub(super) fn new(spec: Spec) -> Self {
        Self { waiting: vec![spec.task.clone()], spec, ..Self::default() }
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
                let reason = "Codex's settings do not let this run be made read-only";
                self.outcome.give_up(Failure::new(FailureKind::Other, reason), actions);
            }
            (Purpose::OpenThread, Ok(opened)) => {
                let thread = &opened["thread"];
                self.thread = thread["id"].text().to_owned();
                self.spec.model = opened["model"].string().or(self.spec.model.take());
                let transcript = thread["path"].string().map(PathBuf::from);
                actions.emit(AgentEvent::Identified { native_id: thread["id"].string(), transcript });
                self.go_on(actions);
            }
            (Purpose::Steer(message), reply) => {
                match reply {
                    Ok(_) => actions.emit(AgentEvent::Prompt { text: message }),
                    // The turn ended first.
                    Err(_) => self.waiting.push(message),
                }
                if self.turn == Turn::Over && self.outcome.failure.is_none() {
                    self.go_on(actions);
                }
            }
            (Purpose::StartTurn, Ok(_)) | (Purpose::Interrupt, _) => {}
            (_, Err(error)) => {
                let reason = format!("Codex could not start: {}", shorten(error["message"].text(), LONGEST_QUESTION));
                self.outcome.give_up(Failure::new(FailureKind::Other, reason), actions);
            }
        }
    }

    fn open_thread(&mut self, config: &Value, actions: &mut Vec<Action>) {
        let opening = thread::opening(&self.spec, config);
        self.own_model = opening.own_model.filter(|own| self.spec.model.as_ref().is_some_and(|chosen| chosen != own));
        if let Some(model) = &self.own_model {
            actions.notice(&format!("using {model}, {OWN_MODEL_HINT}"));
        }
        if opening.has_hooks_off && !self.spec.instructions.is_empty() {
            self.preface = Some(std::mem::take(&mut self.spec.instructions));
        }
        self.rpc.request(Purpose::OpenThread, opening.method, opening.params, actions);
    }

    /// Starts a turn if there is anything to say, and otherwise ends the run, once nothing is left running.
    fn go_on(&mut self, actions: &mut Vec<Action>) {
        if self.waiting.is_empty() {
            if !self.has_steering_in_flight() && self.background.is_empty() {
                actions.push(Action::Done);
            }
            return;
        }
        let text = std::mem::take(&mut self.waiting).join("\n\n");
        (self.turn, self.outcome.is_complete) = (Turn::Starting, false);
        let texts = self.preface.take().into_iter().chain([text.clone()]);
        let mut input: Vec<_> = texts.map(|text| json!({ "type": "text", "text": text })).collect();
        input.extend(
            self.spec.images.drain(..).map(|path| json!({ "type": "localImage", "path": path.to_string_lossy() })),
        );
        let params = json!({ "threadId": self.thread, "input": input });
        self.rpc.request(Purpose::StartTurn, "turn/start", params, actions);
        actions.emit(AgentEvent::Prompt { text });
    }

    fn has_steering_in_flight(&self) -> bool {
        self.rpc.awaits(|purpose| matches!(purpose, Purpose::Steer(_)))
    }

    fn on_notification(&mut self, method: &str, params: &Value, actions: &mut Vec<Action>) {
        let (is_main, item) = (params["threadId"] == *self.thread, &params["item"]);
        let is_from_model = method == "item/started" && item["type"] != "userMessage";
        if is_main && self.outcome.failure.is_some() && (is_from_model || method == "turn/completed") {
            self.outcome.recover();
            actions.push(Action::GiveUpAfter(None));
        }
        if let Some(news) = self.background.on_notification(method, params, is_main) {
            self.tell(news, actions);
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
                if let Some(what) = self.running.remove(item["id"].text()).filter(|_| item["status"] == "declined") {
                    self.outcome.deny(&what);
                }
                if let Some(text) = item["text"].string().filter(|_| is_main && item["type"] == "agentMessage") {
                    self.last_message = Some(text.clone());
                    actions.emit(AgentEvent::Text { text });
                }
            }
            "thread/tokenUsage/updated" => self.on_usage(params, is_main, actions),
            "error" if is_main && params["willRetry"] == true => {
                if self.outcome.failure.is_none() {
                    actions.push(Action::GiveUpAfter(Some(RETRY_PATIENCE)));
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
                let second = spent.filter_map(|window| window["resetsAt"].as_i64()).max();
                self.outcome.resets_at = second.and_then(|second| Timestamp::from_second(second).ok());
            }
            _ => {}
        }
    }

    /// Gives the model a message, in a new turn if the last one is over.
    fn tell(&mut self, message: String, actions: &mut Vec<Action>) {
        if self.turn != Turn::Over {
            self.steer(&message, false, actions);
        } else if self.outcome.failure.is_none() {
            self.waiting.push(message);
            self.go_on(actions);
        }
    }

    fn is_waiting_for_background(&self) -> bool {
        self.turn == Turn::Over && self.outcome.failure.is_none() && !self.background.is_empty()
    }

    fn on_tool_call(&mut self, item: &Value, actions: &mut Vec<Action>) {
        let paths: Vec<_> = item["changes"].items().iter().map(|change| change["path"].text()).collect();
        let (name, target) = match item["type"].text() {
            "commandExecution" => ("shell".to_owned(), gist(item)),
            "fileChange" => ("apply_patch".to_owned(), paths.join(" ")),
            "mcpToolCall" => {
                (format!("mcp__{}__{}", item["server"].text(), item["tool"].text()), gist(&item["arguments"]))
            }
            "webSearch" => ("web_search".to_owned(), gist(item)),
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
            let (cached, written) = (reported["cachedInputTokens"].count(), reported["cacheWriteInputTokens"].count());
            Usage {
                model: self.spec.model.clone().filter(|_| is_main),
                input_tokens: reported["inputTokens"].count().saturating_sub(cached).saturating_sub(written),
                cache_read_tokens: cached,
                cache_write_tokens: written,
                output_tokens: reported["outputTokens"].count(),
                ..Usage::default()
            }
        };
        let (total, last) = (read(&params["tokenUsage"]["total"]), read(&params["tokenUsage"]["last"]));
        let is_history = is_main && self.turn == Turn::Starting;
        let before = self.totals.insert(params["threadId"].text().to_owned(), total.clone());
        if !is_history && before.as_ref() != Some(&total) {
            actions.usage(before.map_or(last, |before| growth(&before, &total)));
        }
    }

    fn on_turn_end(&mut self, turn: &Value, actions: &mut Vec<Action>) {
        self.turn = Turn::Over;
        self.outcome.is_complete = turn["status"] == "completed";
        self.outcome.failure = (turn["status"] == "failed").then(|| failure_in(&turn["error"]));
        for id in std::mem::take(&mut self.requests).into_keys() {
            actions.emit(AgentEvent::Withdrawn { id });
        }
        if let Some(text) = self.last_message.take().filter(|_| self.outcome.is_complete) {
            actions.emit(AgentEvent::Result { text });
        }
        if self.outcome.failure.is_some() { actions.push(Action::Done) } else { self.go_on(actions) }
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, actions: &mut Vec<Action>) {
        let (questions, reason) = (params["questions"].items(), params["reason"].text());
        let (kind, text) = match method {
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                let command = params["command"].string().map(|command| format!("shell {command}"));
                let what = command.or_else(|| self.running.get(params["itemId"].text()).cloned());
                (RequestKind::Approval, what.unwrap_or_default())
            }
            "item/permissions/requestApproval" => (RequestKind::WiderSandbox, params["permissions"].to_string()),
            "mcpServer/elicitation/request" => (RequestKind::McpApproval, params["message"].text().to_owned()),
            "item/tool/requestUserInput" => {
                let asked: Vec<_> = questions.iter().map(|question| question["question"].text()).collect();
                (RequestKind::UserInput, asked.join(" "))
            }
            _ => return rpc::refuse(&id, method, actions),
        };
        let text = as_request(&if reason.is_empty() { text } else { format!("{text} ({reason})") });
        let options = questions.iter().flat_map(|question| question["options"].items());
        let options = options.filter_map(|option| option["label"].string()).collect();
        let question = Question { id: id.to_string(), text, options, is_permission: kind != RequestKind::UserInput };
        self.requests.insert(question.id.clone(), Request { id, kind, params });
        if question.is_permission && self.spec.read_only {
            return self.answer(&question.id, Answer::Deny(String::new()), actions);
        }
        actions.emit(AgentEvent::Question(question));
    }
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
    fn stdout_is_protocol(&self) -> bool {
        true
    }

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
                self.tell(message.to_owned(), actions);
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
                let input = json!([{ "type": "text", "text": message }]);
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
        let Some(Request { id, kind, params }) = self.requests.remove(question_id) else { return };
        let (is_allowed, text) = match answer {
            Answer::Allow => (true, "yes".to_owned()),
            Answer::Deny(text) | Answer::Text(text) => (false, text),
        };
        let decision = if is_allowed { "accept" } else { "decline" };
        let result = match kind {
            RequestKind::Approval => json!({ "decision": decision }),
            RequestKind::McpApproval => json!({ "action": decision, "content": {} }),
            RequestKind::WiderSandbox if is_allowed => json!({ "permissions": params["permissions"], "scope": "turn" }),
            RequestKind::WiderSandbox => json!({ "permissions": {} }),
            RequestKind::UserInput => {
                let answers = params["questions"].items().iter();
                let answers = answers.map(|question| (question["id"].text(), json!({ "answers": [text] })));
                json!({ "answers": answers.collect::<Value>() })
            }
        };
        // A refusal has no field for its reason.
        if !is_allowed && kind != RequestKind::UserInput && !text.is_empty() {
            self.steer(&text, false, actions);
        }
        rpc::reply(&id, result, actions);
    }

    fn requested_command(&self, question_id: &str) -> Option<String> {
        let params = &self.requests.get(question_id).filter(|request| request.kind == RequestKind::Approval)?.params;
        // The model chooses the folder, and the same command means something else outside the workspace.
        let folder = PathBuf::from(params["cwd"].text());
        let stays_inside = folder.starts_with(&self.spec.dir) && !folder.iter().any(|part| part == "..");
        if stays_inside { params["command"].string() } else { None }
    }

    fn awaited_commands(&self) -> Vec<String> {
        if self.is_waiting_for_background() { self.background.commands() } else { Vec::new() }
    }

    fn own_model(&self) -> Option<String> {
        self.own_model.clone()
    }

    fn finish(&mut self, exit_code: Option<i32>, stderr_tail: &str, _: &mut Vec<Action>) -> Option<Failure> {
        if let Some(command) = self.background.commands().first() {
            self.outcome.cut_short(command);
        }
        self.outcome.verdict(exit_code, stderr_tail)
    }
}
