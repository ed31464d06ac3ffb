//! What a project knows: memories, keys and values, the journal of its sessions, its rules, and handoffs.
//!
//! It must never know how a harness is started, or which one will get a task.

pub(crate) mod corpus;
pub(crate) mod handoff;
pub(crate) mod journal;
pub(crate) mod kv;
pub(crate) mod memory;
pub(crate) mod usage;

use std::time::Duration;

use crate::base::service::{Core, spawn_logged};

/// A large store goes on with it in the background, since clients wait only so long for a daemon to start.
const REINDEXING_WAIT: Duration = Duration::from_secs(1);

/// Makes again the search terms that a migration marked as outdated. Usually there are none.
pub(crate) async fn reindex(core: &Core) {
    let store = core.store.clone();
    let (done, finished) = tokio::sync::oneshot::channel::<()>();
    spawn_logged("making search terms again", async move {
        let _signals_when_dropped = done;
        kv::reindex(&store).await?;
        memory::reindex(&store).await
    });
    let _ = tokio::time::timeout(REINDEXING_WAIT, finished).await;
}
