//! The tables of routed tasks and their attempts.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{Row, sqlite::SqliteRow};
use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::routing::{Attempt, Kind, TaskRecord, Tier},
    text::{clip, one_line},
};

use crate::{
    base::{
        service::Core,
        store::{self, from_variant_name, variant_name},
    },
    state::{config::Scope, session},
};

/// Limit (routing): Bytes of a task that `tommy inspect task` keeps. It is cut.
const STORED_TASK_BYTES: usize = 500;
/// How long a route that nobody ran or judged stays known.
/// Limit (routing): Time that a route is kept if it is never run or judged. Its id becomes unknown.
const UNUSED_ROUTE_LIFE: Duration = Duration::from_secs(90 * 86_400);

/// One attempt's route, with what is needed to choose the next.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    pub task_id: String,
    /// `None` if there was neither a task nor a tier, and then no model is named either.
    pub tier: Option<Tier>,
    pub harness: String,
    pub model: Option<String>,
    pub reason: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
    pub sensitive: bool,
    /// The tiers that are left for when a check fails.
    pub ladder: Vec<Tier>,
    /// A corpus rule allows no other harness.
    pub is_pinned: bool,
    /// The harnesses that have reached a limit in this run, once for each time.
    pub limited: Vec<String>,
    /// What the earlier attempts have cost.
    pub spent_usd: f64,
}

pub(super) struct NewTask<'a> {
    pub route: &'a Route,
    pub session: Option<&'a SessionId>,
    pub text: &'a str,
    pub kind: Kind,
    pub guess: Option<Tier>,
}

pub(super) struct StoredTask {
    pub id: String,
    pub project_id: String,
    pub session: Option<SessionId>,
}

/// Does nothing if the id is known.
pub(super) async fn insert(scope: &Scope, task: NewTask<'_>) -> Result<()> {
    let redactor = scope.redactor();
    // A long task is slow to redact, so it is cut first. That cut is generous, as a split secret is not recognised.
    let text = clip(&redactor.redact(&clip(task.text, 16 * STORED_TASK_BYTES)), STORED_TASK_BYTES);
    let route = task.route;
    let query = sqlx::query(unsynced!(
        "INSERT OR IGNORE INTO routed_tasks (id, project_id, session_id, task, kind, guess, created_at, sensitive)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?);
         INSERT OR IGNORE INTO routed_attempts (task_id, number, tier, harness, model, reason) VALUES (?, 1, ?, ?, ?, ?)"
    ));
    let query = query.bind(&route.task_id).bind(&scope.project.id).bind(task.session.map(SessionId::as_str));
    let query = query.bind(text).bind(variant_name(&task.kind)).bind(task.guess.map(Tier::as_str)).bind(store::now());
    let query =
        query.bind(route.sensitive).bind(&route.task_id).bind(route.tier.map(Tier::as_str)).bind(&route.harness);
    run_unsynced(&scope.core, query.bind(&route.model).bind(&route.reason)).await
}

/// Wraps statements in a transaction that survives a crash of the daemon, but perhaps not a power cut.
/// Waiting for the disk would take longer than all the rest of a route, which can always be asked for again.
macro_rules! unsynced {
    ($sql:literal) => {
        concat!("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; ", $sql, "; COMMIT; PRAGMA synchronous = FULL")
    };
}
pub(super) use unsynced;

pub(super) async fn run_unsynced(
    core: &Core,
    query: sqlx::query::Query<'_, sqlx::Sqlite, sqlx::sqlite::SqliteArguments>,
) -> Result<()> {
    let mut connection = core.store.writer().acquire().await?;
    let Err(error) = query.execute(&mut *connection).await else { return Ok(()) };
    // The rollback fails, harmlessly, if SQLite has already rolled back.
    let _ = sqlx::query("ROLLBACK").execute(&mut *connection).await;
    sqlx::query("PRAGMA synchronous = FULL").execute(&mut *connection).await?;
    Err(error.into())
}

/// Repeating it, as a supervisor does after a restart, changes nothing.
pub(super) async fn add_attempt(core: &Core, route: &Route, number: u32) -> Result<()> {
    let query = sqlx::query(
        "INSERT OR REPLACE INTO routed_attempts (task_id, number, tier, harness, model, reason)
         SELECT id, ?, ?, ?, ?, ? FROM routed_tasks WHERE id = ?",
    );
    let query = query.bind(number).bind(route.tier.map(Tier::as_str)).bind(&route.harness).bind(&route.model);
    query.bind(&route.reason).bind(&route.task_id).execute(core.store.writer()).await?;
    Ok(())
}

/// Whatever continues a sensitive session, or is started by one, is sensitive too.
pub async fn was_sensitive(core: &Core, session: &SessionId) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM routed_tasks WHERE session_id = ? AND sensitive)");
    Ok(query.bind(session.as_str()).fetch_one(core.store.reader()).await?)
}

/// Finds a task by its id, or by its session's id or the start of that.
pub(super) async fn find(core: &Core, id: &str) -> Result<StoredTask> {
    let session = session::find(core, id).await.ok().map(|session| session.id);
    let query = sqlx::query_as(
        "SELECT id, project_id, session_id FROM routed_tasks WHERE id = ?1 OR session_id = ?2
         ORDER BY id = ?1 DESC, created_at DESC LIMIT 1",
    );
    let query = query.bind(id).bind(session.as_ref().map(SessionId::as_str));
    let found: Option<(String, String, Option<String>)> = query.fetch_optional(core.store.reader()).await?;
    let (id, project_id, session) = found.ok_or_else(|| {
        Error::new(Code::NotFound, format!("no task or session has the id {:?}", one_line(id, 80)))
            .next("give the task_id of a route, or an id from `tommy ps --all`")
    })?;
    Ok(StoredTask { id, project_id, session: session.and_then(|id| id.parse().ok()) })
}

pub(super) async fn describe(core: &Core, task: StoredTask) -> Result<TaskRecord> {
    let query = sqlx::query_as("SELECT task, kind, created_at FROM routed_tasks WHERE id = ?").bind(&task.id);
    let (text, kind, created_at): (String, String, i64) = query.fetch_one(core.store.reader()).await?;
    let query = sqlx::query("SELECT * FROM routed_attempts WHERE task_id = ? ORDER BY number").bind(&task.id);
    let attempts = query.fetch_all(core.store.reader()).await?.iter().map(attempt).collect::<Result<_>>()?;
    Ok(TaskRecord {
        task_id: task.id,
        session_id: task.session,
        task: text,
        kind: from_variant_name(&kind)?,
        created_at: store::timestamp(created_at),
        attempts,
        session: None,
        cost_usd: None,
    })
}

fn attempt(row: &SqliteRow) -> Result<Attempt> {
    Ok(Attempt {
        tier: row.try_get::<Option<&str>, _>("tier")?.map(from_variant_name).transpose()?,
        harness: row.try_get("harness")?,
        model: row.try_get("model")?,
        reason: row.try_get("reason")?,
        check_passed: row.try_get("check_passed")?,
        outcome: row.try_get::<Option<&str>, _>("outcome")?.map(from_variant_name).transpose()?,
        note: row.try_get("note")?,
    })
}

pub(super) async fn prune(core: Core) -> Result<()> {
    let query = sqlx::query(unsynced!(
        "DELETE FROM routed_tasks WHERE session_id IS NULL AND created_at < ?
         AND NOT EXISTS (SELECT 1 FROM routed_attempts WHERE task_id = id AND judged_at IS NOT NULL)"
    ));
    run_unsynced(&core, query.bind(store::now() - UNUSED_ROUTE_LIFE.as_millis() as i64)).await
}
