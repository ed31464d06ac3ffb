//! Merges the search index into one segment after it has grown.
//!
//! FTS5 looks each term up in every segment, and by itself leaves several large ones.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use tommy_proto::Result;

use crate::base::service::{Core, spawn_logged};

/// A merge rewrites the whole index, so it waits for this many new memories.
const LEAST_GROWTH: usize = 2000;
/// An import adds its next batch sooner than this, and would undo the merge.
const QUIET: Duration = Duration::from_millis(500);
/// Other writers wait for one step, which takes a few milliseconds.
const PAGES_PER_STEP: i64 = 100;

/// How many memories were added since the last merge. A restart only puts the next one off.
pub(super) type Growth = AtomicUsize;

pub(super) fn note_added(core: &Core, count: usize) {
    let before = core.in_memory.memory.growth.fetch_add(count, Ordering::SeqCst);
    if before < LEAST_GROWTH && before + count >= LEAST_GROWTH {
        spawn_logged("compacting the search index", compact_when_quiet(core.clone()));
    }
}

async fn compact_when_quiet(core: Core) -> Result<()> {
    let growth = &core.in_memory.memory.growth;
    let mut seen = 0;
    while let Err(now) = growth.compare_exchange(seen, 0, Ordering::SeqCst, Ordering::SeqCst) {
        seen = now;
        tokio::time::sleep(QUIET).await;
    }
    // A negative size starts a merge of all segments, and a positive one goes on with it.
    let mut pages = -PAGES_PER_STEP;
    while !core.stopping.is_cancelled() && merge(&core, pages).await? {
        pages = PAGES_PER_STEP;
    }
    Ok(())
}

/// Returns whether there was anything to merge.
async fn merge(core: &Core, pages: i64) -> Result<bool> {
    let mut db = core.store.writer().acquire().await?;
    let changes = || sqlx::query_scalar::<_, i64>("SELECT total_changes()");
    let before = changes().fetch_one(&mut *db).await?;
    let merge = sqlx::query("INSERT INTO memory_index (memory_index, rank) VALUES ('merge', ?)");
    merge.bind(pages).execute(&mut *db).await?;
    // The command itself counts as one change.
    Ok(changes().fetch_one(&mut *db).await? > before + 1)
}
