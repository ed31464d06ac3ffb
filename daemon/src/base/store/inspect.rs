//! Finds out, without writing to it, whether a database is whole and of a release that this one understands.
//!
//! That reads every page. So a daemon that stops cleanly saves the file's fingerprint in a `-seal` file, and the next
//! one skips the inspection if the database still matches it. After a crash, a large one is inspected while it is in use.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sqlx::{ConnectOptions, Connection, SqliteConnection, error::DatabaseError, sqlite::SqliteConnectOptions};
use tommy_proto::{Code, Error, ErrorKind, RELEASE, Result, text::one_line};

use super::MIGRATIONS;

const IO_ERROR: i32 = 10;
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const NOT_A_DATABASE: i32 = 26;
/// The first start was killed as it made the file, and only a writer can undo that.
const NEEDS_ROLLBACK: i32 = 776;
const SMALLEST_PAGE: u64 = 512;
/// Limit (daemon): Bytes of database that are inspected before the first answer after a crash. A larger one is inspected in use.
const INSPECTED_AT_ONCE: u64 = 32 << 20;

#[derive(PartialEq)]
pub(super) enum Inspection {
    Done,
    Postponed,
}

/// The kind of one of SQLite's errors, from its result code.
pub(super) fn kind_of(error: &(dyn std::error::Error + 'static)) -> Option<ErrorKind> {
    match result_code(&**error.downcast_ref::<Box<dyn DatabaseError>>()?)? & 0xff {
        // SQLite calls an exceeded quota, and an index of its log that cannot grow, an I/O error.
        FULL | IO_ERROR => Some(ErrorKind::DiskFull),
        CORRUPT | NOT_A_DATABASE => Some(ErrorKind::DatabaseDamaged),
        _ => None,
    }
}

fn result_code(error: &dyn DatabaseError) -> Option<i32> {
    error.code()?.parse().ok()
}

/// Refuses a file that must not be written to. Otherwise it deletes the fingerprint, as the file is about to change.
pub(super) async fn check_before_opening(path: &Path) -> Result<Inspection> {
    let saved = fs::read_to_string(beside(path, "-seal")).ok();
    match fs::metadata(path).map(|file| file.len()) {
        Err(_) => {}
        Ok(0) if saved.is_none() && !has_log(path) => {}
        // SQLite would take it for a new file, and delete its log.
        Ok(..SMALLEST_PAGE) => return Err(damaged(path, "it is cut short")),
        Ok(_) if saved.is_some() && saved == fingerprint(path) => {}
        Ok(INSPECTED_AT_ONCE..) if saved.is_none() && has_todays_tables(path).await => {
            return Ok(Inspection::Postponed);
        }
        Ok(_) => inspect(path).await?,
    }
    let _ = fs::remove_file(beside(path, "-seal"));
    Ok(Inspection::Done)
}

/// Leaves a fingerprint that nothing matches, so that the next daemon inspects the file before it opens it.
pub(super) fn require_inspection(path: &Path) {
    let _ = fs::write(beside(path, "-seal"), "damaged\n");
}

/// A database that needs migrating, or is of a newer release, is never opened on trust.
async fn has_todays_tables(path: &Path) -> bool {
    let Ok(mut db) = connect(path).await else { return false };
    let applied = applied_migrations(&mut db).await;
    let _ = db.close().await;
    applied.is_ok_and(|applied| applied.into_iter().eq(MIGRATIONS.iter().map(|migration| migration.version)))
}

async fn connect(path: &Path) -> sqlx::Result<SqliteConnection> {
    // A connection that can write would move the log into the file as it closes.
    SqliteConnectOptions::new().filename(path).read_only(true).connect().await
}

async fn applied_migrations(db: &mut SqliteConnection) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar("SELECT version FROM _sqlx_migrations ORDER BY version").fetch_all(db).await
}

/// Call this once every connection is closed. If it fails, the next start is only slower.
pub(super) fn save_fingerprint(path: &Path) {
    if let Some(fingerprint) = fingerprint(path) {
        let _ = fs::write(beside(path, "-seal"), fingerprint);
    }
}

pub(super) async fn inspect(path: &Path) -> Result<()> {
    let examined = async {
        let mut db = connect(path).await?;
        let refusal = examine(&mut db, path).await;
        db.close().await.and(refusal)
    };
    match examined.await {
        Ok(refusal) => refusal.map_or(Ok(()), Err),
        Err(error) => match error.as_database_error().and_then(result_code) {
            Some(NEEDS_ROLLBACK) => Ok(()),
            Some(code) if matches!(code & 0xff, CORRUPT | NOT_A_DATABASE) => Err(damaged(path, &error.to_string())),
            _ => Err(super::unreadable(path, &error)),
        },
    }
}

async fn examine(db: &mut SqliteConnection, path: &Path) -> sqlx::Result<Option<Error>> {
    let tables: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_schema").fetch_all(&mut *db).await?;
    if tables.is_empty() {
        return Ok(None);
    } else if !tables.iter().any(|table| table == "_sqlx_migrations") {
        return Ok(Some(damaged(path, "its tables are not Tommy's")));
    }
    if !applied_migrations(db).await?.iter().all(|&version| MIGRATIONS.version_exists(version)) {
        let message = format!("{} was written by a release newer than {RELEASE}", path.display());
        return Ok(Some(Error::new(Code::Conflict, message).next("upgrade Tommy; the file has not been changed")));
    }
    let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(db).await?;
    Ok((verdict != "ok").then(|| damaged(path, &verdict)))
}

fn damaged(path: &Path, how: &str) -> Error {
    Error::new(Code::Io, format!("the database {} is damaged: {}", path.display(), one_line(how, 200))).next(
        "Tommy will not write to it. Move it and its -wal file aside; then restore it from a backup, or start empty",
    )
}

/// Any write, copy or restore alters the change time in it. `None` while part of the database is in its log.
fn fingerprint(path: &Path) -> Option<String> {
    if has_log(path) {
        return None;
    }
    let file = fs::metadata(path).ok()?;
    let migrations = MIGRATIONS.iter().count();
    Some(format!("{RELEASE} {migrations} {} {} {}.{}\n", file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn has_log(path: &Path) -> bool {
    fs::metadata(beside(path, "-wal")).is_ok_and(|log| log.len() > 0)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
