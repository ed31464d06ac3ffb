//! Handoffs: passing a piece of work from one agent or person to another.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::op;

pub const NORMAL_PRIORITY: &str = "normal";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OfferHandoff {
    /// Any name for the work, such as its ticket
    pub task_id: String,
    pub to_harness: String,
    /// What is done, what is left, and what the receiver must know
    pub context_summary: String,
    #[serde(default)]
    pub expected_deliverable: String,
    #[serde(default = "normal_priority")]
    pub priority: String,
    #[serde(default)]
    pub namespace: String,
}
op!(OfferHandoff, "handoff.offer" => Recorded);

fn normal_priority() -> String {
    NORMAL_PRIORITY.into()
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MoveHandoff {
    pub handoff_id: String,
    /// accepted, in_progress, completed or escalated
    pub new_state: String,
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub namespace: String,
}
op!(MoveHandoff, "handoff.transition" => Recorded);

#[derive(Debug, Serialize, Deserialize)]
pub struct Recorded {
    /// Always true. tommy-orchestrator's callers look for it.
    pub ok: bool,
    pub hop_limit: u32,
    #[serde(flatten)]
    pub handoff: Handoff,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetHandoff {
    pub handoff_id: String,
    #[serde(default)]
    pub namespace: String,
}
op!(GetHandoff, "handoff.status" => Handoff);

/// Oldest first, and without their context.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListHandoffs {
    /// Include completed and escalated ones.
    pub all: bool,
    pub namespace: String,
}
op!(ListHandoffs, "handoff.list" => Vec<Handoff>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handoff {
    pub handoff_id: String,
    pub task_id: String,
    pub state: String,
    pub to_harness: String,
    pub hop: u32,
    pub is_terminal: bool,
    pub priority: String,
    pub context_summary: String,
    pub expected_deliverable: String,
    /// The offerer's notes that bear on the summary.
    pub context_bundle: String,
    pub namespace: String,
    pub history: Vec<Step>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub state: String,
    pub hop: u32,
    pub note: String,
    pub by: Option<String>,
    pub at: Option<Timestamp>,
}
