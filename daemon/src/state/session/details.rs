//! A session's details. Several parts each keep some of their fields up to date.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::{SqliteConnection, types::Json};
use tommy_proto::{
    Result, SessionId,
    ops::{
        check::CheckResult,
        details::{Detailed, Details},
        session::Session,
    },
    text,
};

use super::{notices, records};
use crate::base::service::Core;

/// Limit (sessions): Bytes of a session's title. It is cut with `…`.
pub(crate) const LONGEST_TITLE: usize = 200;

/// Changes some fields, and leaves the others as their owners last wrote them.
pub(crate) async fn update_details(core: &Core, id: &SessionId, change: impl FnOnce(&mut Details)) -> Result<()> {
    let mut transaction = core.store.begin().await?;
    if write_details(&mut transaction, id, change).await? {
        transaction.commit().await?;
        core.announce_change();
    }
    Ok(())
}

/// `save` and `update_details` as one change, so that nobody sees a session that is asking but not blocked.
pub(crate) async fn save_with_details(
    core: &Core,
    session: &Session,
    supervision: &(impl Serialize + Sync),
    change: impl FnOnce(&mut Details),
) -> Result<()> {
    let mut transaction = core.store.begin().await?;
    records::write(&mut *transaction, session, supervision).await?;
    write_details(&mut transaction, &session.id, change).await?;
    transaction.commit().await?;
    records::note_saved(core, session);
    Ok(())
}

/// Returns whether anything changed.
async fn write_details(
    database: &mut SqliteConnection,
    id: &SessionId,
    change: impl FnOnce(&mut Details),
) -> Result<bool> {
    let stored = sqlx::query_scalar("SELECT details FROM sessions WHERE id = ?").bind(id.as_str());
    let Json(before): Json<Details> = stored.fetch_one(&mut *database).await?;
    let mut after = before.clone();
    change(&mut after);
    if after == before {
        return Ok(false);
    }
    let update = sqlx::query("UPDATE sessions SET details = ? WHERE id = ?").bind(Json(&after)).bind(id.as_str());
    update.execute(&mut *database).await?;
    notices::note_change(database, id, &before, &after).await?;
    Ok(true)
}

pub(crate) async fn with_details(core: &Core, sessions: Vec<Session>) -> Result<Vec<Detailed<Session>>> {
    if sessions.is_empty() {
        return Ok(Vec::new());
    }
    // A run's own check is kept by its supervisor, which saves it together with the event that decided it.
    // A turn has a check only if it came after that.
    let sql =
        "SELECT record, details, supervision ->> 'check' FROM sessions WHERE id IN (SELECT value FROM json_each(?))";
    let ids: Vec<&SessionId> = sessions.iter().map(|session| &session.id).collect();
    type Row = (Json<Session>, Json<Details>, Option<Json<CheckResult>>);
    let rows: Vec<Row> = sqlx::query_as(sql).bind(Json(ids)).fetch_all(core.store.reader()).await?;
    let mut by_id = HashMap::new();
    for (Json(latest), Json(mut details), run_check) in rows {
        details.check = details.check.or(run_check.map(|Json(check)| check));
        by_id.insert(latest.id.clone(), Detailed { released: latest, added: details });
    }
    let add = |session: Session| match by_id.remove(&session.id) {
        // The record may have changed since the caller read it, and has to agree with the details.
        Some(latest) if !session.state.is_final() && !latest.state.is_final() => {
            completed(latest.released, latest.added)
        }
        latest => completed(session, latest.map(|latest| latest.added).unwrap_or_default()),
    };
    Ok(sessions.into_iter().map(add).collect())
}

fn completed(session: Session, mut details: Details) -> Detailed<Session> {
    if details.title.is_none() {
        let task = session.task.as_deref().map(str::trim).filter(|task| !task.is_empty());
        details.title = task.map(|task| text::one_line(task, LONGEST_TITLE));
    }
    // A keeper that was killed could not say that its session no longer works or asks.
    if session.state.is_final() {
        details.activity = None;
        details.activity_since = None;
        details.question = None;
    }
    Detailed { released: session, added: details }
}

pub(crate) async fn detailed(core: &Core, session: Session) -> Result<Detailed<Session>> {
    Ok(with_details(core, vec![session]).await?.remove(0))
}
