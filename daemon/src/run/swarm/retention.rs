//! Forgets long-finished swarms, unless they still have work that is nowhere else.

use std::fs;

use tommy_proto::{Env, Result, SessionId, ops::swarm::Runner};

use super::{
    branch,
    record::{Record, Stage},
    storage,
};
use crate::{
    base::service::{Core, spawn_logged},
    decide::routing,
    run::workspace::{
        repo::Repo,
        worktree::{self, Worktree},
    },
    state::config::Scope,
};

/// Called for each new swarm, so that an idle daemon needs no timer.
pub(super) fn sweep_daily(scope: &Scope) {
    if let Some(cutoff) = scope.core.in_memory.swarm.sweep.cutoff_if_due(scope.config.session.keep_output_days) {
        spawn_logged("forgetting old swarms", sweep(scope.core.clone(), scope.caller.process.env.clone(), cutoff));
    }
}

async fn sweep(core: Core, env: Env, cutoff: i64) -> Result<()> {
    for id in storage::untouched_since(&core, cutoff).await? {
        if let Err(error) = prune(&core, &env, &id, cutoff).await {
            tracing::warn!("cannot forget the swarm {id}: {error}");
        }
    }
    Ok(())
}

/// The record goes last, so that a sweep that is cut short is finished by the next.
async fn prune(core: &Core, env: &Env, id: &SessionId, cutoff: i64) -> Result<()> {
    let (record, _lock) = storage::find_and_lock(core, id.as_str()).await?;
    let was_resumed = !storage::is_untouched_since(core, id, cutoff).await?;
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
    // The folder is not empty if work was set aside in it, and then the record has to stay too.
    let folder = Worktree::folder(core, id);
    if fs::remove_dir(&folder).is_err() && folder.exists() {
        return Ok(());
    }
    routing::lift_guard(core, id.as_str()).await?;
    worktree::remove_folder(&core.paths.session(id))?;
    storage::delete(core, id).await
}

/// Deletes the swarm's hidden refs if the user's own branches have all of its work, and says whether they do.
/// The swarm's branch is left, since the user can see it and delete it.
async fn release_refs(repo: &Repo, record: &Record) -> Result<bool> {
    let refs = branch::refs_of(repo, record).await?;
    for name in &refs {
        if !branch::is_on_a_users_branch(repo, name).await? {
            return Ok(false);
        }
    }
    for name in refs.iter().filter(|name| !name.starts_with("refs/heads/")) {
        repo.delete_ref(name).await?;
    }
    Ok(true)
}
