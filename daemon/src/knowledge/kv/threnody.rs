//! Imports the keys in Threnody's cache.db.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::{
        kv::{ImportThrenody, KEY_VALUE_KIND, KeyRecord},
        memory::Imported,
    },
    text,
};

use super::transfer::keep_if_newer;
use crate::{
    base::{
        service::{Context, Core},
        store::impl_from_row,
    },
    state::{config::Scope, project},
};

const BOOKKEEPING_KEYS: [&str; 2] = ["routing_outcomes", "learning_stats"];
const BOOKKEEPING_PREFIXES: [&str; 2] = ["swarm_state:", "belief:"];
const ROWS_PER_TRANSACTION: usize = 500;

struct Stored {
    scope: String,
    project_id: String,
    task_id: String,
    key: String,
    value_json: String,
    updated_at: f64,
}

impl_from_row!(Stored { scope, project_id, task_id, key, value_json, updated_at });

pub(super) async fn import(cx: Context, op: ImportThrenody) -> Result<Imported> {
    let redactor = Scope::of(&cx).await?.redactor();
    let rows = read(&cx.core, op.path.as_path()).await?;
    let mut counts = Imported::default();
    let mut owners = HashMap::new();
    let mut records = Vec::new();
    let mut folders = HashMap::new();
    for row in rows.into_iter().filter(|row| !is_bookkeeping(&row.key)) {
        let key = text::one_line(&redactor.redact(&row.key), 80);
        let record = match record(&row) {
            Ok(record) => record,
            Err(error) => {
                cx.warn(format!("the key {key:?} was skipped: {}", error.message));
                counts.skipped += 1;
                continue;
            }
        };
        let folder = if row.scope == "global" { String::new() } else { row.project_id };
        if !owners.contains_key(&folder) {
            owners.insert(folder.clone(), owner(&cx.core, &folder).await?);
        }
        let owner = owners[&folder].clone();
        if let Some(other) = folders.insert((owner.clone(), row.task_id, row.key), folder.clone()) {
            cx.warn(format!("{other} and {folder} are one project here, so their key {key:?} keeps the newer value"));
        }
        records.push((owner, record));
    }
    let mut records = records.into_iter().peekable();
    while records.peek().is_some() {
        let mut tx = cx.core.store.begin().await?;
        for (owner, record) in records.by_ref().take(ROWS_PER_TRANSACTION) {
            keep_if_newer(&mut tx, &redactor, &owner, record, &mut counts).await?;
        }
        tx.commit().await?;
    }
    Ok(counts)
}

fn is_bookkeeping(key: &str) -> bool {
    BOOKKEEPING_KEYS.contains(&key) || BOOKKEEPING_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn record(row: &Stored) -> Result<KeyRecord> {
    if row.scope != "global" && !Path::new(&row.project_id).is_absolute() {
        return Err(Error::new(Code::Config, "its project is not an absolute path"));
    }
    let record = KeyRecord {
        text: String::new(),
        kind: KEY_VALUE_KIND.into(),
        key: row.key.clone(),
        task_id: if row.scope == "task" { Some(row.task_id.clone()) } else { None },
        value: serde_json::from_str(&row.value_json)
            .map_err(|error| Error::new(Code::Config, format!("its value is not JSON: {error}")))?,
        updated_at: Some(row.updated_at),
    };
    record.check().map(|()| record)
}

/// A folder that is not there keeps its path as the owner, until a project appears in it.
async fn owner(core: &Core, folder: &str) -> Result<String> {
    match Path::new(folder).is_dir() {
        true => Ok(project::resolve(&core.store, folder.as_ref()).await?.id),
        false => Ok(folder.trim_end_matches('/').to_owned()),
    }
}

/// Reads a copy, because even opening the original can make a running Threnody lose writes.
async fn read(core: &Core, original: &Path) -> Result<Vec<Stored>> {
    let original = original.canonicalize().doing("read", original)?;
    // Closing a second descriptor of the daemon's own database would drop its locks.
    if core.paths.database().canonicalize().is_ok_and(|own| own == original) {
        return Err(Error::new(Code::Usage, "that is Tommy's own database").next("`tommy export` copies its memories"));
    }
    let folder = tempfile::tempdir_in(core.paths.state()).doing("make a folder in", core.paths.state())?;
    let copy = folder.path().join("cache.db");
    let from = original.clone();
    let to = copy.clone();
    tokio::task::spawn_blocking(move || copy_with_log(&from, &to)).await??;
    select(&copy).await.map_err(|error| {
        Error::new(Code::Config, format!("{} cannot be read as Threnody's cache.db: {error}", original.display()))
            .next("if Threnody was writing to it just then, try again")
    })
}

fn copy_with_log(from: &Path, to: &Path) -> Result<()> {
    // Unlike `fs::copy`, this leaves the copy writable, which reading its log needs.
    let copy = |from: &Path, to: &Path| io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?);
    let log = |path: &Path| {
        let mut name = path.as_os_str().to_owned();
        name.push("-wal");
        PathBuf::from(name)
    };
    copy(from, to).doing("copy", from)?;
    match copy(&log(from), &log(to)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).doing("copy", log(from)),
        _ => Ok(()),
    }
}

async fn select(database: &Path) -> sqlx::Result<Vec<Stored>> {
    let mut connection = SqliteConnectOptions::new().filename(database).connect().await?;
    let query = sqlx::query_as(
        "SELECT scope, project_id, task_id, key, CAST(value_json AS TEXT) AS value_json, CAST(updated_at AS REAL) AS updated_at
         FROM memory ORDER BY updated_at",
    );
    let rows = query.fetch_all(&mut connection).await;
    connection.close().await.and(rows)
}
