//! Keeps a copy of the team's constraints, and tells running sessions about the ones they have not been given.

use sqlx::types::Json;
use tommy_proto::{
    Result, SessionId,
    ops::{
        hook::{Hook, HookEvent},
        session::Session,
    },
    text::one_line,
};

use super::{
    Client, Remote, namespaces, records, refresh,
    rows::{self, Page, Row},
};
use crate::{base::service::Core, state::config::Scope};

/// What does not fit follows at the next hook.
/// Limit (teams): Bytes of new team constraints at one hook. The rest follow at the next.
const BYTES_PER_HOOK: usize = 4000;
/// Limit (teams): Bytes of one new team constraint at a hook. It is cut.
const BYTES_PER_CONSTRAINT: usize = 1500;

/// Passages about the constraints that are new to this session.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<Vec<String>> {
    // A subagent's context never reaches the main agent, which would then count as told.
    let is_heard = hook.event.carries_context() && hook.agent_id.is_none();
    let core = &scope.core;
    let Some(client) = Client::of(scope).ok().flatten().filter(|_| is_heard) else { return Ok(Vec::new()) };
    if super::destination::of_session(core, &session.id).await?.is_none() {
        return Ok(Vec::new());
    }
    let names = namespaces::resolve(scope, client.address());
    let shared = names.searched.iter().filter(|name| **name == names.notes || Some(*name) != names.journal.as_ref());
    // What is said before a tool call reaches the model no sooner than what is said after it.
    if hook.event != HookEvent::PreToolUse {
        futures_util::future::join_all(shared.map(|namespace| refresh::for_hook(core, &client, namespace))).await;
    }

    let query = sqlx::query_scalar("SELECT id FROM memnos_told WHERE session_id = ?").bind(session.id.as_str());
    let told: Vec<String> = query.fetch_all(core.store.reader()).await?;
    let (mut lines, mut ids) = (String::new(), Vec::new());
    let in_force = last_seen(scope, client.url(), &names.searched).await?;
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

/// Those of all the project's namespaces. Empty if there is no memnos.
pub(crate) async fn constraints_last_seen(scope: &Scope) -> Result<Vec<Remote>> {
    let Ok(Some(client)) = Client::of(scope) else { return Ok(Vec::new()) };
    last_seen(scope, client.url(), &namespaces::resolve(scope, client.address()).searched).await
}

pub(super) async fn last_seen(scope: &Scope, url: &str, namespaces: &[String]) -> Result<Vec<Remote>> {
    let mut pages = Vec::new();
    for namespace in namespaces {
        pages.push(Page { namespace: namespace.clone(), rows: stored(&scope.core, url, namespace).await? });
    }
    records::recognise(scope, rows::constraints(&pages)).await
}

/// Keeps those of a reply's rows that are in force.
pub(super) async fn store(core: &Core, url: &str, namespace: &str, rows: &[Row]) -> Result<()> {
    let mut in_force: Vec<Row> = rows.iter().filter(|row| rows::is_in_force(row)).cloned().collect();
    for row in &mut in_force {
        row.content = crate::base::redact::text(&row.content).into_owned();
    }
    if in_force != stored(core, url, namespace).await? {
        let sql = "INSERT OR REPLACE INTO memnos_constraints (url, namespace, rows) VALUES (?, ?, ?)";
        sqlx::query(sql).bind(url).bind(namespace).bind(Json(&in_force)).execute(core.store.writer()).await?;
    }
    refresh::note_search(core, url, namespace);
    Ok(())
}

pub(super) async fn stored(core: &Core, url: &str, namespace: &str) -> Result<Vec<Row>> {
    let query = sqlx::query_scalar("SELECT rows FROM memnos_constraints WHERE url = ? AND namespace = ?");
    let rows: Option<Json<Vec<Row>>> = query.bind(url).bind(namespace).fetch_optional(core.store.reader()).await?;
    Ok(rows.map(|rows| rows.0).unwrap_or_default())
}
