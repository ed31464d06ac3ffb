//! The SQLite database and its migrations. Each folder owns its own tables and SQL.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Sqlite, SqlitePool,
    migrate::MigrateError,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tommy_proto::{Code, Error, RELEASE, Result};

pub type Transaction = sqlx::Transaction<'static, Sqlite>;

#[derive(Clone)]
pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Store {
    pub async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged write has to survive a power cut too.
            .synchronous(SqliteSynchronous::Full)
            // What the user forgets must leave the file too.
            .pragma("secure_delete", "on")
            .foreign_keys(true);
        let writer = pool(1).connect_with(options.clone()).await.map_err(|error| unreadable(path, &error))?;
        sqlx::migrate!().run(&writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => {
                Error::new(Code::Conflict, format!("{} was written by a release newer than {RELEASE}", path.display()))
                    .next("upgrade Tommy; the file has not been changed")
            }
            other => unreadable(path, &other),
        })?;
        Ok(Self { writer, readers: pool(4).connect_lazy_with(options.read_only(true)) })
    }

    /// The one connection that writes. Asking for it while holding a `Transaction` would wait for ever.
    pub fn writer(&self) -> &SqlitePool {
        &self.writer
    }

    /// Sees everything committed, and never waits for the writer.
    pub fn reader(&self) -> &SqlitePool {
        &self.readers
    }

    /// Every other write waits for this, so do no network or process work inside it.
    pub async fn begin(&self) -> Result<Transaction> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// With no idle or lifetime limit, the pool runs no timer.
fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .acquire_timeout(Duration::from_secs(120))
}

fn unreadable(path: &Path, cause: &dyn std::error::Error) -> Error {
    Error::new(Code::Io, format!("cannot open the database {}: {cause}", path.display())).next(
        "if the disk is full, free some space; if the file is damaged, restore it from a backup, \
         or move it and its -wal file aside to start empty",
    )
}

/// Times are stored as milliseconds since the Unix epoch.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

/// The name that serde gives a plain enum's variant, for a text column.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// The reverse of `word`.
pub fn from_word<T: DeserializeOwned>(word: &str) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}
