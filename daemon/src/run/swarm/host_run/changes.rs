//! Finds the writers of a host's run that changed nothing, from the checkout that they all share.

use std::{os::unix::fs::MetadataExt, path::Path};

use jiff::{SignedDuration, Timestamp};
use tokio::task::spawn_blocking;
use tommy_proto::{Env, Result, ops::swarm::AgentReport};

use crate::{
    decide::plan::paths::PathSet,
    run::{
        swarm::record::Record,
        workspace::{
            capture::cache_in,
            repo::{Repo, list},
            worktree::files_under,
        },
    },
};

/// The file system's clock lags the system's by up to a tick.
const CLOCK_LAG: SignedDuration = SignedDuration::from_millis(20);

/// The files that have been changed since a run was planned. It has `None` where git cannot tell.
pub(super) struct Changes(Option<Vec<String>>);

impl Changes {
    /// `entries` are reports that are not in the record yet.
    pub(super) async fn find(env: &Env, record: &Record, entries: &[AgentReport]) -> Self {
        let found = changed_files(env, record, entries).await;
        Self(found.inspect_err(|error| tracing::debug!("cannot tell what a host's agents changed: {error}")).ok())
    }

    /// Whether the subtask had to change something, and no changed file can be its work. The agents share the
    /// checkout, so a file counts for it unless it is planned or reported only for others that have had their turn.
    pub(super) fn has_nothing_from(&self, record: &Record, at: usize) -> bool {
        let subtask = &record.plan.subtasks[at];
        let Some(changed) = &self.0 else { return false };
        if subtask.is_read_only() || subtask.may_change_nothing() {
            return false;
        }
        let files_of = |at: usize| record.plan.subtasks[at].target_files.iter().chain(&record.tasks[at].touched_files);
        let so_far = (0..record.tasks.len()).filter(|&other| record.tasks[other].wave <= record.tasks[at].wave);
        let claimed = PathSet::new(so_far.flat_map(files_of));
        let own = PathSet::new(files_of(at));
        changed.iter().all(|path| claimed.holds(path) && !own.holds(path))
    }
}

async fn changed_files(env: &Env, record: &Record, entries: &[AgentReport]) -> Result<Vec<String>> {
    let repo = Repo::open(env, &record.root)?;
    let base = record.base.as_deref().unwrap_or("HEAD");
    let mut differing =
        list(repo.command(&repo.root, ["diff", "--name-only", "--no-renames", "-z", base, "--"])).await?;
    let mut others = list(repo.command(&repo.root, ["ls-files", "-z", "--others", "--exclude-standard"])).await?;
    // A file that is planned or reported counts even if git ignores it.
    for target in record.plan.subtasks.iter().flat_map(|subtask| &subtask.target_files) {
        let files = files_under(&repo.root, Path::new(target)).await?;
        others.extend(files.iter().map(|file| file.to_string_lossy().into_owned()));
    }
    let recorded = record.tasks.iter().flat_map(|task| &task.touched_files);
    others.extend(recorded.chain(entries.iter().flat_map(|entry| &entry.touched_files)).cloned());
    // A restarted run goes on from what the earlier run left in the checkout.
    let is_restarted = record.lineage.is_some();
    let planned_at = record.created_at - CLOCK_LAG;
    let keep_recent = move || {
        let is_recent = |path: &str| change_time(&repo.root.join(path)).map(|time| time >= planned_at);
        // A deleted file has no time, and a submodule's says nothing of the files in it.
        differing.retain(|path| is_restarted || is_recent(path) != Some(false) || repo.root.join(path).is_dir());
        others
            .retain(|path| cache_in(Path::new(path)).is_none() && is_recent(path).is_some_and(|it| it || is_restarted));
        [differing, others].concat()
    };
    Ok(spawn_blocking(keep_recent).await?)
}

fn change_time(path: &Path) -> Option<Timestamp> {
    let found = path.symlink_metadata().ok()?;
    Timestamp::new(found.ctime(), found.ctime_nsec() as i32).ok()
}
