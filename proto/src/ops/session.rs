//! Starting, watching and steering runs of a harness.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tier::Tier;
use crate::{Empty, OsText, SessionId, op};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub state: State,
    pub harness: String,
    pub ticket: Option<String>,
    /// The harness's own, or 128 + N after signal N.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Why it failed or was stopped, or what it is blocked on.
    pub reason: Option<String>,
    pub mode: Mode,
    /// Whether a terminal is showing it.
    pub attached: bool,
    /// The task or `--about` text, without secrets and cut to a few kilobytes.
    pub task: Option<String>,
    pub tier: Option<Tier>,
    pub model: Option<String>,
    pub project_id: String,
    pub workspace: PathBuf,
    /// The session or swarm that started it.
    pub parent: Option<SessionId>,
    /// How many dispatches lie between the user and this session.
    pub depth: u32,
    /// Whether the harness was told not to ask for permission.
    pub skip_permissions: bool,
    /// It may look but not change, and so may whatever it starts.
    #[serde(default)]
    pub read_only: bool,
    /// The harness's own id for the conversation.
    pub native_id: Option<String>,
    pub resumed_from: Option<SessionId>,
    /// Counts from 1, and grows when the run escalates or moves to another harness.
    pub attempt: u32,
    /// Steering messages that the harness has not taken yet.
    pub queued_messages: u32,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl Session {
    pub fn can_attach(&self) -> bool {
        self.mode == Mode::Interactive && !self.state.is_final()
    }

    /// One of tommy-orchestrator's three forms, in which a signal is a negative number.
    pub fn mcp_status(&self) -> String {
        let code = self.signal.map(|signal| -signal).or(self.exit_code).filter(|&code| code != 0);
        match self.state {
            State::Done => "done".to_owned(),
            state if state.is_final() => format!("failed (exit {})", code.unwrap_or(1)),
            _ => "running".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    /// Waiting for someone.
    Blocked,
    Done,
    Failed,
    Stopped,
    /// Its keeper died.
    Lost,
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Blocked)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Lost => "lost",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Interactive,
    #[default]
    Headless,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub mode: Mode,
    /// A headless run's task, or what an interactive session is about.
    pub task: Option<String>,
    pub harness: Option<String>,
    pub tier: Option<Tier>,
    /// Marks the work as fit only for a harness that the user has declared local.
    pub sensitive: bool,
    pub ticket: Option<String>,
    /// Take the ticket on this machine alone if memnos is unreachable.
    pub local_lease: bool,
    /// Defaults to the caller's folder or project.
    pub workspace: Option<String>,
    /// Passed on to the harness.
    pub args: Vec<OsText>,
    pub timeout_seconds: Option<u64>,
    pub idle_seconds: Option<u64>,
    /// A command that checks the work. Over MCP, the name of a check from trusted config.
    pub verify: Option<String>,
    /// The most that the run may spend.
    pub budget_usd: Option<f64>,
    pub skip_briefing: bool,
    /// The finished session to continue.
    pub resume: Option<SessionId>,
    /// An interactive session gets a PTY like this one, or pipes if there is none.
    pub terminal: Option<Terminal>,
    /// Hold the harness back until the caller has attached, so that it misses no output.
    pub await_attach: bool,
}
op!(Launch, "session.launch" => Launched);

pub type ExtendedLaunch = crate::Extended<Launch, LaunchAdditions>;
op!(ExtendedLaunch, "session.launch" => Launched);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LaunchAdditions {
    /// The harness's own name for a model, in place of the tier's.
    pub model: Option<String>,
    /// Commands that a headless run may start without asking. Only a person can give these.
    pub allow: Vec<String>,
    /// Off the record: the session is told no memories, and leaves none.
    pub no_memory: bool,
    /// Start even in the reserve of a harness's quota, and fail at a usage limit instead of waiting for its reset.
    pub no_wait: bool,
    /// The tier that reviews cheap work which has passed its check, in place of `REVIEW`.
    pub review: Option<Tier>,
    /// For `tommy HARNESS`: only the memory is added, with no coordinator prompt and no other tools.
    pub lean: bool,
    /// Where the harness starts, if its own arguments then take it to the workspace.
    pub start_dir: Option<OsText>,
    /// Whether the session gets a worktree of its own. By default, `ISOLATE` decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolate: Option<bool>,
    /// The caller will answer a `StartKeeper` event.
    pub starts_keeper: bool,
}

/// Asks the caller to run `tommyd keep ID`, with a connection to the keeper's socket as its input and output.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartKeeper {
    pub start_keeper: SessionId,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Terminal {
    pub size: Size,
    /// The caller's terminal settings, if it has a terminal.
    pub settings: Option<TerminalSettings>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub rows: u16,
    pub cols: u16,
    #[serde(default)]
    pub pixels: (u16, u16),
}

/// The fields of a `termios`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TerminalSettings {
    pub input: u64,
    pub output: u64,
    pub local: u64,
    pub control_chars: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launched {
    #[serde(flatten)]
    pub session: Session,
    /// Detached sessions of the same project, which the user may have forgotten.
    pub detached: Vec<SessionId>,
    /// The names of the variables that were filled from secrets.
    pub secrets_resolved: Vec<String>,
    /// The namespace that tommy.yaml gives the run.
    pub namespace: Option<String>,
    pub corpus_gate: Option<serde_json::Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct List {
    /// Include finished sessions.
    pub all: bool,
    /// Keep only this many of the newest.
    pub limit: Option<u32>,
}
op!(List, "session.list" => Vec<Session>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Get {
    pub id: String,
}
op!(Get, "session.get" => Session);

/// The newest session that a person started in the caller's project.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Latest {
    /// Only one that a terminal can attach to. One that no terminal shows comes first.
    pub attachable: bool,
}
op!(Latest, "session.latest" => Session);

/// The detached session whose conversation a launch with these arguments would open a second time.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FindContinued {
    pub harness: Option<String>,
    pub args: Vec<OsText>,
}
op!(FindContinued, "session.find_continued" => Option<Session>);

/// What a finished session changed and cost.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summarise {
    pub id: String,
}
op!(Summarise, "session.summarise" => Summary);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// `None` if Tommy cannot tell, as outside git.
    pub files: Option<Vec<String>>,
    pub spend: super::spend::Totals,
}

/// Replies once the session has ended and is journalled.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    pub id: String,
}
op!(Wait, "session.wait" => Session);

/// Replies once nothing of the session is left running.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    pub id: String,
}
op!(Stop, "session.stop" => Session);

#[derive(Debug, Serialize, Deserialize)]
pub struct Tail {
    pub id: String,
    /// 0 means all that is kept, up to 4 MiB.
    pub lines: usize,
}
op!(Tail, "session.tail" => Output);

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub session: Session,
    pub output: String,
}

/// Sends the stored output as bytes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Logs {
    pub id: String,
    /// Go on until the session ends.
    #[serde(default)]
    pub follow: bool,
    /// How many bytes the caller has had already.
    #[serde(default)]
    pub offset: u64,
}
op!(Logs, "session.logs" => Empty);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Steer {
    pub id: String,
    #[serde(flatten)]
    pub steering: Steering,
}
op!(Steer, "session.steer" => Steered);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Steering {
    /// Finish up. The run is stopped when the budget is spent.
    WrapUp {
        budget_seconds: u64,
        message: Option<String>,
    },
    Pivot {
        message: String,
    },
    /// Answers the oldest open question or permission request.
    Answer {
        message: String,
    },
    /// Something that the agent should know, which does not change its goal.
    Inform {
        message: String,
    },
    Abort,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Steered {
    pub delivery: Delivery,
    /// Whether the harness has any channel open for steering.
    pub harness_connected: bool,
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Sent,
    /// It waits for the harness's next hook, turn or connection.
    Queued,
    Undeliverable,
}
