//! Which memories are pinned, and how often each was briefed.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use sqlx::{SqliteExecutor, types::Json};
use tommy_proto::Result;

use super::collection::Collection;
use crate::base::service::{Core, lock, spawn_logged};

/// A write waits for the disk, so counts are saved once the launch or the prompt has gone on.
const SAVE_AFTER: Duration = Duration::from_millis(200);

/// Counts that are not saved yet, by the collection's name and the memory's id.
pub(super) type Unsaved = Mutex<HashMap<(String, String), u64>>;

pub(super) fn count_as_briefed(collection: &Collection, ids: &[String]) {
    let core = collection.core.clone();
    let mut unsaved = lock(&collection.core.in_memory.memory.unsaved_counts);
    if unsaved.is_empty() && !ids.is_empty() {
        spawn_logged("counting briefed memories", async move {
            core.stopping.run_until_cancelled(tokio::time::sleep(SAVE_AFTER)).await;
            save_counts(&core).await
        });
    }
    for id in ids {
        *unsaved.entry((collection.name.clone(), id.clone())).or_default() += 1;
    }
}

/// When it returns, every count so far is in the database.
pub(super) async fn save_counts(core: &Core) -> Result<()> {
    // The counts are taken while the one writer is held, so a second caller waits for the first one's write.
    let mut writer = core.store.writer().acquire().await?;
    let counts = std::mem::take(&mut *lock(&core.in_memory.memory.unsaved_counts));
    if counts.is_empty() {
        return Ok(());
    }
    let rows: Vec<_> = counts.iter().map(|((collection, id), count)| (collection, id, count)).collect();
    let upsert = sqlx::query(
        "INSERT INTO memory_marks (shelf, id, briefed)
         SELECT m.shelf, m.id, value ->> 2 FROM json_each(?) CROSS JOIN memory_shelves AS s ON s.name = value ->> 0
         CROSS JOIN memories AS m WHERE m.shelf = s.number AND m.id = value ->> 1
         ON CONFLICT DO UPDATE SET briefed = briefed + excluded.briefed",
    );
    upsert.bind(Json(rows)).execute(&mut *writer).await?;
    Ok(())
}

pub(super) async fn set_pinned(db: impl SqliteExecutor<'_>, collection: i64, id: &str, is_pinned: bool) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO memory_marks (shelf, id, is_pinned) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET is_pinned = ?3",
    );
    upsert.bind(collection).bind(id).bind(is_pinned).execute(db).await?;
    Ok(())
}

/// The keys and ids of the pinned memories that are not superseded, newest first.
pub(super) async fn pinned(db: impl SqliteExecutor<'_>, collection: i64, limit: i64) -> Result<Vec<(i64, String)>> {
    let query = sqlx::query_as(
        "SELECT key, id FROM memory_marks INDEXED BY memory_pins CROSS JOIN memories USING (shelf, id)
         WHERE shelf = ? AND is_pinned AND replaced_by IS NULL ORDER BY created_at DESC, key DESC LIMIT ? + 0",
    );
    Ok(query.bind(collection).bind(limit).fetch_all(db).await?)
}
