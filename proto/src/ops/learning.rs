//! Agents that are drafted from repeated work, and a person's decisions about them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::op;

/// A draft, and once it is approved, an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Agent {
    /// Its number in the approval queue.
    pub id: i64,
    pub agent_id: String,
    pub name: String,
    pub fingerprint: String,
    pub status: Status,
    pub lane: Lane,
    /// The root of the project that it was drafted in.
    pub project_id: String,
    /// The wording that its tasks share.
    pub pattern: String,
    pub instructions_preview: String,
    /// Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    pub merged_into: Option<String>,
    /// The skill file that approval wrote.
    pub skill_path: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Merged,
    /// It was approved, and then switched off.
    Retired,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Merged => "merged",
            Self::Retired => "retired",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Work that the low tier does well, in one project.
    #[serde(rename = "cost_lane")]
    Cost,
    Project,
    /// Applies in every project.
    Shared,
}

impl Lane {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cost => "cost_lane",
            Self::Project => "project",
            Self::Shared => "shared",
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListQueue {
    /// A folder of the project, such as ".".
    pub project_id: String,
    /// 25 if left out.
    #[serde(default)]
    #[schemars(range(min = 1, max = 100))]
    pub limit: Option<u32>,
    /// Also list drafts that have been decided.
    #[serde(default)]
    pub all: bool,
}
op!(ListQueue, "learning.queue" => Queue);

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    pub count: usize,
    pub items: Vec<Agent>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShowDraft {
    pub project_id: String,
    pub queue_id: i64,
}
op!(ShowDraft, "learning.show" => Agent);

#[derive(Debug, Serialize, Deserialize)]
pub struct Decide {
    pub project_id: String,
    pub queue_id: i64,
    #[serde(flatten)]
    pub decision: Decision,
    /// A name that the caller gives. The audit log keeps it beside the user's own.
    #[serde(default)]
    pub operator_id: Option<String>,
    #[serde(default)]
    pub reason: Option<String>,
    /// The MCP server asked the person at the host, who agreed. No tool argument sets this.
    #[serde(default)]
    pub confirmed: bool,
}
op!(Decide, "learning.decide" => Agent);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    Approve {
        /// Replaces the drafted guidance.
        guidance: Option<String>,
    },
    Reject,
    /// Lets an approved agent serve this draft's tasks too.
    Merge {
        into: String,
    },
    Retire,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Summary {}
op!(Summary, "learning.summary" => Agents);

/// This project's, and the shared ones.
#[derive(Debug, Serialize, Deserialize)]
pub struct Agents {
    pub total: usize,
    pub active: Vec<Agent>,
    pub pending: Vec<Agent>,
    pub rejected: Vec<Agent>,
    pub approval_queue_length: usize,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PatternHealth {
    /// A folder of the project. This project if left out.
    #[serde(default)]
    pub project_id: String,
}
op!(PatternHealth, "learning.health" => Health);

#[derive(Debug, Serialize, Deserialize)]
pub struct Health {
    pub patterns_tracked: usize,
    /// Those that pass a lane's gates now.
    pub mature_patterns: usize,
    /// The others.
    pub pending_proof: usize,
    pub draft_proposals: usize,
    pub active_agents: usize,
    /// The share of routed tasks that have an outcome.
    pub outcome_coverage_percentage: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditLog {
    /// Only this agent's events.
    #[serde(default)]
    pub agent_id: Option<String>,
    /// 50 if left out.
    #[serde(default)]
    #[schemars(range(min = 1, max = 100))]
    pub limit: Option<u32>,
}
op!(AuditLog, "learning.audit" => Events);

#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    /// Newest first.
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub agent_id: String,
    pub event_type: String,
    pub created_at: Timestamp,
    pub details: Value,
}
