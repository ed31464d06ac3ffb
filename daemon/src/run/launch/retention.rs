//! Deletes the output and events of long-finished sessions. Their records and journals stay.

use std::{
    fs,
    sync::atomic::{AtomicI64, Ordering},
};

use tommy_proto::{Result, SessionId};

use crate::{
    base::{
        service::{Core, spawn_logged},
        store,
    },
    harness::run_files,
    run::workspace::clean,
    state::session,
};

const DAY: i64 = 86_400_000;

/// When a sweep last ran. An idle daemon runs no timer, so a sweep is driven by whatever adds to its work.
#[derive(Default)]
pub struct DailySweep(AtomicI64);

impl DailySweep {
    /// Once a day, the time before which things may go. Never if `keep_days` is 0.
    pub fn cutoff_if_due(&self, keep_days: u64) -> Option<i64> {
        let now = store::now();
        if keep_days == 0 || self.0.swap(now / DAY, Ordering::Relaxed) == now / DAY {
            return None;
        }
        Some(now.saturating_sub(i64::try_from(keep_days).unwrap_or(i64::MAX).saturating_mul(DAY)))
    }
}

pub(super) fn sweep_daily(core: &Core, keep_days: u64) {
    if let Some(cutoff) = core.in_memory.launch.sweep.cutoff_if_due(keep_days) {
        spawn_logged("deleting old output", sweep(core.clone(), cutoff));
    }
}

async fn sweep(core: Core, cutoff: i64) -> Result<()> {
    let folders = fs::read_dir(core.paths.sessions())?.flatten();
    let ids: Vec<SessionId> = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect();
    for id in ids {
        let ended_at = match session::get(&core, &id).await? {
            Some(session) => session.ended_at,
            // With no record, this is a launch that was cut short, or a swarm, whose folder has no run files.
            None => fs::metadata(core.paths.run_files(&id))
                .and_then(|it| it.modified())
                .ok()
                .and_then(|at| at.try_into().ok()),
        };
        if ended_at.is_some_and(|time| time.as_millisecond() < cutoff)
            && !clean::is_still_needed(&core.paths, &id)
            && !run_files::are_needed(&core.paths, &id)
            && let Err(error) = tokio::fs::remove_dir_all(core.paths.session(&id)).await
        {
            tracing::warn!("cannot delete the output of {id}: {error}");
        }
    }
    Ok(())
}
