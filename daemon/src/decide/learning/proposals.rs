//! Records finished work, and queues a draft when its pattern passes a gate.

use serde_json::json;
use sqlx::types::Json;
use tommy_proto::{Result, ops::learning::Lane, text};

use super::{
    agents, draft, gates, pattern,
    work::{self, Work},
};
use crate::{
    base::{redact, service::Core, store},
    decide::routing,
    knowledge::{journal, memory},
};

/// No gate looks at more runs than this.
/// Limit (learned agents): Runs kept of a pattern in each project. Older ones are not used.
const RUNS_KEPT: i64 = 10;
const OUTPUT_BYTES: usize = 400;
/// Limit (learned agents): Files kept of each run. The rest are not used.
const FILES_KEPT: usize = 50;

/// A pattern that passes a gate.
pub(super) struct Proven {
    pattern: String,
    lane: Lane,
    runs: Vec<Work>,
}

/// Does nothing in a project that has learning switched off.
pub async fn record_work(core: &Core, mut work: Work) -> Result<()> {
    work.task = pattern::authors_text(&redact::text(&work.task));
    if work.task.is_empty() || !routing::tuning(core, &work.project_id).await?.learning_enabled {
        return Ok(());
    }
    work.output = text::one_line(&memory::strip_recalled(&redact::text(&work.output)), OUTPUT_BYTES);
    if work.files.is_empty() {
        work.files = journal::edited_files(core.store.reader(), &work.key).await?;
    }
    work.files = work.files.iter().take(FILES_KEPT).map(|file| redact::text(file).into_owned()).collect();
    let fingerprint = pattern::fingerprint(&pattern::of(&work.task));

    let mut tx = core.store.begin().await?;
    let upsert = sqlx::query(
        "INSERT INTO learning_work (project_id, key, fingerprint, record) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET fingerprint = ?3, record = ?4",
    );
    upsert.bind(&work.project_id).bind(&work.key).bind(&fingerprint).bind(Json(&work)).execute(&mut *tx).await?;
    let trim = sqlx::query(
        "DELETE FROM learning_work WHERE number IN (
             SELECT number FROM learning_work WHERE fingerprint = ? AND project_id = ? ORDER BY number DESC LIMIT -1 OFFSET ?
         )",
    );
    trim.bind(&fingerprint).bind(&work.project_id).bind(RUNS_KEPT).execute(&mut *tx).await?;
    tx.commit().await?;
    propose(core, &work.project_id, &fingerprint).await
}

/// Drafts the patterns that passed a gate while the queue was full.
pub(super) async fn propose_waiting(core: &Core, project_id: &str) -> Result<()> {
    for (fingerprint, _) in patterns(core, project_id).await?.iter().filter(|(_, runs)| *runs > 1) {
        propose(core, project_id, fingerprint).await?;
    }
    Ok(())
}

/// The fingerprints of the project's patterns, each with how many runs all projects have of it.
pub(super) async fn patterns(core: &Core, project_id: &str) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "SELECT fingerprint, count(*) FROM learning_work GROUP BY fingerprint HAVING max(project_id = ?) ORDER BY min(number)",
    );
    Ok(query.bind(project_id).fetch_all(core.store.reader()).await?)
}

pub(super) async fn proven(core: &Core, project_id: &str, fingerprint: &str) -> Result<Option<Proven>> {
    let query = sqlx::query_scalar("SELECT record FROM learning_work WHERE fingerprint = ? ORDER BY number DESC");
    let records: Vec<Json<Work>> = query.bind(fingerprint).fetch_all(core.store.reader()).await?;
    let mut everywhere: Vec<Work> = records.into_iter().map(|record| record.0).collect();
    // A person may reject work long after it ended well.
    let keys: Vec<&str> = everywhere.iter().map(|run| &*run.key).collect();
    let rejected = memory::rejected_among(&core.store, &keys).await?;
    everywhere.iter_mut().for_each(|run| run.succeeded &= !rejected.contains(&run.key));

    let here: Vec<Work> = everywhere.iter().filter(|run| run.project_id == project_id).cloned().collect();
    let Some(pattern) = here.first().map(|run| pattern::of(&run.task)) else { return Ok(None) };
    if pattern::keywords(&pattern).is_empty() {
        return Ok(None);
    }
    let passed = gates::passed(&pattern, &here, &everywhere);
    Ok(passed.map(|(lane, runs)| Proven { pattern, lane, runs: runs.to_vec() }))
}

/// A pattern is drafted once, whatever becomes of the draft.
async fn propose(core: &Core, project_id: &str, fingerprint: &str) -> Result<()> {
    let Some(Proven { pattern, lane, runs }) = proven(core, project_id, fingerprint).await? else { return Ok(()) };
    let tuning = routing::tuning(core, project_id).await?;
    if !tuning.learning_enabled {
        return Ok(());
    }
    let agent_id = format!("agent-{:012x}", fastrand::u64(..1 << 48));
    let mut tx = core.store.begin().await?;
    let insert = sqlx::query(
        "INSERT INTO learned_agents (agent_id, project_id, fingerprint, lane, status, name, pattern, instructions, created_at)
         SELECT ?1, ?2, ?3, ?4, 'pending', ?5, ?6, ?7, ?8
         WHERE NOT EXISTS (SELECT 1 FROM learned_agents WHERE fingerprint = ?3 AND (project_id = ?2 OR lane = 'shared'))
           AND (SELECT count(*) FROM learned_agents WHERE project_id = ?2 AND status = 'pending') < ?9",
    );
    let insert = insert.bind(&agent_id).bind(project_id).bind(fingerprint).bind(lane.as_str());
    let insert = insert.bind(pattern::name(&pattern)).bind(&pattern).bind(draft::instructions(&pattern, lane, &runs));
    if insert.bind(store::now()).bind(tuning.pending_approval_limit).execute(&mut *tx).await?.rows_affected() > 0 {
        let quality = (work::mean_quality(&runs) * 100.0).round() / 100.0;
        let details = json!({ "lane": lane, "pattern": pattern, "runs": runs.len(), "mean_quality": quality });
        agents::log(&mut tx, &agent_id, "drafted", details).await?;
        tx.commit().await?;
        core.announce_change();
    }
    Ok(())
}
