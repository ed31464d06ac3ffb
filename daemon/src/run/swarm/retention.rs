//! Forgets long-finished swarms, unless they still have work that is nowhere else.

use std::fs;

use tommy_proto::{Env, Result, SessionId, ops::swarm::Runner};

use super::{
    branch,
    record::{Record, Stage},
    records,
    repo::Repo,
    worktree::{self, Worktree},
};
use crate::{
    base::service::{Core, spawn_logged},
    decide::routing,
    run::launch::DailySweep,
    state::config::Scope,
};

#[derive(Default)]
pub(super) struct Sweep(DailySweep);

/// New swarms drive this, since only they add to what there is to forget.
pub(super) fn sweep_daily(scope: &Scope) {
    if let Some(cutoff) = scope.core.in_memory.swarm.sweep.0.cutoff_if_due(scope.config.session.keep_output_days) {
        spawn_logged("forgetting old swarms", sweep(scope.core.clone(), scope.caller.process.env.clone(), cutoff));
    }
}

async fn sweep(core: Core, env: Env, cutoff: i64) -> Result<()> {
    for id in records::untouched_since(&core, cutoff).await? {
        if let Err(error) = prune(&core, &env, &id, cutoff).await {
            tracing::warn!("cannot forget the swarm {id}: {error}");
        }
    }
    Ok(())
}

/// The record goes last, so that a sweep that is cut short is finished by the next.
async fn prune(core: &Core, env: &Env, id: &SessionId, cutoff: i64) -> Result<()> {
    let (record, _turn) = records::find_in_turn(core, id.as_str()).await?;
    let was_resumed = !records::is_untouched_since(core, id, cutoff).await?;
    if was_resumed || record.tasks.iter().any(|task| matches!(task.stage, Stage::Running { .. })) {
        return Ok(());
    }
    // A repository that is gone or out of reach keeps its refs, whatever becomes of the record.
    if let Ok(repo) = Repo::open(env, &record.root) {
        for worktree in Worktree::all(core, &repo, id) {
            worktree.remove().await?;
        }
        if record.runner == Runner::Daemon && !release_refs(&repo, &record).await? {
            return Ok(());
        }
    }
    // It stays if anything was set aside in it.
    let folder = Worktree::folder(core, id);
    if fs::remove_dir(&folder).is_err() && folder.exists() {
        return Ok(());
    }
    routing::lift_guard(core, id.as_str()).await?;
    worktree::remove_folder(&core.paths.session(id))?;
    records::delete(core, id).await
}

/// Deletes the swarm's hidden refs if the user's own branches have all of its work, and says whether they do.
/// Its branch is in plain sight, and is the user's to delete.
async fn release_refs(repo: &Repo, record: &Record) -> Result<bool> {
    let refs = branch::refs_of(repo, record).await?;
    for name in &refs {
        if !branch::is_on_a_users_branch(repo, name).await? {
            return Ok(false);
        }
    }
    for name in refs.iter().filter(|name| !name.starts_with("refs/heads/")) {
        repo.text(["update-ref", "-d", name]).await?;
    }
    Ok(true)
}
