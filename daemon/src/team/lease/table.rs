//! The `leases` table. It has a row for each live lease, so it is small enough to be edited as a whole.

use sqlx::types::Json;
use tokio::sync::Mutex;
use tommy_proto::Result;

use super::model::Lease;
use crate::base::service::Core;

/// The table as it was last read, until it changes.
#[derive(Default)]
pub(super) struct LastRead(Mutex<Option<Vec<Lease>>>);

/// Oldest first.
pub(super) async fn all(core: &Core) -> Result<Vec<Lease>> {
    read(core.store.reader()).await
}

/// `all`, for hooks, which ask at every step of an agent.
pub(super) async fn all_cached(core: &Core) -> Result<Vec<Lease>> {
    let last_read = &core.in_memory.lease.table;
    let mut last_read = last_read.0.lock().await;
    match &*last_read {
        Some(leases) => Ok(leases.clone()),
        None => Ok(last_read.insert(all(core).await?).clone()),
    }
}

pub(super) async fn get(core: &Core, id: &str) -> Result<Option<Lease>> {
    let query = sqlx::query_scalar("SELECT record FROM leases WHERE id = ?").bind(id);
    Ok(query.fetch_optional(core.store.reader()).await?.map(|lease: Json<Lease>| lease.0))
}

/// Applies `change` to all leases in one transaction.
pub(super) async fn edit<T>(core: &Core, change: impl FnOnce(&mut Vec<Lease>) -> T) -> Result<T> {
    let mut tx = core.store.begin().await?;
    let before = read(&mut *tx).await?;
    let mut after = before.clone();
    let outcome = change(&mut after);
    for lease in &before {
        if !after.iter().any(|kept| kept.id == lease.id) {
            sqlx::query("DELETE FROM leases WHERE id = ?").bind(&lease.id).execute(&mut *tx).await?;
        }
    }
    for lease in &after {
        if !before.contains(lease) {
            let sql = "INSERT INTO leases (id, record) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
            sqlx::query(sql).bind(&lease.id).bind(Json(lease)).execute(&mut *tx).await?;
        }
    }
    let last_read = &core.in_memory.lease.table;
    // Held across the commit, so that nobody keeps a reading from before it.
    let mut last_read = last_read.0.lock().await;
    *last_read = None;
    tx.commit().await?;
    if after != before {
        core.announce_change();
    }
    Ok(outcome)
}

/// Changes one lease, if it still exists, and gives it as it then is.
pub(super) async fn update(core: &Core, id: &str, change: impl FnOnce(&mut Lease)) -> Result<Option<Lease>> {
    edit(core, |leases| {
        let lease = leases.iter_mut().find(|lease| lease.id == id)?;
        change(lease);
        Some(lease.clone())
    })
    .await
}

async fn read(db: impl sqlx::SqliteExecutor<'_>) -> Result<Vec<Lease>> {
    let rows: Vec<Json<Lease>> = sqlx::query_scalar("SELECT record FROM leases ORDER BY rowid").fetch_all(db).await?;
    Ok(rows.into_iter().map(|lease| lease.0).collect())
}
