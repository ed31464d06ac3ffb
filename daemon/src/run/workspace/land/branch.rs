//! Moves the base branch, and does what follows from that. A daemon that dies on the way leaves it before or after.

use std::collections::HashSet;

use sqlx::types::Json;
use tommy_proto::{Code, Error, Result, SessionId, ops::land::Landing};

use super::{Lineage, listed};
use crate::{
    base::{
        service::{Context, Core},
        store,
    },
    run::workspace::{
        Workspace,
        checks::{self, CheckWorktree, Queue},
        clean, isolate, outcome,
        repo::{Repo, list},
        turns,
        unlanded::{self, Landed},
    },
    state::session,
};

const CLEAR_THE_WAY: &str = "commit or move those changes, and land again";

/// Moves the branch from `tip` to the landing's commit. An error means that it has not moved.
pub(super) async fn advance(
    cx: &Context,
    repo: &Repo,
    workspace: &Workspace,
    tip: &str,
    landing: Landing,
) -> Result<()> {
    let Landing { commit, branch, .. } = &landing;
    if repo.is_short_of_space() {
        return Err(Error::new(Code::Io, "the disk is full").next("make room, and land again"));
    } else if cx.cancelled.is_cancelled() {
        return Err(Error::new(Code::Cancelled, "the landing was cancelled"));
    }
    let begin = sqlx::query("INSERT OR REPLACE INTO begun_landings VALUES (?, ?)").bind(workspace.id.as_str());
    begin.bind(Json(&landing)).execute(cx.core.store.writer()).await?;
    let moved = match repo.checkout_of(branch).await? {
        Some(checkout) => {
            repo.fast_forward(&checkout, commit, &cx.caller.process).await.map_err(|error| error.next(CLEAR_THE_WAY))
        }
        None => repo.move_branch(branch, tip, commit).await,
    };
    if let Err(error) = finish_begun(cx, repo, workspace).await {
        cx.warn(format!("the landing is not yet recorded: {error}"));
    }
    moved
}

/// Records a landing that has reached its branch, and forgets one that has not. Each step may repeat.
pub(super) async fn finish_begun(cx: &Context, repo: &Repo, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    let id = &workspace.id;
    let begun = sqlx::query_scalar("SELECT landing FROM begun_landings WHERE session_id = ?").bind(id.as_str());
    let Some(Json::<Landing>(landing)) = begun.fetch_optional(core.store.reader()).await? else { return Ok(()) };
    if repo.contains(&format!("refs/heads/{}", landing.branch), &landing.commit).await {
        let sessions = Lineage::of(core, workspace).await?.sessions;
        // The oldest comes first, because a lineage ends at a session that has its landing.
        for earlier in &sessions {
            outcome::landed(core, &earlier.id, &landing.commit, earlier.id != *id).await?;
            session::update_details(core, &earlier.id, |details| details.landing = Some(landing.clone())).await?;
        }
        checks::follow(core, id).await?;
        if let Err(error) = remove_if_done(cx, repo, workspace).await {
            cx.warn(format!("the worktree {} stays: {}", workspace.workdir.display(), error.message));
        }
    }
    let delete = sqlx::query("DELETE FROM begun_landings WHERE session_id = ?").bind(id.as_str());
    delete.execute(core.store.writer()).await?;
    Ok(())
}

/// Finishes the landings that the last daemon had begun.
pub(crate) async fn resume(core: Core) -> Result<()> {
    let cx = checks::daemons_own_context(&core);
    let ids: Vec<String> =
        sqlx::query_scalar("SELECT session_id FROM begun_landings").fetch_all(core.store.reader()).await?;
    for id in ids {
        let Ok(id) = id.parse::<SessionId>() else { continue };
        let Some(workspace) = Workspace::load(&core.paths, &id)? else { continue };
        let queue = Queue::of(&core, &workspace);
        let _slot = queue.landing_slot().await;
        let finish = || async {
            let worktree = CheckWorktree::open(&core, &cx.caller.process.env, &workspace).await?;
            finish_begun(&cx, &worktree.repo, &workspace).await
        };
        store::retry_while_disk_full(finish)
            .await
            .unwrap_or_else(|error| tracing::warn!("cannot finish the landing of {id}: {error}"));
        checks::follow_up(&cx, &id);
    }
    Ok(())
}

/// A session that was live when its work landed keeps its worktree until it ends.
pub(crate) async fn remove_landed_worktree(cx: &Context, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    let session = session::detailed(core, session::find(core, workspace.id.as_str()).await?).await?;
    let has_landed = session.added.landing.as_ref().is_some_and(|landing| landing.pull_request.is_none());
    if !has_landed || !session.state.is_final() || !workspace.workdir.exists() {
        return Ok(());
    }
    let queue = Queue::of(core, workspace);
    let _slot = queue.background_slot(core, Vec::new()).await;
    let worktree = CheckWorktree::open(core, &cx.caller.process.env, workspace).await?;
    remove_if_done(cx, &worktree.repo, workspace).await
}

/// Git would refuse this too, but only after the check has run.
pub(super) async fn require_no_overlap(repo: &Repo, branch: &str, files: &[String]) -> Result<()> {
    let Some(checkout) = repo.checkout_of(branch).await? else { return Ok(()) };
    let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
    let entries = list(repo.command(&checkout, status)).await?;
    // What is only staged may be just what lands, as after a landing that a full disk cut short. Git can tell.
    let unstaged = entries.iter().filter(|entry| entry.get(1..2) != Some(" ")).filter_map(|entry| entry.get(3..));
    let landing: HashSet<&str> = files.iter().map(String::as_str).collect();
    let overlap: Vec<String> = unstaged.filter(|path| landing.contains(path)).map(str::to_owned).collect();
    if overlap.is_empty() {
        return Ok(());
    }
    let files = listed(&overlap);
    Err(Error::new(Code::Conflict, format!("{} has uncommitted changes to {files}", checkout.display()))
        .next(CLEAR_THE_WAY))
}

/// Removes the worktree unless that would lose work, and tells the caller of what is kept.
async fn remove_if_done(cx: &Context, repo: &Repo, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    let workdir = &workspace.workdir;
    let _no_turn = turns::lock_workdir(core, workdir).await;
    if let Some(live) = isolate::sessions_in(core, workdir).await?.first() {
        cx.progress(format!("the worktree stays until session {live} ends"), 0, None);
        return Ok(());
    } else if let Some(unlanded) =
        unlanded::what_is_left(repo, workspace, &Landed::find(core, repo, workspace).await?).await?
    {
        cx.warn(format!("the worktree {} stays, because it has {unlanded}", workdir.display()));
        return Ok(());
    }
    clean::remove_finished_worktree(cx, repo, workspace).await
}
