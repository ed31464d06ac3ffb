//! Gives one run Tommy's hooks, without touching the user's settings.

mod claude;
mod codex;
mod status_line;

use tommy_proto::{OsText, Result, ops::hook::WAKE_HOOK, sibling_binary};

use super::{Request, Style, profile::HookDialect, template::shell_quoted};

/// In seconds. `tommy hook` keeps a far shorter deadline of its own, so this only bounds a machine that has stalled.
const TIMEOUT: u32 = 30;

/// A hook that waits for a person gets a week.
const WAITING_TIMEOUT: u32 = 7 * 86_400;

const EVENTS: &str =
    "SessionStart SubagentStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop StopFailure SessionEnd";

/// The arguments that add the hooks. A forwarded flag that would displace one of Tommy's is taken out and merged.
pub(super) fn install(
    dialect: HookDialect,
    style: Style,
    is_conversation: bool,
    request: &Request,
    forwarded: &mut Vec<OsText>,
    instructions: &mut String,
) -> Result<Vec<OsText>> {
    let tommy = shell_quoted(&sibling_binary("tommy")?.to_string_lossy());
    // A one-shot run has no session, and SubagentStart is the only hook that can be answered without one.
    let mut events: Vec<&str> = if style == Style::OneShot { "SubagentStart" } else { EVENTS }.split(' ').collect();
    match dialect {
        HookDialect::Claude if is_conversation => events.extend(["PostToolUseFailure", WAKE_HOOK]),
        HookDialect::Codex if is_conversation => events.push("Interrupt"),
        _ => {}
    }
    let commands: Vec<_> = events.into_iter().map(|event| (event, format!("{tommy} hook {event}"))).collect();
    match dialect {
        HookDialect::Claude => claude::install(&commands, style, request, forwarded, instructions),
        HookDialect::Codex => codex::install(&commands, style, request, instructions),
    }
}
