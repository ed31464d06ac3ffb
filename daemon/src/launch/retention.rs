//! Deletes the output and events of long-finished sessions. Their records and journals stay.

use std::{
    fs,
    sync::atomic::{AtomicI64, Ordering},
};

use tommy_proto::{Result, SessionId};

use crate::{
    service::{Core, spawn_logged},
    session, store,
};

const DAY: i64 = 86_400_000;

#[derive(Default)]
struct LastSweep(AtomicI64);

/// Launches drive this, since only they make the folder grow and an idle daemon runs no timer.
pub fn sweep_daily(core: &Core, keep_days: u64) {
    let today = store::now() / DAY;
    if keep_days > 0 && core.state::<LastSweep>().0.swap(today, Ordering::Relaxed) != today {
        let cutoff = store::now().saturating_sub(i64::try_from(keep_days).unwrap_or(i64::MAX).saturating_mul(DAY));
        spawn_logged("deleting old output", sweep(core.clone(), cutoff));
    }
}

async fn sweep(core: Core, cutoff: i64) -> Result<()> {
    let folders = fs::read_dir(core.paths.sessions())?.flatten();
    let ids: Vec<SessionId> = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect();
    for id in ids {
        let ended_at = session::get(&core, &id).await?.and_then(|session| session.ended_at);
        if ended_at.is_some_and(|time| time.as_millisecond() < cutoff) {
            tokio::fs::remove_dir_all(core.paths.session(&id)).await?;
        }
    }
    Ok(())
}
