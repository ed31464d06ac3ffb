//! What a harness's hook reports, and what it is told.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// The event as the harness names it, which `HookEvent` may not know.
    pub name: String,
    /// The folder that the agent works in.
    pub cwd: Option<PathBuf>,
    /// The harness's own name for the conversation.
    pub title: Option<String>,
    /// At the end of a turn.
    pub last_answer: Option<String>,
    /// At the end of a turn: subagents work on in the background.
    pub has_subagents_running: bool,
    /// The kind of a notification, such as `idle_prompt`.
    pub notification: Option<String>,
    /// Of a permission request or a tool call that begins, unless it is long.
    pub tool_input: Value,
    /// The same in every hook about one tool call.
    pub input_hash: Option<u64>,
}

/// The name of the hook that waits in the background for a message, and wakes Claude Code with it.
pub const WAKE_HOOK: &str = "Wake";

/// A keeper sends an empty event first if it may take any time to reply.
pub type ExtendedHookReply = Extended<HookReply, HookReplyDetails>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HookReplyDetails {
    /// The answer to a permission request, in Claude Code's form.
    pub decision: Option<Value>,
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
