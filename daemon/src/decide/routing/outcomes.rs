//! What became of routed work: the results of checks, and what people say afterwards.

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        routing::{
            Coverage, CoveredOutcomeStats, CoveredOutcomes, InspectTask, Outcome, OutcomeCount, OutcomeStored,
            RecentOutcomes, RecordOutcome, TaskRecord,
        },
        session::Session,
    },
    text::{clip, one_line},
};

use super::{Route, lessons, records, tuning};
use crate::{
    base::{
        redact::{self, Redactor},
        service::{Context, Core},
        store::{self, from_variant_name, variant_name},
    },
    knowledge::memory,
    state::{session, spend},
};

/// Limit (routing): Days in which an outcome can be corrected. The correction is refused.
const CORRECTION_DAYS: i64 = 7;
const STATS_SECONDS: i64 = 3600;
/// Limit (routing): Bytes in an outcome's note. It is cut.
const NOTE_BYTES: usize = 2000;

/// Records the check of the session's present attempt. Repeating it changes nothing.
pub async fn record_check(core: &Core, session: &Session, route: &Route, passed: bool) -> Result<()> {
    let learns = tuning(core, &session.project_id).await?.learning_enabled;
    let query = sqlx::query(
        "UPDATE routed_attempts SET check_passed = ?, lesson = iif(outcome IS NULL, ?, lesson),
         judged_at = ifnull(judged_at, ?) WHERE task_id = ? AND number = ?",
    );
    let query = query.bind(passed).bind(learns.then_some(passed)).bind(store::now()).bind(&route.task_id);
    query.bind(session.attempt).execute(core.store.writer()).await?;
    lessons::expire(core, &session.project_id).await;
    memory::rate_session(core, &session.id, passed).await
}

/// Records a check that was run on a session's work after the session had ended.
pub async fn record_session_check(core: &Core, id: &SessionId, passed: bool) -> Result<()> {
    let route = Route { task_id: records::find(core, id.as_str()).await?.id, ..Route::default() };
    record_check(core, &session::find(core, id.as_str()).await?, &route, passed).await
}

/// Judges the last attempt at a task or session. A second outcome corrects the first.
pub async fn record_outcome(core: &Core, id: &str, outcome: Outcome, note: Option<&str>) -> Result<()> {
    let task = records::find(core, id).await?;
    let learns = tuning(core, &task.project_id).await?.learning_enabled;
    let query = sqlx::query(
        "UPDATE routed_attempts SET outcome = ?1, note = ifnull(?2, note), lesson = ?3,
         outcome_at = ifnull(outcome_at, ?4), judged_at = ?4
         WHERE task_id = ?5 AND number = (SELECT max(number) FROM routed_attempts WHERE task_id = ?5)
         AND ifnull(outcome_at, ?4) >= ?4 - ?6",
    );
    let query = query.bind(variant_name(&outcome)).bind(note.map(|note| clip(&redact::text(note), NOTE_BYTES)));
    let query = query.bind(learns.then_some(outcome.is_success())).bind(store::now()).bind(&task.id);
    if query.bind(CORRECTION_DAYS * 86_400_000).execute(core.store.writer()).await?.rows_affected() == 0 {
        let problem = format!("the outcome of {id} was given over {CORRECTION_DAYS} days ago, and is final");
        return Err(Error::new(Code::Conflict, problem).detail("error", "readonly_window_expired"));
    }
    lessons::expire(core, &task.project_id).await;
    match &task.session {
        Some(session) => memory::rate_session(core, session, outcome.is_success()).await,
        None => Ok(()),
    }
}

/// The percentage of a project's routed tasks that a check or a person has judged.
pub async fn outcome_coverage(core: &Core, project_id: &str) -> Result<f64> {
    let query = sqlx::query_scalar(
        "SELECT round(100 * ifnull(avg(EXISTS (
             SELECT 1 FROM routed_attempts WHERE task_id = id AND judged_at IS NOT NULL)), 0.0), 1)
         FROM routed_tasks WHERE project_id = ? AND guess IS NOT NULL",
    );
    Ok(query.bind(project_id).fetch_one(core.store.reader()).await?)
}

pub(super) async fn handle_record(cx: Context, op: RecordOutcome) -> Result<OutcomeStored> {
    let outcome = from_variant_name(&op.outcome.trim().to_lowercase()).map_err(|_| {
        Error::new(Code::Usage, format!("{:?} is not an outcome", one_line(&op.outcome, 40)))
            .next(format!("use one of {}", Outcome::NAMES.join(", ")))
            .detail("error", "invalid_outcome")
            .detail("allowed", Outcome::NAMES.to_vec())
    })?;
    if op.operator_id.is_some_and(|name| !name.trim().is_empty()) {
        return Err(Error::new(Code::Refused, "operator_id cannot be verified").next("leave it out"));
    }
    let note = op.note.map(|note| Redactor::for_env(&cx.caller.process.env).redact(&note).into_owned());
    record_outcome(&cx.core, op.task_id.trim(), outcome, note.as_deref()).await?;
    Ok(OutcomeStored { stored: true, task_id: op.task_id })
}

pub(super) async fn handle_stats(cx: Context, _: CoveredOutcomeStats) -> Result<CoveredOutcomes> {
    let since = store::now() - STATS_SECONDS * 1000;
    let query = sqlx::query_as(
        "SELECT tier, model, ifnull(outcome, iif(check_passed, 'check_passed', 'check_failed')), count(*)
         FROM routed_attempts WHERE judged_at >= ? GROUP BY 1, 2, 3",
    );
    let rows: Vec<(Option<String>, Option<String>, String, u32)> =
        query.bind(since).fetch_all(cx.core.store.reader()).await?;
    let counts = rows.into_iter().map(|(tier, model, outcome, count)| {
        Ok(OutcomeCount { tier: tier.as_deref().map(from_variant_name).transpose()?, model, outcome, count })
    });
    let outcomes = counts.collect::<Result<Vec<_>>>()?;
    let total = outcomes.iter().map(|row| row.count).sum();
    let released = RecentOutcomes { window_seconds: STATS_SECONDS, total, outcomes };
    Ok(CoveredOutcomes { released, added: coverage_since(&cx.core, since).await? })
}

async fn coverage_since(core: &Core, since: i64) -> Result<Coverage> {
    let query = sqlx::query_as(
        "SELECT count(*), ifnull(sum(is_judged), 0), round(100 * avg(is_judged), 1) FROM (
             SELECT EXISTS (SELECT 1 FROM routed_attempts WHERE task_id = id AND judged_at IS NOT NULL) AS is_judged
             FROM routed_tasks WHERE created_at >= ? AND guess IS NOT NULL)",
    );
    let mut coverage = Coverage::default();
    (coverage.total_tasks_in_window, coverage.tasks_with_feedback, coverage.coverage_percentage) =
        query.bind(since).fetch_one(core.store.reader()).await?;
    Ok(coverage)
}

pub(super) async fn handle_inspect(cx: Context, op: InspectTask) -> Result<TaskRecord> {
    let mut record = records::describe(&cx.core, records::find(&cx.core, op.task_id.trim()).await?).await?;
    if let Some(id) = &record.session_id {
        record.session = session::get(&cx.core, id).await?;
    }
    let work_id = record.session_id.as_ref().map_or(record.task_id.as_str(), SessionId::as_str);
    let totals = spend::work_totals(&cx.core, work_id).await?;
    if totals.attempt_count > 0 {
        record.cost_usd = totals.est_cost_usd;
    }
    Ok(record)
}
