//! What has been learned, for reading.

use serde_json::Value;
use sqlx::types::Json;
use tommy_proto::{
    Result,
    ops::learning::{
        Agent, Agents, AuditLog, Event, Events, Health, ListQueue, PatternHealth, Queue, ShowDraft, Status, Summary,
    },
};

use super::{agents, proposals};
use crate::{
    base::{redact, service::Context, store},
    decide::routing,
    state::config::Scope,
};

/// Limit (learned agents): Entries in a list of drafts or of the audit log. A larger `limit` gives this many.
const MAX_LIMIT: u32 = 100;

pub(super) async fn queue(cx: Context, op: ListQueue) -> Result<Queue> {
    let mut items = listed(&Scope::at(&cx, &op.project_id).await?).await?;
    items.retain(|agent| op.all || agent.status == Status::Pending);
    items.sort_by_key(|agent| agent.status != Status::Pending);
    items.truncate(op.limit.unwrap_or(25).clamp(1, MAX_LIMIT) as usize);
    Ok(Queue { count: items.len(), items })
}

pub(super) async fn show(cx: Context, op: ShowDraft) -> Result<Agent> {
    let project = Scope::at(&cx, &op.project_id).await?.project;
    agents::numbered(&agents::visible(cx.core.store.reader(), &project.id).await?, op.queue_id).cloned()
}

pub(super) async fn summary(cx: Context, _: Summary) -> Result<Agents> {
    let all = listed(&Scope::of(&cx).await?).await?;
    let [active, pending, rejected] = [Status::Approved, Status::Pending, Status::Rejected]
        .map(|status| all.iter().filter(|agent| agent.status == status).cloned().collect::<Vec<_>>());
    Ok(Agents { total: all.len(), approval_queue_length: pending.len(), active, pending, rejected })
}

pub(super) async fn health(cx: Context, op: PatternHealth) -> Result<Health> {
    let scope = Scope::at(&cx, &op.project_id).await?;
    let patterns = proposals::patterns(&cx.core, &scope.project.id).await?;
    let agents = listed(&scope).await?;
    let mut mature_patterns = 0;
    for (fingerprint, _) in patterns.iter().filter(|(_, runs)| *runs > 1) {
        mature_patterns += usize::from(proposals::proven(&cx.core, &scope.project.id, fingerprint).await?.is_some());
    }
    let count = |status| agents.iter().filter(|agent| agent.status == status).count();
    Ok(Health {
        patterns_tracked: patterns.len(),
        mature_patterns,
        pending_proof: patterns.len() - mature_patterns,
        draft_proposals: count(Status::Pending),
        active_agents: count(Status::Approved),
        outcome_coverage_percentage: routing::outcome_coverage(&cx.core, &scope.project.id).await?,
    })
}

pub(super) async fn audit(cx: Context, op: AuditLog) -> Result<Events> {
    let scope = Scope::of(&cx).await?;
    let wanted = op.agent_id.filter(|id| !id.is_empty());
    let ids = listed(&scope).await?.into_iter().map(|agent| agent.agent_id);
    let ids: Vec<String> = ids.filter(|id| wanted.as_ref().is_none_or(|wanted| wanted == id)).collect();
    let query = sqlx::query_as(
        "SELECT agent_id, event_type, created_at, details FROM learning_events
         WHERE agent_id IN (SELECT value FROM json_each(?)) ORDER BY number DESC LIMIT ?",
    );
    let query = query.bind(Json(ids)).bind(op.limit.unwrap_or(50).clamp(1, MAX_LIMIT));
    let rows: Vec<(String, String, i64, Json<Value>)> = query.fetch_all(cx.core.store.reader()).await?;
    let redactor = scope.redactor();
    let event = |(agent_id, event_type, at, Json(mut details)): (String, String, i64, Json<Value>)| {
        redactor.redact_json(&mut details);
        // Clients that were written for Threnody look for its mark of a removed secret, and not for Tommy's.
        let details = serde_json::from_str(&details.to_string().replace(redact::MARK, "<redacted>"))?;
        Ok(Event { agent_id, event_type, created_at: store::timestamp(at), details })
    };
    Ok(Events { events: rows.into_iter().map(event).collect::<Result<_>>()? })
}

async fn listed(scope: &Scope) -> Result<Vec<Agent>> {
    let agents = agents::visible(scope.core.store.reader(), &scope.project.id).await?;
    Ok(agents.into_iter().map(|agent| Agent { instructions: None, ..agent }).collect())
}
