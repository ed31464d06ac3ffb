//! The journal's own tables: progress, cursors, held turns, edited files, and what a record is made from.

use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, SqliteExecutor, types::Json};
use tommy_proto::{Result, SessionId};

use super::{
    Source,
    observed::Observed,
    record::Closing,
    transcript::{Cursor, Transcript},
};
use crate::{
    base::{service::Core, store},
    knowledge::memory::Turn,
};

/// How far the journal of a session's latest attempt has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub attempt: u32,
    pub source: Source,
    /// In order. A harness may change conversation while it runs.
    pub transcripts: Vec<Transcript>,
    /// Ids whose transcripts are still to be found.
    #[serde(rename = "sought")]
    pub pending_ids: Vec<String>,
    pub native_id: Option<String>,
    /// A transcript has given turns, so those that the keeper saw are repeats.
    pub is_transcribed: bool,
    /// The agent has said something other than through its raw output.
    pub has_spoken: bool,
    /// Its raw output is journalled. A second reading could differ, as the prompt that it echoes may be gone by then.
    pub is_output_kept: bool,
    pub skipped: u64,
    /// Why a transcript could not be read.
    pub problem: Option<String>,
}

impl Progress {
    pub(super) fn follow(&mut self, transcript: Transcript) {
        if !self.transcripts.iter().any(|known| known.name() == transcript.name()) {
            self.transcripts.push(transcript);
        }
    }
}

pub(super) async fn progress(db: impl SqliteExecutor<'_>, id: &SessionId) -> Result<Option<Progress>> {
    let query = sqlx::query_scalar("SELECT progress FROM journal_runs WHERE session_id = ?").bind(id.as_str());
    Ok(query.fetch_optional(db).await?.map(|Json(progress)| progress))
}

pub(super) async fn save_progress(db: impl SqliteExecutor<'_>, id: &SessionId, progress: &Progress) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO journal_runs VALUES (?, ?)";
    sqlx::query(sql).bind(id.as_str()).bind(Json(progress)).execute(db).await?;
    Ok(())
}

pub(super) async fn cursor(db: impl SqliteExecutor<'_>, project_id: &str, name: &str) -> Result<Option<Cursor>> {
    let sql = "SELECT cursor FROM journal_cursors WHERE project_id = ? AND transcript = ?";
    let found = sqlx::query_scalar(sql).bind(project_id).bind(name).fetch_optional(db).await?;
    Ok(found.map(|Json(cursor)| cursor))
}

/// Whether a session of Tommy's has read the conversation. Its file may have been archived or compressed since.
pub(super) async fn was_followed(db: impl SqliteExecutor<'_>, id: &str, name: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM journal_cursors
                              WHERE transcript = ?2 OR instr(transcript, '/rollout-') AND instr(transcript, ?1 || '.jsonl'))";
    Ok(sqlx::query_scalar(sql).bind(format!("-{id}")).bind(name).fetch_one(db).await?)
}

pub(super) async fn save_cursor(db: &mut SqliteConnection, project_id: &str, name: &str, at: &Cursor) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO journal_cursors VALUES (?, ?, ?)";
    sqlx::query(sql).bind(project_id).bind(name).bind(Json(at)).execute(db).await?;
    Ok(())
}

/// Keeps the turns that the keeper saw aside, until it is known whether a transcript has them too.
pub(super) async fn hold(db: &mut SqliteConnection, id: &SessionId, turns: Vec<Turn>) -> Result<()> {
    for turn in turns {
        let insert = sqlx::query("INSERT OR IGNORE INTO journal_held VALUES (?, ?, ?, ?, ?)").bind(id.as_str());
        insert.bind(turn.key).bind(turn.speaker).bind(turn.text).bind(store::now()).execute(&mut *db).await?;
    }
    Ok(())
}

/// Removes the oldest few held turns, and gives them in order.
pub(super) async fn take_held(db: &mut SqliteConnection, id: &SessionId) -> Result<Vec<Turn>> {
    let sql = "DELETE FROM journal_held
               WHERE rowid IN (SELECT rowid FROM journal_held WHERE session_id = ? ORDER BY rowid LIMIT 200)
               RETURNING rowid, key, speaker, text, at";
    let mut rows: Vec<(i64, String, String, String, i64)> = sqlx::query_as(sql).bind(id.as_str()).fetch_all(db).await?;
    rows.sort_unstable_by_key(|row| row.0);
    Ok(rows.into_iter().map(|(_, key, speaker, text, at)| Turn { key, speaker, text, at: Some(at) }).collect())
}

pub(super) async fn add_edit(db: &mut SqliteConnection, session: &str, call: &str, path: &str) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO journal_edits VALUES (?, ?, ?)";
    sqlx::query(sql).bind(session).bind(call).bind(path).execute(db).await?;
    Ok(())
}

pub(super) async fn drop_edits(db: &mut SqliteConnection, session: &str, call: &str) -> Result<()> {
    let sql = "DELETE FROM journal_edits WHERE session_id = ? AND call = ?";
    sqlx::query(sql).bind(session).bind(call).execute(db).await?;
    Ok(())
}

/// In the order in which they were first edited.
pub async fn edited_files(db: impl SqliteExecutor<'_>, session: &str) -> Result<Vec<String>> {
    let sql = "SELECT path FROM journal_edits WHERE session_id = ? GROUP BY path ORDER BY min(rowid)";
    Ok(sqlx::query_scalar(sql).bind(session).fetch_all(db).await?)
}

pub(super) async fn observed(db: impl SqliteExecutor<'_>, session: &str) -> Result<Observed> {
    let query = sqlx::query_scalar("SELECT observed FROM journal_sessions WHERE session = ?").bind(session);
    Ok(query.fetch_optional(db).await?.map(|Json(observed)| observed).unwrap_or_default())
}

/// Says whether that changed anything.
pub(super) async fn change_observed(
    core: &Core,
    project_id: &str,
    session: &str,
    change: impl FnOnce(&mut Observed),
) -> Result<bool> {
    let mut tx = core.store.begin().await?;
    let before = observed(&mut *tx, session).await?;
    let mut after = before.clone();
    change(&mut after);
    if after == before {
        return Ok(false);
    }
    let sql = "INSERT INTO journal_sessions (session, project_id, observed) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET observed = ?3";
    sqlx::query(sql).bind(session).bind(project_id).bind(Json(after)).execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(true)
}

/// The harness and the closing of a session that has a record.
pub(super) async fn closing(core: &Core, session: &str) -> Result<Option<(String, Closing)>> {
    let sql = "SELECT harness, closing FROM journal_sessions WHERE session = ? AND closing IS NOT NULL";
    let found = sqlx::query_as(sql).bind(session).fetch_optional(core.store.reader()).await?;
    Ok(found.map(|(harness, Json(closing))| (harness, closing)))
}

pub(super) async fn save_closing(
    core: &Core,
    project_id: &str,
    session: &str,
    harness: &str,
    closing: &Closing,
) -> Result<()> {
    let sql = "INSERT INTO journal_sessions (session, project_id, harness, closing) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET harness = ?3, closing = ?4";
    let upsert = sqlx::query(sql).bind(session).bind(project_id).bind(harness).bind(Json(closing));
    upsert.execute(core.store.writer()).await?;
    Ok(())
}

/// A session that changed files.
pub(super) struct Work {
    pub session: String,
    /// In milliseconds.
    pub began: i64,
    pub ended: i64,
    pub observed: Observed,
    pub edited: Vec<String>,
}

/// What was seen of the project's latest sessions.
pub(super) async fn latest_observed(core: &Core, project_id: &str, limit: i64) -> Result<Vec<(String, Observed)>> {
    let sql = "SELECT session, observed FROM journal_sessions WHERE project_id = ? ORDER BY closing ->> 'at' DESC LIMIT ? + 0";
    let rows = sqlx::query_as(sql).bind(project_id).bind(limit).fetch_all(core.store.reader()).await?;
    Ok(rows.into_iter().map(|(session, Json(observed))| (session, observed)).collect())
}

/// Those of the project's latest sessions that changed files.
pub(super) async fn latest_work(core: &Core, project_id: &str, limit: i64) -> Result<Vec<Work>> {
    let query = sqlx::query_as(
        "SELECT session, ifnull(closing ->> 'began', closing ->> 'at'), closing ->> 'at', observed,
                (SELECT json_group_array(DISTINCT path) FROM journal_edits WHERE session_id = j.session)
         FROM journal_sessions AS j WHERE project_id = ? AND closing ->> 'at' IS NOT NULL ORDER BY closing ->> 'at' DESC LIMIT ? + 0",
    );
    let rows = query.bind(project_id).bind(limit).fetch_all(core.store.reader()).await?;
    let work = |(session, began, ended, Json(observed), Json(edited))| Work { session, began, ended, observed, edited };
    let has_changes =
        |it: &Work| !it.edited.is_empty() || !it.observed.changes.is_empty() || it.observed.landed.is_some();
    Ok(rows.into_iter().map(work).filter(has_changes).collect())
}
