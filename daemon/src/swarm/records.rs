//! The `swarms` table.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use sqlx::types::Json;
use tokio::sync::OwnedMutexGuard;
use tommy_proto::{Code, Error, Result, SessionId, text::one_line};

use super::record::Record;
use crate::{
    service::{self, Core},
    store,
};

/// A host that has said nothing of a plan for this long has probably moved on.
const QUIET_MILLIS: i64 = 3_600_000;
const MAX_LISTED: u32 = 100;

#[derive(Default)]
struct Turns(Mutex<HashMap<SessionId, Weak<tokio::sync::Mutex<()>>>>);

/// Held while starting, ending or otherwise changing a swarm from outside. A running driver saves its steps without it.
pub async fn take_turn(core: &Core, id: &SessionId) -> OwnedMutexGuard<()> {
    let turn = {
        let turns = core.state::<Turns>();
        let mut turns = service::lock(&turns.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(id.clone(), Arc::downgrade(&turn));
        turn
    };
    turn.lock_owned().await
}

/// The swarm as it is once nobody else is changing it.
pub async fn find_in_turn(core: &Core, id: &str) -> Result<(Record, OwnedMutexGuard<()>)> {
    let id = find(core, id).await?.id;
    let turn = take_turn(core, &id).await;
    Ok((find(core, id.as_str()).await?, turn))
}

pub async fn save(core: &Core, record: &Record) -> Result<()> {
    sqlx::query(
        "INSERT INTO swarms (id, project_id, runner, updated_at, ended_at, record) VALUES (?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET updated_at = excluded.updated_at, ended_at = excluded.ended_at, record = excluded.record",
    )
    .bind(record.id.as_str())
    .bind(&record.project_id)
    .bind(store::word(&record.runner))
    .bind(store::now())
    .bind(record.ended_at.map(|time| time.as_millisecond()))
    .bind(Json(record))
    .execute(core.store.writer())
    .await?;
    core.announce_change();
    Ok(())
}

pub async fn delete(core: &Core, id: &SessionId) -> Result<()> {
    sqlx::query("DELETE FROM swarms WHERE id = ?").bind(id.as_str()).execute(core.store.writer()).await?;
    core.announce_change();
    Ok(())
}

/// The swarm with this id or branch, or the only one whose id starts with these four or more characters.
pub async fn find(core: &Core, id: &str) -> Result<Record> {
    let id = id.trim().trim_start_matches("tommy/swarm-");
    let end = if id.len() < 4 { id.to_owned() } else { format!("{id}~") };
    let query = sqlx::query_scalar("SELECT record FROM swarms WHERE id BETWEEN ? AND ? LIMIT 2").bind(id).bind(end);
    let mut found = parse(query.fetch_all(core.store.reader()).await?)?;
    let problem = match (found.pop(), found.pop()) {
        (Some(only), None) => return Ok(only),
        (None, _) => format!("there is no swarm {:?}", one_line(id, 60)),
        _ => format!("more than one swarm starts with {id:?}"),
    };
    Err(Error::new(Code::NotFound, problem).next("`tommy swarm list --all` lists the swarms"))
}

/// Of all projects, oldest first.
pub async fn unfinished(core: &Core) -> Result<Vec<Record>> {
    let sql =
        "SELECT record FROM swarms WHERE ended_at IS NULL AND (runner = 'delegate' OR updated_at > ?) ORDER BY rowid";
    parse(sqlx::query_scalar(sql).bind(store::now() - QUIET_MILLIS).fetch_all(core.store.reader()).await?)
}

/// Of all projects, oldest first.
pub async fn newest(core: &Core) -> Result<Vec<Record>> {
    let query = sqlx::query_scalar("SELECT record FROM swarms ORDER BY rowid DESC LIMIT ?").bind(MAX_LISTED);
    Ok(parse(query.fetch_all(core.store.reader()).await?)?.into_iter().rev().collect())
}

/// The project's host run that was last planned or reported on, if any is open.
pub async fn latest_open_host_run(core: &Core, project_id: &str) -> Result<Option<String>> {
    let sql = "SELECT id FROM swarms WHERE ended_at IS NULL AND runner = 'host_native' AND project_id = ?
               ORDER BY updated_at DESC, rowid DESC LIMIT 1";
    Ok(sqlx::query_scalar(sql).bind(project_id).fetch_optional(core.store.reader()).await?)
}

/// The swarms that ended before `time`, and the runs that a host has left open and said nothing of since.
pub async fn untouched_since(core: &Core, time: i64) -> Result<Vec<SessionId>> {
    let sql = "SELECT id FROM swarms WHERE updated_at < ? AND (ended_at IS NOT NULL OR runner = 'host_native')
               ORDER BY rowid";
    let ids: Vec<String> = sqlx::query_scalar(sql).bind(time).fetch_all(core.store.reader()).await?;
    Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
}

pub async fn is_untouched_since(core: &Core, id: &SessionId, time: i64) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT updated_at < ? FROM swarms WHERE id = ?").bind(time).bind(id.as_str());
    Ok(query.fetch_one(core.store.reader()).await?)
}

fn parse(rows: Vec<String>) -> Result<Vec<Record>> {
    rows.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
}
