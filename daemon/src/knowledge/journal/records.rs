//! The journal's own tables: progress, cursors, held turns and edited files.

use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, SqliteExecutor, types::Json};
use tommy_proto::{Result, SessionId};

use super::{
    Source,
    transcript::{Cursor, Transcript},
};
use crate::{base::store, knowledge::memory::Turn};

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
