//! One prompt on a utility backend, and the file that it may write.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::routing::Tier;
use crate::{SessionId, op};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExecuteSubtask {
    pub prompt: String,
    /// Default low.
    pub tier: Option<Tier>,
    /// Try the cheapest backend first (the default), or else go by the user's order.
    pub prefer_free: Option<bool>,
    /// A utility or endpoint that check_providers lists.
    pub provider_id: Option<String>,
    /// In seconds: 120 by default, 600 at most.
    pub timeout: Option<i64>,
    /// Reasoning effort, for a backend that takes one.
    pub effort: Option<String>,
    /// Write the answer to this file.
    pub target_file: Option<String>,
    pub task_id: Option<String>,
    pub wave_id: Option<String>,
    /// Ask the user to approve a target outside the workspace. It grants nothing by itself.
    pub allow_out_of_workspace: Option<bool>,
    /// write creates a file (the default); rewrite replaces one; blocks and patch edit one.
    pub mode: Option<WriteMode>,
    /// Accepted and ignored.
    pub convergence_target: Option<Convergence>,
}
op!(ExecuteSubtask, "delegate.execute" => Answered);

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Convergence {
    pub min_score: Option<f64>,
    pub max_rounds: Option<i64>,
    pub backoff_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WriteMode {
    #[default]
    Write,
    Rewrite,
    Blocks,
    Patch,
}

/// A question from the user, so their own harness may answer it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    pub question: String,
    pub tier: Option<Tier>,
    pub provider: Option<String>,
    pub timeout_seconds: Option<i64>,
}
op!(Ask, "delegate.ask" => Answered);

#[derive(Debug, Serialize, Deserialize)]
pub struct Answered {
    pub result: String,
    pub provider: String,
    pub provider_id: String,
    pub model: Option<String>,
    pub tier: Tier,
    pub is_free: bool,
    pub cost_rank: u32,
    pub fallback_used: bool,
    pub wall_time_seconds: f64,
    pub task_id: String,
    pub usage_estimate: UsageEstimate,
    /// The change that was written, if one was.
    pub all_diffs: Vec<FileDiff>,
    #[serde(flatten)]
    pub held: Option<Held>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageEstimate {
    /// With cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` is unknown.
    pub cost_usd: Option<f64>,
    /// The backend counted these tokens.
    pub measured: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub diff: String,
}

/// Nothing is written until the user approves.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub preview_token: String,
    pub next: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListSubtasks {}
op!(ListSubtasks, "delegate.list" => Subtasks);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subtasks {
    pub active_groups: Vec<Wave>,
    /// Newest first.
    pub recent: Vec<Subtask>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Wave {
    pub wave_id: Option<String>,
    pub tasks: Vec<Subtask>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subtask {
    pub task_id: String,
    pub wave_id: Option<String>,
    pub status: SubtaskStatus,
    pub provider: String,
    pub model: Option<String>,
    pub tier: Tier,
    /// Its start, without secrets.
    pub prompt: String,
    pub target_file: Option<String>,
    /// If a harness serves it.
    pub session: Option<SessionId>,
    pub error: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SubtaskStatus {
    Running,
    /// Paused, until it is resumed.
    Stopped,
    Done,
    Failed,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StopSubtask {
    pub task_id: String,
}
op!(StopSubtask, "delegate.stop" => Subtask);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResumeSubtask {
    pub task_id: String,
}
op!(ResumeSubtask, "delegate.resume" => Subtask);

/// The writes that wait for the user, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldWrites {
    /// Only this one, which must exist.
    pub token: Option<String>,
}
op!(HeldWrites, "delegate.held_writes" => Vec<Write>);

#[derive(Debug, Serialize, Deserialize)]
pub struct DecideWrite {
    pub token: String,
    pub approve: bool,
    /// The MCP server asked the person at the host, and they agreed. No tool argument sets this.
    #[serde(default)]
    pub confirmed: bool,
}
op!(DecideWrite, "delegate.decide_write" => Decided);

#[derive(Debug, Serialize, Deserialize)]
pub struct Decided {
    pub preview_token: String,
    pub path: String,
    pub applied: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InspectWriteAudit {
    /// 50 by default, 500 at most.
    pub limit: Option<i64>,
    /// Also the writes inside a workspace.
    #[schemars(skip)]
    pub all: bool,
}
op!(InspectWriteAudit, "delegate.write_audit" => WriteAudit);

#[derive(Debug, Serialize, Deserialize)]
pub struct WriteAudit {
    /// Newest first.
    pub entries: Vec<Write>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    pub token: String,
    pub task_id: String,
    pub path: String,
    /// The backend whose answer it is.
    pub provider: String,
    pub tier: Tier,
    pub mode: WriteMode,
    pub ts: Timestamp,
    /// `None` while it is held.
    pub grant_reason: Option<Grant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Workspace,
    ExtraPath,
    /// The project's `allow_out_of_workspace_writes`.
    TuneDbKey,
    UserApproval,
}
