//! The daemon's answer to a hook: what the agent should know now, and whether its edit may go ahead.

use tommy_proto::{
    Result,
    ops::{
        hook::{ExtendedHook, HookEvent, HookReply},
        session::Session,
    },
};

use super::{attempt::Recipe, workspace};
use crate::{
    base::service::Context,
    decide::routing,
    knowledge::memory,
    state::{config::Scope, session},
    team::{lease, memnos},
};

pub(super) async fn handle(cx: Context, hook: ExtendedHook) -> Result<HookReply> {
    let session = match cx.caller.session() {
        Some(id) => session::get_unfinished(&cx.core, &id).await?,
        None => None,
    };
    let follow_turn = workspace::follow_hook(&cx, session.as_ref(), &hook);
    // Whatever a Stop hook is told makes the agent go on.
    let reply = async {
        if hook.event.carries_context() { answer(&cx, session.as_ref(), &hook).await } else { Ok(HookReply::default()) }
    };
    tokio::join!(follow_turn, reply).1
}

async fn answer(cx: &Context, session: Option<&Session>, hook: &ExtendedHook) -> Result<HookReply> {
    let is_edit = hook.event == HookEvent::PreToolUse && !hook.edits.is_empty();
    let is_subagent_start = hook.event == HookEvent::SessionStart && hook.agent_id.is_some();
    let mut reply = HookReply::default();
    if session.is_none() && !is_edit && !is_subagent_start {
        return Ok(reply);
    }
    // The agent may have moved to any folder, but the session's project has not changed.
    let workspace = session.map(|session| session.workspace.to_string_lossy()).unwrap_or_default();
    let scope = Scope::at(cx, &workspace).await?;
    if let Some(session) = session {
        reply = or_default(lease::on_hook(&scope, session, hook).await);
    }
    if !session::is_caller_off_record(cx).await? {
        if is_subagent_start {
            reply.context.push(or_default(memory::constraints::for_subagent(&scope).await));
        } else if let Some(session) = session {
            // These come first, since memnos would otherwise tell some of them as well.
            reply.context.push(or_default(missing_constraints(&scope, session, hook).await));
            let (from_team, recalled) =
                tokio::join!(memnos::on_hook(&scope, session, hook), memory::on_hook(&scope, session, hook));
            reply.context.extend(or_default(from_team).into_iter().chain(or_default(recalled)));
        }
        reply.context.retain(|passage| !passage.is_empty());
    }
    if is_edit && reply.deny.is_none() {
        reply.deny = or_default(routing::on_hook(&scope, hook).await).deny;
    }
    Ok(reply)
}

/// Empty unless the conversation has just been cleared, compacted or exchanged for another.
async fn missing_constraints(scope: &Scope, session: &Session, hook: &ExtendedHook) -> Result<String> {
    let paths = &scope.core.paths;
    let prompt = paths.run_files(&session.id).join("prompt.md");
    let mut files = Vec::new();
    match (hook.event, hook.added.source.as_deref()) {
        (HookEvent::SessionStart, Some("clear" | "compact")) => files.push(prompt),
        (HookEvent::SessionStart, Some("resume")) => {
            files.extend(hook.transcript.clone());
            // A lean run leaves a conversation its first briefing, so that the prompt cache holds.
            if !Recipe::load(paths, &session.id)?.is_lean {
                files.push(prompt);
            }
        }
        _ => return Ok(String::new()),
    }
    memory::constraints::missing_from(scope, &session.id, files).await
}

/// One part's failure must not cost the agent what the others have to say.
fn or_default<T: Default>(result: Result<T>) -> T {
    result.inspect_err(|error| tracing::warn!("answering a hook: {error}")).unwrap_or_default()
}
