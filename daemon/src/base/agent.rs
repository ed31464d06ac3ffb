//! What an agent does, in terms that are the same for every harness.
//!
//! Keepers write these types to disk, so a variant or field may be added, but never renamed or removed.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tommy_proto::ops::{quota::Window, session::Delivery};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEvent {
    /// The harness's own id for the conversation, and its transcript if it names one.
    Identified {
        native_id: Option<String>,
        transcript: Option<PathBuf>,
    },
    /// What the user or a steering message said.
    Prompt {
        text: String,
    },
    /// One whole message from the agent.
    Text {
        text: String,
    },
    ToolCall {
        name: String,
        summary: String,
        edits: Vec<PathBuf>,
    },
    /// Use since the previous `Usage` event, so that events add up.
    Usage(Usage),
    /// The run is blocked until this is answered.
    Question(Question),
    /// The harness no longer needs an answer.
    Withdrawn {
        id: String,
    },
    /// A remark of the harness, such as a retry or progress.
    Notice {
        text: String,
    },
    /// The agent's closing answer to a turn.
    Result {
        text: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub model: Option<String>,
    /// Without cached tokens.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// Only if the harness reports a price that it really knows.
    pub cost_usd: Option<f64>,
    pub estimated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub text: String,
    pub options: Vec<String>,
    /// Asks for permission to use a tool, so only a person may say yes.
    pub is_permission: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Allow,
    /// Also ends a question that nobody answered. The model is shown the reason.
    Deny(String),
    Text(String),
}

/// Why a run did not do its work, whatever its exit code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub reason: String,
    /// When a usage limit ends, if the harness says.
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Authentication,
    UsageLimit,
    Api,
    ToolsDenied,
    Timeout,
    CheckFailed,
    #[serde(other)]
    Other,
}

impl Failure {
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), resets_at: None }
    }
}

/// Speaks one harness's headless protocol. It does no I/O: the keeper feeds it lines and carries out its actions.
pub trait Driver: Send {
    /// If so, standard output is not the run's output; the driver's events are.
    fn stdout_is_protocol(&self) -> bool {
        true
    }

    fn start(&mut self, actions: &mut Vec<Action>);

    /// A line of standard output.
    fn on_line(&mut self, line: &str, actions: &mut Vec<Action>);

    /// Gives the agent a message. With `interrupt`, what it is doing is abandoned where the protocol allows.
    fn steer(&mut self, message: &str, interrupt: bool, actions: &mut Vec<Action>) -> Delivery;

    fn answer(&mut self, question_id: &str, answer: Answer, actions: &mut Vec<Action>);

    /// The whole shell command that an open permission request is for. A question's text is cut and redacted.
    fn requested_command(&self, _question_id: &str) -> Option<String> {
        None
    }

    /// The commands that the agent left running when its turn ended, while the run waits for nothing but them.
    fn awaited_commands(&self) -> Vec<String> {
        Vec::new()
    }

    /// The model of the user's own settings, if the run uses it in place of the one that it was launched with.
    fn own_model(&self) -> Option<String> {
        None
    }

    /// What the harness has said of its subscription's windows since the last call.
    fn take_quota(&mut self) -> Vec<Window> {
        Vec::new()
    }

    /// Called once, after the process has gone. `None` is success. `exit_code` is `None` if the keeper had to end it.
    fn finish(&mut self, exit_code: Option<i32>, stderr_tail: &str, actions: &mut Vec<Action>) -> Option<Failure>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Write this, and a newline, to the harness's standard input.
    Send(String),
    /// The harness has all the input that it will get, and may take as long as it needs.
    CloseStdin,
    Emit(AgentEvent),
    /// The work is over. Standard input is closed, and a harness that lingers is ended.
    Done,
    /// The run has failed, and waiting for retries is pointless. The harness is ended now.
    GiveUp,
    /// Give up after this long, unless a later one replaces it. `None` lifts it.
    GiveUpAfter(Option<Duration>),
}

/// Text for the model. Harnesses take a message that starts with `/` for a command of their own, and aider runs one
/// that starts with `!` in a shell.
pub fn as_message(text: &str) -> String {
    if text.trim_start().starts_with(['/', '!']) { format!("Message: {text}") } else { text.to_owned() }
}
