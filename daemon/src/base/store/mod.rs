//! The SQLite database and its migrations. Each folder owns its own tables and SQL.

mod full;
mod inspect;
mod row;

use std::{
    path::Path,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use full::{FULL_DISK_PAUSE, is_disk_full, retry_while_disk_full};
use inspect::Inspection;
use jiff::Timestamp;
pub(crate) use row::impl_from_row;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    SqlStr, Sqlite, SqlitePool,
    migrate::{Migration, MigrationType, Migrator},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tommy_proto::{Code, Error, ErrorKind, Result};

pub type Transaction = sqlx::Transaction<'static, Sqlite>;

/// The build script lists the files of `daemon/migrations`, as version, description and SQL.
static MIGRATIONS: LazyLock<Migrator> = LazyLock::new(|| {
    let files = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));
    let migration = |(version, description, sql): (i64, &'static str, &'static str)| {
        Migration::new(version, description.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    };
    Migrator::with_migrations(files.map(migration).into())
});

#[derive(Clone)]
pub struct Store {
    path: Arc<Path>,
    is_damaged: Arc<AtomicBool>,
    /// It was too large to inspect before it was opened, and `finish_inspection` has not ended yet.
    is_uninspected: Arc<AtomicBool>,
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Store {
    /// A file that is damaged, or of a newer release, is refused and left as it is.
    pub async fn open(path: &Path) -> Result<Self> {
        tommy_proto::classify_errors_with(inspect::kind_of);
        let is_uninspected = inspect::check_before_opening(path).await? == Inspection::Postponed;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged write has to survive a power cut too.
            .synchronous(SqliteSynchronous::Full)
            // On macOS a plain fsync leaves the data in the drive's cache.
            .pragma("fullfsync", "on")
            // What the user forgets must leave the file too.
            .pragma("secure_delete", "on")
            .foreign_keys(true);
        let writer = pool(1).connect_with(options.clone()).await.map_err(|error| unreadable(path, &error))?;
        MIGRATIONS.run(&writer).await.map_err(|error| unreadable(path, &error))?;
        let readers = pool(4).connect_lazy_with(options.read_only(true));
        Ok(Self {
            path: path.into(),
            is_damaged: Arc::default(),
            is_uninspected: Arc::new(is_uninspected.into()),
            writer,
            readers,
        })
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

    /// Puts a failure that comes from the disk or the file in words that say what to do.
    pub async fn explain(&self, error: Error) -> Error {
        if is_disk_full(&error) && error.next.is_none() {
            let message = format!("the disk is full, or cannot be written to: {}", error.message);
            return Error { code: Code::Io, message, ..error }
                .next("free some space, and try again; nothing saved is lost");
        }
        if error.kind() == Some(ErrorKind::DatabaseDamaged)
            && let Err(damage) = inspect::inspect(&self.path).await
        {
            self.note_damage();
            return damage;
        }
        error
    }

    /// Reads every page, on a connection of its own, so that writers do not wait for it.
    pub(crate) async fn check_integrity(&self) -> Result<()> {
        inspect::inspect(&self.path).await
    }

    /// Makes the inspection that `open` put off, if it did.
    pub(crate) async fn finish_inspection(&self) -> Result<()> {
        if self.is_uninspected.load(Ordering::SeqCst) {
            self.check_integrity().await.inspect_err(|_| self.note_damage())?;
            self.is_uninspected.store(false, Ordering::SeqCst);
        }
        Ok(())
    }

    fn note_damage(&self) {
        inspect::require_inspection(&self.path);
        self.is_damaged.store(true, Ordering::SeqCst);
    }

    /// Whether `explain` or `finish_inspection` has found damage. The daemon must then stop.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::SeqCst)
    }

    pub async fn close(&self) {
        if self.is_damaged() {
            // Closing the last connection would write the log into the file.
            return std::mem::forget(self.clone());
        }
        self.readers.close().await;
        self.writer.close().await;
        if !self.is_uninspected.load(Ordering::SeqCst) {
            inspect::save_fingerprint(&self.path);
        }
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
pub fn variant_name(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// The reverse of `variant_name`.
pub fn from_variant_name<T: DeserializeOwned>(word: &str) -> Result<T> {
    Ok(serde_json::from_value(word.into())?)
}
