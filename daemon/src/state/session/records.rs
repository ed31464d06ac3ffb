//! The `sessions` table.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{SqliteExecutor, types::Json};
use tommy_proto::{IoContext, Result, SessionId, ops::details::Details, ops::session::Session};

use crate::base::{
    platform::ProcessId,
    service::{Core, lock},
};

/// An id that no session or swarm has. Making its folder reserves it.
pub async fn new_id(core: &Core) -> Result<SessionId> {
    std::fs::create_dir_all(core.paths.sessions()).doing("create", core.paths.sessions())?;
    loop {
        let id = SessionId::from_bits(fastrand::u32(..));
        let dir = core.paths.session(&id);
        if get(core, &id).await?.is_none() && !dir.exists() {
            return std::fs::create_dir(&dir).doing("create", &dir).map(|()| id);
        }
    }
}

pub async fn insert(core: &Core, session: &Session, supervision: &(impl Serialize + Sync)) -> Result<()> {
    insert_with_details(core, session, supervision, &Details::default()).await
}

pub(crate) async fn insert_with_details(
    core: &Core,
    session: &Session,
    supervision: &(impl Serialize + Sync),
    details: &Details,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO sessions (id, project_id, state, record, supervision, created_at, details, ended_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    )
    .bind(session.id.as_str())
    .bind(&session.project_id)
    .bind(session.state.as_str())
    .bind(Json(session))
    .bind(Json(supervision))
    .bind(session.created_at.as_millisecond())
    .bind(Json(details))
    .bind(session.ended_at.map(|time| time.as_millisecond()))
    .execute(core.store.writer())
    .await?;
    note_saved(core, session);
    Ok(())
}

/// Replaces the whole record, so only the session's supervisor may call this.
pub async fn save(core: &Core, session: &Session, supervision: &(impl Serialize + Sync)) -> Result<()> {
    write(core.store.writer(), session, supervision).await?;
    note_saved(core, session);
    Ok(())
}

pub(super) async fn write(
    database: impl SqliteExecutor<'_>,
    session: &Session,
    supervision: &(impl Serialize + Sync),
) -> Result<()> {
    sqlx::query("UPDATE sessions SET state = ?, record = ?, supervision = ?, ended_at = ? WHERE id = ?")
        .bind(session.state.as_str())
        .bind(Json(session))
        .bind(Json(supervision))
        .bind(session.ended_at.map(|time| time.as_millisecond()))
        .bind(session.id.as_str())
        .execute(database)
        .await?;
    Ok(())
}

pub(super) fn note_saved(core: &Core, session: &Session) {
    let written = &core.in_memory.session.unfinished;
    match session.state.is_final() {
        true => lock(written).remove(&session.id),
        false => lock(written).insert(session.id.clone(), session.clone()),
    };
    core.announce_change();
}

/// The session unless it has ended. It seldom needs the database, since hooks ask at every step of an agent.
pub async fn get_unfinished(core: &Core, id: &SessionId) -> Result<Option<Session>> {
    let written = lock(&core.in_memory.session.unfinished).get(id).cloned();
    match written {
        Some(session) => Ok(Some(session)),
        None => Ok(get(core, id).await?.filter(|session| !session.state.is_final())),
    }
}

pub async fn supervision<T: DeserializeOwned>(core: &Core, id: &SessionId) -> Result<T> {
    let query = sqlx::query_scalar("SELECT supervision FROM sessions WHERE id = ?").bind(id.as_str());
    let json: String = query.fetch_one(core.store.reader()).await?;
    Ok(serde_json::from_str(&json)?)
}

/// Whether the session was started with `--no-memory`. An unknown session was not.
pub(crate) async fn is_off_record(core: &Core, id: &SessionId) -> Result<bool> {
    let query = sqlx::query("SELECT 1 FROM sessions WHERE id = ? AND supervision ->> 'is_off_record'");
    Ok(query.bind(id.as_str()).fetch_optional(core.store.reader()).await?.is_some())
}

pub(super) async fn keeper(core: &Core, id: &SessionId) -> Result<ProcessId> {
    #[derive(serde::Deserialize)]
    struct Supervision {
        keeper: ProcessId,
    }
    Ok(supervision::<Supervision>(core, id).await?.keeper)
}

pub async fn get(core: &Core, id: &SessionId) -> Result<Option<Session>> {
    let query = sqlx::query_scalar("SELECT record FROM sessions WHERE id = ?").bind(id.as_str());
    Ok(records(query.fetch_all(core.store.reader()).await?)?.pop())
}

/// At most two, which is enough to show whether there is only one.
pub(super) async fn with_id_between(core: &Core, first: &str, last: &str) -> Result<Vec<Session>> {
    let query = sqlx::query_scalar("SELECT record FROM sessions WHERE id BETWEEN ? AND ? LIMIT 2");
    records(query.bind(first).bind(last).fetch_all(core.store.reader()).await?)
}

/// When the last session that Tommy started with this conversation of a harness's ended, in milliseconds.
pub(crate) async fn end_of_conversation(core: &Core, native_id: &str) -> Result<Option<i64>> {
    let sql = "SELECT max(ifnull(ended_at, ?)) FROM sessions \
        WHERE record ->> 'native_id' = ? AND details ->> 'managed' IS NOT false";
    Ok(sqlx::query_scalar(sql).bind(i64::MAX).bind(native_id).fetch_one(core.store.reader()).await?)
}

/// The sessions of all projects that ended last, latest first.
pub(super) async fn last_ended(core: &Core, limit: u32) -> Result<Vec<Session>> {
    let sql = "SELECT record FROM sessions WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT ?";
    records(sqlx::query_scalar(sql).bind(limit).fetch_all(core.store.reader()).await?)
}

/// The unfinished sessions of all projects, oldest first.
pub async fn unfinished(core: &Core) -> Result<Vec<Session>> {
    let query = sqlx::query_scalar("SELECT record FROM sessions WHERE ended_at IS NULL ORDER BY created_at, rowid");
    records(query.fetch_all(core.store.reader()).await?)
}

/// The newest sessions of all projects, oldest first.
pub async fn list(core: &Core, limit: Option<u32>) -> Result<Vec<Session>> {
    let query = sqlx::query_scalar("SELECT record FROM sessions ORDER BY created_at DESC, rowid DESC LIMIT ?");
    let mut sessions = records(query.bind(limit.map_or(-1, i64::from)).fetch_all(core.store.reader()).await?)?;
    sessions.reverse();
    Ok(sessions)
}

/// The sessions of a project that were unfinished at or after `since` (in milliseconds), oldest first.
pub async fn in_project(core: &Core, project_id: &str, since: i64) -> Result<Vec<Session>> {
    let sql = "SELECT record FROM sessions WHERE project_id = ? AND ifnull(ended_at >= ?, 1) ORDER BY created_at";
    records(sqlx::query_scalar(sql).bind(project_id).bind(since).fetch_all(core.store.reader()).await?)
}

fn records(rows: Vec<String>) -> Result<Vec<Session>> {
    rows.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
}
