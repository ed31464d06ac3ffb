//! What a harness's hook reports, and what it is told.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Extended, op};

/// Goes to the session's keeper, which records it, and to the daemon, which adds what it knows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub event: HookEvent,
    /// The harness's own id for the conversation.
    pub native_id: Option<String>,
    pub transcript: Option<PathBuf>,
    /// Set when a subagent, and not the main agent, caused the event. A subagent's start is a `SessionStart` with this.
    pub agent_id: Option<String>,
    pub prompt: Option<String>,
    pub tool: Option<String>,
    /// The files that an editing tool is about to write, made absolute.
    pub edits: Vec<PathBuf>,
    /// Why a turn failed, or what the harness is waiting for.
    pub message: Option<String>,
}
op!(Hook, "hook" => HookReply);

/// A `Hook` with the fields that were added since it was released.
pub type ExtendedHook = Extended<Hook, HookDetails>;
op!(ExtendedHook, "hook" => HookReply);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HookDetails {
    /// Why a conversation starts: `startup`, `resume`, `clear` or `compact`.
    pub source: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    Stop,
    StopFailure,
    SessionEnd,
    #[default]
    #[serde(other)]
    Other,
}

impl HookEvent {
    /// Whether the harness passes this hook's added context on to the model.
    pub fn carries_context(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit | Self::PreToolUse | Self::PostToolUse)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookReply {
    /// Passages for the model's next request.
    pub context: Vec<String>,
    /// Why the tool call must not happen.
    pub deny: Option<String>,
}
