//! The `sessions` table.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use sqlx::types::Json;
use tommy_proto::{
    Code, Error, IoContext, Result, SessionId,
    ops::{check::CheckResult, session::Session},
    text::one_line,
};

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
    sqlx::query(
        "INSERT INTO sessions (id, project_id, state, record, supervision, created_at) VALUES (?, ?, ?, ?, ?, ?)",
    )
    .bind(session.id.as_str())
    .bind(&session.project_id)
    .bind(session.state.as_str())
    .bind(Json(session))
    .bind(Json(supervision))
    .bind(session.created_at.as_millisecond())
    .execute(core.store.writer())
    .await?;
    note_saved(core, session);
    Ok(())
}

/// Replaces the whole record, so only the session's supervisor may call this.
pub async fn save(core: &Core, session: &Session, supervision: &(impl Serialize + Sync)) -> Result<()> {
    sqlx::query("UPDATE sessions SET state = ?, record = ?, supervision = ?, ended_at = ? WHERE id = ?")
        .bind(session.state.as_str())
        .bind(Json(session))
        .bind(Json(supervision))
        .bind(session.ended_at.map(|time| time.as_millisecond()))
        .bind(session.id.as_str())
        .execute(core.store.writer())
        .await?;
    note_saved(core, session);
    Ok(())
}

fn note_saved(core: &Core, session: &Session) {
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

/// A session's supervisor keeps the state of its check, which is not part of the released `Session`.
pub(super) async fn checks(core: &Core, ids: &[SessionId]) -> Result<HashMap<SessionId, CheckResult>> {
    let sql = "SELECT id, supervision ->> 'check' AS result FROM sessions
               WHERE id IN (SELECT value FROM json_each(?)) AND result IS NOT NULL";
    let rows: Vec<(String, Json<CheckResult>)> =
        sqlx::query_as(sql).bind(Json(ids)).fetch_all(core.store.reader()).await?;
    rows.into_iter().map(|(id, Json(check))| Ok((serde_json::from_value(id.into())?, check))).collect()
}

pub async fn get(core: &Core, id: &SessionId) -> Result<Option<Session>> {
    let query = sqlx::query_scalar("SELECT record FROM sessions WHERE id = ?").bind(id.as_str());
    Ok(records(query.fetch_all(core.store.reader()).await?)?.pop())
}

/// The session with this id, or the only one whose id starts with these four or more characters.
pub async fn find(core: &Core, id: &str) -> Result<Session> {
    let end = if id.len() < 4 { id.to_owned() } else { format!("{id}~") };
    let query = sqlx::query_scalar("SELECT record FROM sessions WHERE id BETWEEN ? AND ? LIMIT 2").bind(id).bind(end);
    let mut found = records(query.fetch_all(core.store.reader()).await?)?;
    let problem = match (found.pop(), found.pop()) {
        (Some(only), None) => return Ok(only),
        (None, _) => format!("there is no session {:?}", one_line(id, 60)),
        _ => format!("more than one session starts with {id:?}"),
    };
    Err(Error::new(Code::NotFound, problem).next("`tommy ps --all` lists the sessions"))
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
