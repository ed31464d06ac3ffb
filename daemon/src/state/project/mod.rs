//! Which project a folder belongs to.

mod locate;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

pub use locate::{Location, locate, normalise_origin};
use tommy_proto::Result;

use crate::base::{
    service::{Core, lock},
    store::{self, Store},
};

#[derive(Default)]
pub(crate) struct InMemory {
    /// Project ids by their aliases. An alias never changes its owner, so no entry goes stale.
    known_ids: Mutex<HashMap<Vec<String>, String>>,
}

#[derive(Debug, Clone)]
pub struct Project {
    /// Generated once, so it outlives a move of the folder or a change of origin.
    pub id: String,
    /// The top of the checkout or worktree that the caller is in, without symlinks.
    pub root: PathBuf,
    pub is_repository: bool,
    /// As lower-case `host/path`.
    pub origin: Option<String>,
}

impl Project {
    fn at(location: Location, id: String) -> Self {
        Self { id, is_repository: location.common_dir.is_some(), root: location.root, origin: location.origin }
    }
}

/// The project of `dir`, which is registered if it is new.
pub async fn resolve(store: &Store, dir: &Path) -> Result<Project> {
    let location = locate(dir)?;
    let id = stored_id(store, &location).await?;
    Ok(Project::at(location, id))
}

/// `resolve`, which asks the database only once for each project.
pub async fn resolve_cached(core: &Core, dir: &Path) -> Result<Project> {
    identify(core, locate(dir)?).await
}

/// `resolve_cached`, for a folder that is already located. Every call and hook comes through here.
pub(crate) async fn identify(core: &Core, location: Location) -> Result<Project> {
    let known = &core.in_memory.project.known_ids;
    let aliases = location.aliases();
    if let Some(id) = lock(known).get(&aliases).cloned() {
        return Ok(Project::at(location, id));
    }
    let id = stored_id(&core.store, &location).await?;
    lock(known).insert(aliases, id.clone());
    Ok(Project::at(location, id))
}

async fn stored_id(store: &Store, location: &Location) -> Result<String> {
    let aliases = serde_json::to_string(&location.aliases())?;
    let owners: Option<Vec<String>> = owners(store.reader(), &aliases).await?.into_iter().collect();
    match owners.as_deref() {
        Some([id, ..]) => Ok(id.clone()),
        _ => register(store, location, &aliases).await,
    }
}

/// The folder where a project was first seen.
pub async fn first_root(store: &Store, id: &str) -> Result<Option<PathBuf>> {
    let root = sqlx::query_scalar("SELECT root FROM projects WHERE id = ?").bind(id).fetch_optional(store.reader());
    Ok(root.await?.map(|root: String| root.into()))
}

/// The project that each alias names, in the aliases' order.
async fn owners(db: impl sqlx::SqliteExecutor<'_>, aliases: &str) -> Result<Vec<Option<String>>> {
    let query = "SELECT project_id FROM json_each(?) LEFT JOIN project_aliases ON alias = value ORDER BY key";
    Ok(sqlx::query_scalar(query).bind(aliases).fetch_all(db).await?)
}

async fn register(store: &Store, location: &Location, aliases: &str) -> Result<String> {
    let mut tx = store.begin().await?;
    let known = owners(&mut *tx, aliases).await?.into_iter().flatten().next();
    let id = known.unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
    sqlx::query("INSERT OR IGNORE INTO projects (id, root, created_at) VALUES (?, ?, ?)")
        .bind(&id)
        .bind(location.root.to_string_lossy())
        .bind(store::now())
        .execute(&mut *tx)
        .await?;
    sqlx::query("INSERT OR IGNORE INTO project_aliases (alias, project_id) SELECT value, ? FROM json_each(?)")
        .bind(&id)
        .bind(aliases)
        .execute(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(id)
}
