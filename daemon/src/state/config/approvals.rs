//! The `trusted_configs` table: which versions of a project's tommy.yaml the user has approved.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use tommy_proto::Result;

use crate::base::{service::Core, store};

/// The table's rows by project, since every call and hook asks.
pub(super) type Cache = tokio::sync::Mutex<HashMap<String, Arc<[Approval]>>>;

/// One version of a tommy.yaml that the user has trusted.
pub(super) struct Approval {
    pub digest: String,
    /// From the top of the project. Release 0.2 did not record it.
    pub folder: Option<PathBuf>,
    pub guards: Vec<String>,
}

/// A project's approvals, the latest first.
pub(super) async fn of_project(core: &Core, project_id: &str) -> Result<Arc<[Approval]>> {
    // The lock is held across the query, so that rows from before a change cannot be cached after it.
    let mut cache = core.in_memory.config.approvals.lock().await;
    if let Some(approvals) = cache.get(project_id) {
        return Ok(Arc::clone(approvals));
    }
    let sql = "SELECT digest, folder, guards FROM trusted_configs WHERE project_id = ? ORDER BY trusted_at DESC";
    let rows: Vec<(String, Option<String>, String)> =
        sqlx::query_as(sql).bind(project_id).fetch_all(core.store.reader()).await?;
    let approvals = rows.into_iter().map(|(digest, folder, guards)| Approval {
        digest,
        folder: folder.map(PathBuf::from),
        guards: guards.split_terminator(',').map(str::to_owned).collect(),
    });
    Ok(Arc::clone(cache.entry(project_id.to_owned()).or_insert(approvals.collect())))
}

pub(super) async fn add(core: &Core, project_id: &str, approval: Approval) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO trusted_configs (project_id, digest, trusted_at, folder, guards)
               VALUES (?, ?, ?, ?, ?)";
    sqlx::query(sql)
        .bind(project_id)
        .bind(approval.digest)
        .bind(store::now())
        .bind(approval.folder.map(|folder| folder.display().to_string()))
        .bind(approval.guards.join(","))
        .execute(core.store.writer())
        .await?;
    core.in_memory.config.approvals.lock().await.clear();
    Ok(())
}

pub(super) async fn remove_all(core: &Core, project_id: &str) -> Result<()> {
    let sql = "DELETE FROM trusted_configs WHERE project_id = ?";
    sqlx::query(sql).bind(project_id).execute(core.store.writer()).await?;
    core.in_memory.config.approvals.lock().await.clear();
    Ok(())
}
