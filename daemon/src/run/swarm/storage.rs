//! Saves and loads swarms' records, in the `swarms` and `swarm_parts` tables, and locks them.

use serde::Serialize;
use sqlx::types::Json;
use tokio::sync::OwnedMutexGuard;
use tommy_proto::{Code, Error, Result, SessionId, text::one_line};

use super::record::Record;
use crate::base::{mutex::LocksByKey, service::Core, store};

/// A host that has said nothing of a plan for this long has probably moved on.
const QUIET_MILLIS: i64 = 3_600_000;
/// Limit (swarms): Swarms in `tommy swarm list --all`. Older ones are still found by id.
const MAX_LISTED: u32 = 100;

/// A record without its lists, and its subtasks, tasks and checkpoints.
type Row = (String, String, String, String);
/// A list's name, an index in it, and the JSON that belongs there.
type Part = (&'static str, usize, String);

/// Selects `Row`s. It is one statement, so that all of a record is from one moment.
macro_rules! select {
    (list $name:literal) => {
        concat!(
            ", (SELECT '[' || ifnull(group_concat(item, ',' ORDER BY place), '') || ']'
                FROM swarm_parts WHERE swarm_id = id AND list = '", $name, "')"
        )
    };
    ($which:literal) => {
        concat!("SELECT record", select!(list "subtasks"), select!(list "tasks"), select!(list "checkpoints"), " FROM swarms ", $which)
    };
}

pub(super) type Locks = LocksByKey<SessionId>;

/// Held while starting, ending or otherwise changing a swarm from outside. A running driver saves its steps without it.
pub(super) async fn lock(core: &Core, id: &SessionId) -> OwnedMutexGuard<()> {
    core.in_memory.swarm.record_locks.lock(id.clone()).await
}

/// Locks the swarm, and then reads it again, since it may have changed during the wait.
pub(super) async fn find_and_lock(core: &Core, id: &str) -> Result<(Record, OwnedMutexGuard<()>)> {
    let id = find(core, id).await?.id;
    let lock = lock(core, &id).await;
    Ok((find(core, id.as_str()).await?, lock))
}

pub(super) async fn save(core: &Core, record: &Record) -> Result<()> {
    save_changes(core, None, record).await
}

/// `stored` is the record as it was last saved, if that is known. A record's lists never shrink.
pub(super) async fn save_changes(core: &Core, stored: Option<&Record>, record: &Record) -> Result<()> {
    let mut parts = changed("subtasks", stored.map(|it| &it.plan.subtasks), &record.plan.subtasks)?;
    parts.extend(changed("tasks", stored.map(|it| &it.tasks), &record.tasks)?);
    parts.extend(changed("checkpoints", stored.map(|it| &it.checkpoints), &record.checkpoints)?);
    let mut rest = record.clone();
    (rest.plan.subtasks, rest.tasks, rest.checkpoints) = Default::default();

    let mut tx = core.store.begin().await?;
    sqlx::query(
        "INSERT INTO swarms (id, project_id, runner, updated_at, ended_at, record) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET updated_at = excluded.updated_at, ended_at = excluded.ended_at, record = excluded.record",
    )
    .bind(record.id.as_str())
    .bind(&record.project_id)
    .bind(store::variant_name(&record.runner))
    .bind(store::now())
    .bind(record.ended_at.map(|time| time.as_millisecond()))
    .bind(Json(rest))
    .execute(&mut *tx)
    .await?;
    let sql = "INSERT INTO swarm_parts SELECT ?, value ->> 0, value ->> 1, value ->> 2 FROM json_each(?) WHERE true
               ON CONFLICT DO UPDATE SET item = excluded.item WHERE item != excluded.item";
    sqlx::query(sql).bind(record.id.as_str()).bind(Json(parts)).execute(&mut *tx).await?;
    tx.commit().await?;
    core.announce_change();
    Ok(())
}

fn changed<T: PartialEq + Serialize>(list: &'static str, stored: Option<&Vec<T>>, items: &[T]) -> Result<Vec<Part>> {
    let news = items.iter().enumerate().filter(|(at, item)| stored.and_then(|stored| stored.get(*at)) != Some(item));
    news.map(|(at, item)| Ok((list, at, serde_json::to_string(item)?))).collect()
}

pub(super) async fn delete(core: &Core, id: &SessionId) -> Result<()> {
    sqlx::query("DELETE FROM swarms WHERE id = ?").bind(id.as_str()).execute(core.store.writer()).await?;
    core.announce_change();
    Ok(())
}

/// The swarm with this id or branch, or the only one whose id starts with these four or more characters.
pub(super) async fn find(core: &Core, id: &str) -> Result<Record> {
    let id = id.trim().trim_start_matches("tommy/swarm-");
    let end = if id.len() < 4 { id.to_owned() } else { format!("{id}~") };
    let query = sqlx::query_as(select!("WHERE id BETWEEN ? AND ? LIMIT 2")).bind(id).bind(end);
    let mut found = parse(query.fetch_all(core.store.reader()).await?)?;
    let problem = match (found.pop(), found.pop()) {
        (Some(only), None) => return Ok(only),
        (None, _) => format!("there is no swarm {:?}", one_line(id, 60)),
        _ => format!("more than one swarm starts with {id:?}"),
    };
    Err(Error::new(Code::NotFound, problem).next("`tommy swarm list --all` lists the swarms"))
}

/// The unfinished swarms of all projects, oldest first.
pub(super) async fn unfinished(core: &Core) -> Result<Vec<Record>> {
    let sql = select!("WHERE ended_at IS NULL AND (runner = 'delegate' OR updated_at > ?) ORDER BY rowid");
    parse(sqlx::query_as(sql).bind(store::now() - QUIET_MILLIS).fetch_all(core.store.reader()).await?)
}

/// The latest swarms of all projects, oldest first.
pub(super) async fn newest(core: &Core) -> Result<Vec<Record>> {
    let query = sqlx::query_as(select!("ORDER BY rowid DESC LIMIT ?")).bind(MAX_LISTED);
    Ok(parse(query.fetch_all(core.store.reader()).await?)?.into_iter().rev().collect())
}

/// The project's host run that was last planned or reported on, if any is open.
pub(super) async fn latest_open_host_run(core: &Core, project_id: &str) -> Result<Option<String>> {
    let sql = "SELECT id FROM swarms WHERE ended_at IS NULL AND runner = 'host_native' AND project_id = ?
               ORDER BY updated_at DESC, rowid DESC LIMIT 1";
    Ok(sqlx::query_scalar(sql).bind(project_id).fetch_optional(core.store.reader()).await?)
}

/// The swarms that ended before `time`, and the runs that a host has left open and said nothing of since.
pub(super) async fn untouched_since(core: &Core, time: i64) -> Result<Vec<SessionId>> {
    let sql = "SELECT id FROM swarms WHERE updated_at < ? AND (ended_at IS NOT NULL OR runner = 'host_native')
               ORDER BY rowid";
    let ids: Vec<String> = sqlx::query_scalar(sql).bind(time).fetch_all(core.store.reader()).await?;
    Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
}

pub(super) async fn is_untouched_since(core: &Core, id: &SessionId, time: i64) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT updated_at < ? FROM swarms WHERE id = ?").bind(time).bind(id.as_str());
    Ok(query.fetch_one(core.store.reader()).await?)
}

fn parse(rows: Vec<Row>) -> Result<Vec<Record>> {
    let whole = |(rest, subtasks, tasks, checkpoints): &Row| {
        let mut record: Record = serde_json::from_str(rest)?;
        record.plan.subtasks = serde_json::from_str(subtasks)?;
        record.tasks = serde_json::from_str(tasks)?;
        record.checkpoints = serde_json::from_str(checkpoints)?;
        Ok(record)
    };
    rows.iter().map(whole).collect()
}
