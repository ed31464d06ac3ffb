//! What the owner of a project's memory can see and change. Every `id` may be cut to a unique prefix.

use serde::{Deserialize, Serialize};

use super::memory::{Brief, Briefing, Hit};
use crate::{Extended, op};

pub type Memory = Extended<Hit, Standing>;

/// Where a memory stands with its owner.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Standing {
    /// Enough of the id to name it, for now.
    pub short_id: String,
    /// How many briefings and prompts it was added to.
    pub briefed: u64,
    /// It is in every briefing, as a constraint is.
    pub pinned: bool,
    /// Tommy took it from a conversation, and nobody has confirmed it.
    pub inferred: bool,
    pub edited: bool,
    /// The id of the turn that it was taken from.
    pub turn: Option<String>,
    /// A turn's place in its session, from 1.
    pub position: Option<i64>,
    pub replaced_by: Option<String>,
}

/// What is pinned, and then the other notes and session records, newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListMemories {
    /// Turns and commits too.
    pub all: bool,
    /// Gives the best hits for this instead, of any kind.
    pub search: Option<String>,
    pub limit: usize,
}
op!(ListMemories, "memory.list" => MemoryList);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MemoryList {
    pub memories: Vec<Memory>,
    pub has_more: bool,
}

/// Gives the memory, and then the turns around it in their order.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShowMemory {
    pub id: String,
}
op!(ShowMemory, "memory.show" => Vec<Memory>);

/// Changes the text and keeps the id.
#[derive(Debug, Serialize, Deserialize)]
pub struct EditMemory {
    pub id: String,
    pub text: String,
}
op!(EditMemory, "memory.edit" => Memory);

#[derive(Debug, Serialize, Deserialize)]
pub struct PinMemory {
    pub id: String,
    pub pinned: bool,
}
op!(PinMemory, "memory.pin" => Memory);

/// Makes an inferred memory the owner's own.
#[derive(Debug, Serialize, Deserialize)]
pub struct ConfirmMemory {
    pub id: String,
}
op!(ConfirmMemory, "memory.confirm" => Memory);

/// Forgets a session's turns, its record and its notes.
#[derive(Debug, Serialize, Deserialize)]
pub struct ForgetSession {
    pub id: String,
}
op!(ForgetSession, "memory.forget_session" => ForgottenSession);

#[derive(Debug, Serialize, Deserialize)]
pub struct ForgottenSession {
    pub session: String,
    /// How many memories were deleted.
    pub forgotten: usize,
    /// Says so if memnos keeps copies that Tommy cannot delete.
    pub note: Option<String>,
}

/// A `Brief` whose reply also says why each memory is in it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ExplainBriefing {
    #[serde(flatten)]
    pub brief: Brief,
}
op!(ExplainBriefing, "memory.explain" => Extended<Briefing, Reasons>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reasons {
    /// In the briefing's order.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reason {
    pub id: String,
    pub why: String,
}
