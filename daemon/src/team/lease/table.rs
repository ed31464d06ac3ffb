//! The `leases` table. It has a row for each live lease, so it is small enough to be edited as a whole.

use sqlx::types::Json;
use tommy_proto::Result;

use super::model::Lease;
use crate::base::service::Core;

/// Oldest first.
pub(super) async fn all(core: &Core) -> Result<Vec<Lease>> {
    read(core.store.reader()).await
}

/// `all`, but from memory if nothing has changed. It is for hooks, which run at every step of an agent.
pub(super) async fn all_cached(core: &Core) -> Result<Vec<Lease>> {
    let mut cached = core.in_memory.lease.cached_table.lock().await;
    match &*cached {
        Some(leases) => Ok(leases.clone()),
        None => Ok(cached.insert(all(core).await?).clone()),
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
    // The lock is held across the commit, so that nobody caches what the table held before it.
    let mut cached = core.in_memory.lease.cached_table.lock().await;
    *cached = None;
    tx.commit().await?;
    if after != before {
        core.announce_change();
    }
    Ok(outcome)
}

/// Changes one lease, if it still exists.
pub(super) async fn update(core: &Core, id: &str, change: impl FnOnce(&mut Lease)) -> Result<()> {
    edit(core, |leases| leases.iter_mut().find(|lease| lease.id == id).map(change)).await.map(drop)
}

async fn read(db: impl sqlx::SqliteExecutor<'_>) -> Result<Vec<Lease>> {
    let rows: Vec<Json<Lease>> = sqlx::query_scalar("SELECT record FROM leases ORDER BY rowid").fetch_all(db).await?;
    Ok(rows.into_iter().map(|lease| lease.0).collect())
}
