//! The model calls of one transcript, and their table.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{Row, sqlite::SqliteRow, types::Json};
use tommy_proto::{Result, ops::quota::Window, text};

use super::{codex, files::Found};
use crate::{base::service::Core, knowledge::journal::Format};

/// Rows in one transaction, which other writers wait for.
const BATCH: usize = 500;

#[derive(Default)]
pub(super) struct Log {
    pub name: String,
    pub calls: Vec<Call>,
    progress: Progress,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub format: Option<Format>,
    /// The harness's id for the conversation. A subagent has that of the conversation which started it.
    pub session: String,
    pub size: u64,
    pub modified: i64,
    pub created: i64,
    /// Where reading goes on.
    pub offset: u64,
    /// Of the bytes just before `offset`, which shows whether the file has been replaced.
    pub tail_digest: u64,
    pub contexts: Vec<CallContext>,
    pub codex: codex::State,
    /// The latest reading of each window that has not been passed on yet, with its time.
    #[serde(skip)]
    pub quota: Vec<(i64, Window)>,
}

/// What many calls have in common. An empty text is unknown.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CallContext {
    pub model: String,
    pub folder: String,
    pub branch: String,
    pub is_fast: bool,
}

/// It is stored in bincode, so a change to its fields needs a migration.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Call {
    /// The digest of the provider's id for the reply, or 0 if the transcript has none.
    pub id: u64,
    /// A second way to know a copy: a digest of Claude Code's request id, or of Codex's running total. 0 if unknown.
    pub mark: u32,
    pub at: i64,
    /// An index into the contexts.
    pub context: u32,
    /// Without cached tokens.
    pub input: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    /// A part of `cache_write`.
    pub hour_cache_write: u32,
    pub output: u32,
}

impl Log {
    pub(super) fn new(file: &Found) -> Self {
        let progress = Progress { format: Some(file.format), created: file.created, ..Progress::default() };
        Self { name: file.name.clone(), calls: Vec::new(), progress }
    }

    /// The index of this context, which is added if it is new.
    pub(super) fn context(&mut self, model: &str, folder: &str, branch: &str, is_fast: bool) -> u32 {
        const LONGEST: usize = 1000;
        let [model, folder, branch] = [model, folder, branch].map(|name| text::clip(name, LONGEST));
        let context = CallContext { model, folder, branch, is_fast };
        let known = self.contexts.iter().rposition(|known| *known == context);
        known.unwrap_or_else(|| {
            self.contexts.push(context);
            self.contexts.len() - 1
        }) as u32
    }

    /// A reply is often written down several times, and before it has finished. The largest counts are its own.
    pub(super) fn add(&mut self, call: Call) {
        // Only the replies of agents that run at once come between the records of one.
        const LOOK_BACK: usize = 32;
        let mut recent = self.calls.iter_mut().rev().take(LOOK_BACK);
        match recent.find(|known| call.id != 0 && known.id == call.id && known.mark == call.mark) {
            Some(known) => {
                known.input = known.input.max(call.input);
                known.cache_read = known.cache_read.max(call.cache_read);
                known.cache_write = known.cache_write.max(call.cache_write);
                known.hour_cache_write = known.hour_cache_write.max(call.hour_cache_write);
                known.output = known.output.max(call.output);
            }
            None if call.input | call.cache_read | call.cache_write | call.output != 0 => self.calls.push(call),
            None => {}
        }
    }

    /// The time of a record. One that has none is dated as its file is.
    pub(super) fn time(&self, written: Option<&str>) -> i64 {
        let time = written.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        time.map_or(self.modified, |time| time.as_millisecond())
    }

    /// `None` if it cannot be understood, and then its file is read again.
    fn from_row(row: &SqliteRow) -> Option<Self> {
        let Json(progress) = row.try_get(1).ok()?;
        let (calls, _) = bincode::serde::decode_from_slice(row.try_get(2).ok()?, bincode::config::legacy()).ok()?;
        Some(Self { name: row.try_get(0).ok()?, progress, calls })
    }
}

impl Deref for Log {
    type Target = Progress;

    fn deref(&self) -> &Progress {
        &self.progress
    }
}

impl DerefMut for Log {
    fn deref_mut(&mut self) -> &mut Progress {
        &mut self.progress
    }
}

/// It is stored, so it has to be the same in every release.
pub(super) fn digest(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*Sha256::digest(bytes).first_chunk().unwrap_or(&[0; 8]))
}

pub(super) async fn all(core: &Core) -> Result<Vec<Log>> {
    let rows = sqlx::query("SELECT name, progress, calls FROM usage_files").fetch_all(core.store.reader()).await?;
    Ok(rows.iter().filter_map(Log::from_row).collect())
}

pub(super) async fn named(core: &Core, names: &[&str]) -> Result<Vec<Log>> {
    let sql = "SELECT name, progress, calls FROM usage_files WHERE name IN (SELECT value FROM json_each(?))";
    let rows = sqlx::query(sql).bind(Json(names)).fetch_all(core.store.reader()).await?;
    Ok(rows.iter().filter_map(Log::from_row).collect())
}

/// The logs that began in the same folder as this one, and those of its subagents.
pub(super) async fn in_folder_of(core: &Core, name: &str) -> Result<Vec<Log>> {
    let sql = "SELECT name, progress, calls FROM usage_files
        WHERE folder = (SELECT folder FROM usage_files WHERE name = ?1) OR (name > ?2 || '/' AND name < ?2 || '0')";
    let rows = sqlx::query(sql).bind(name).bind(name.trim_end_matches(".jsonl")).fetch_all(core.store.reader()).await?;
    Ok(rows.iter().filter_map(Log::from_row).collect())
}

/// A row is whole in itself, so it does no harm if two callers read and save one file at once.
pub(super) async fn save(core: &Core, logs: &[Log]) -> Result<()> {
    for batch in logs.chunks(BATCH) {
        let mut tx = core.store.begin().await?;
        for log in batch {
            sqlx::query("INSERT OR REPLACE INTO usage_files VALUES (?, ?, ?, ?)")
                .bind(&log.name)
                .bind(log.contexts.first().map_or("", |context| &context.folder))
                .bind(Json(&log.progress))
                .bind(bincode::serde::encode_to_vec(&log.calls, bincode::config::legacy())?)
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

pub(super) async fn delete(core: &Core, name: &str) -> Result<()> {
    sqlx::query("DELETE FROM usage_files WHERE name = ?").bind(name).execute(core.store.writer()).await?;
    Ok(())
}
