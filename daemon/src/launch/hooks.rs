//! The daemon's answer to a hook: what the agent should know now, and whether its edit may go ahead.

use tommy_proto::{
    Result,
    ops::hook::{Hook, HookEvent, HookReply},
};

use crate::{config::Scope, lease, memnos, memory, routing, service::Context, session};

pub async fn handle(cx: Context, hook: Hook) -> Result<HookReply> {
    let session = match cx.caller.session() {
        Some(id) => session::get_unfinished(&cx.core, &id).await?,
        None => None,
    };
    let is_edit = hook.event == HookEvent::PreToolUse && !hook.edits.is_empty();
    let mut reply = HookReply::default();
    if session.is_none() && !is_edit {
        return Ok(reply);
    }
    // The agent may have moved to any folder, but the session's project has not changed.
    let workspace = session.as_ref().map(|session| session.workspace.to_string_lossy()).unwrap_or_default();
    let scope = Scope::at(&cx, &workspace).await?;
    if let Some(session) = &session {
        reply = or_nothing(lease::on_hook(&scope, session, &hook).await);
        if !cx.caller.no_memory {
            reply.context.extend(or_nothing(memnos::on_hook(&scope, session, &hook).await));
            reply.context.extend(or_nothing(memory::on_hook(&scope, session, &hook).await));
        }
    }
    if is_edit && reply.deny.is_none() {
        reply.deny = or_nothing(routing::on_hook(&scope, &hook).await).deny;
    }
    Ok(reply)
}

/// One part's failure must not cost the agent what the others have to say.
fn or_nothing<T: Default>(result: Result<T>) -> T {
    result.inspect_err(|error| tracing::warn!("answering a hook: {error}")).unwrap_or_default()
}
