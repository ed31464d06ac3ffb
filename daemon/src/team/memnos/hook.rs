//! Tells a running session, at its hooks, about the team's constraints that it has not been given.

use sqlx::types::Json;
use tommy_proto::{
    Result, SessionId,
    ops::{
        hook::{Hook, HookEvent},
        session::Session,
    },
    text::one_line,
};

use super::{Client, constraints, destination, namespaces, refresh};
use crate::{base::service::Core, state::config::Scope};

/// Limit (teams): Bytes of new team constraints at one hook. The rest follow at the next.
const BYTES_PER_HOOK: usize = 4000;
/// Limit (teams): Bytes of one new team constraint at a hook. It is cut.
const BYTES_PER_CONSTRAINT: usize = 1500;

/// Passages about the constraints that are new to this session.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<Vec<String>> {
    // A subagent's context never reaches the main agent, which would then count as told.
    if !hook.event.carries_context() || hook.agent_id.is_some() {
        return Ok(Vec::new());
    }
    let core = &scope.core;
    let Ok(Some(client)) = Client::of(scope) else { return Ok(Vec::new()) };
    if destination::of_session(core, &session.id).await?.is_none() {
        return Ok(Vec::new());
    }
    let names = namespaces::resolve(scope, client.address());
    let shared = names.searched.iter().filter(|name| **name == names.notes || Some(*name) != names.journal.as_ref());
    // Context that is added before a tool call reaches the model only after the call, so it is not worth a wait.
    if hook.event != HookEvent::PreToolUse {
        futures_util::future::join_all(shared.map(|namespace| refresh::for_hook(core, &client, namespace, hook.event)))
            .await;
    }

    let query = sqlx::query_scalar("SELECT id FROM memnos_told WHERE session_id = ?").bind(session.id.as_str());
    let told: Vec<String> = query.fetch_all(core.store.reader()).await?;
    let mut lines = String::new();
    let mut ids = Vec::new();
    let in_force = constraints::last_seen(scope, client.url(), &names.searched).await?;
    for constraint in in_force.iter().filter(|each| !each.is_ours && !told.contains(&each.id)) {
        let author = one_line(constraint.author.as_deref().unwrap_or("a teammate"), 60);
        // The mark is the one that briefings use, so a line that the agent repeats is never journalled.
        let line =
            format!("\n- {} (from {author} · mem:{})", one_line(&constraint.text, BYTES_PER_CONSTRAINT), constraint.id);
        if lines.len() + line.len() > BYTES_PER_HOOK {
            break;
        }
        lines.push_str(&line);
        ids.push(constraint.id.as_str());
    }
    mark_told(core, &session.id, &ids).await?;
    let passage = format!("Your team has recorded constraints for this project that you have not seen yet:{lines}");
    Ok(if ids.is_empty() { Vec::new() } else { vec![passage] })
}

/// Notes that the session has been given these constraints.
pub async fn mark_told(core: &Core, session: &SessionId, ids: &[&str]) -> Result<()> {
    if !ids.is_empty() {
        let sql = "INSERT OR IGNORE INTO memnos_told (session_id, id) SELECT ?, value FROM json_each(?)";
        sqlx::query(sql).bind(session.as_str()).bind(Json(ids)).execute(core.store.writer()).await?;
    }
    Ok(())
}
