//! Follows an agent into a worktree that its harness made, as `claude --worktree` does, and out of one that has gone.

use std::fs;

use tommy_proto::{
    Result,
    ops::{hook::HookEvent, session::Session},
};

use super::{Phase, Tracker};
use crate::{
    base::{git, service::Context},
    run::workspace::{
        Workspace, capture, isolate, record::SessionWorktree, repo::Repo, show_place, snapshot::Snapshot,
    },
    state::{project, session},
};

/// Call it for each hook of the main agent, which says where that agent is.
pub(super) async fn follow(cx: &Context, session: &Session, event: HookEvent) -> Result<()> {
    let dir = cx.caller.cwd.as_path();
    let Some(workspace) = Workspace::load(&cx.core.paths, &session.id)? else { return Ok(()) };
    let is_inside_another =
        || dir.ancestors().take_while(|up| *up != workspace.workdir).any(|up| up.join(".git").exists());
    let has_left = !dir.starts_with(&workspace.workdir) || is_inside_another();
    if !has_left || workspace.has_worktree() {
        return Ok(());
    }
    let Some(there) = Workspace::in_checkout(&session.id, dir, &cx.caller.process.env).ok().flatten() else {
        return Ok(());
    };
    if there.common_dir != workspace.common_dir || there.workdir == workspace.workdir {
        return Ok(());
    }
    let moved = if there.workdir == workspace.checkout {
        there
    } else if is_its_own(cx, session, &there, event).await? {
        adopt(cx, session, &workspace, there).await?
    } else {
        return Ok(());
    };
    move_to(cx, session, moved).await
}

/// An agent may also just look into a worktree of the user's, or of another session.
async fn is_its_own(cx: &Context, session: &Session, there: &Workspace, event: HookEvent) -> Result<bool> {
    let is_linked = there.git_dir != there.common_dir;
    if !is_linked || !isolate::sessions_in(&cx.core, &there.workdir).await?.is_empty() {
        return Ok(false);
    }
    let is_in_first_turn = super::History::load(&cx.core.paths, &session.id)?.phase == Phase::Started;
    let is_claude_codes = there.workdir.parent().is_some_and(|folder| folder.ends_with(".claude/worktrees"));
    let has_started_there = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
    Ok(was_made_during(session, there) || is_in_first_turn && (has_started_there || is_claude_codes))
}

fn was_made_during(session: &Session, there: &Workspace) -> bool {
    /// The file system's clock lags the system's.
    const LAG: jiff::SignedDuration = jiff::SignedDuration::from_millis(20);
    let made = fs::metadata(there.git_dir.join("commondir")).and_then(|file| file.modified());
    made.ok().and_then(|made| jiff::Timestamp::try_from(made).ok()).is_some_and(|made| made + LAG >= session.created_at)
}

async fn adopt(cx: &Context, session: &Session, workspace: &Workspace, there: Workspace) -> Result<Workspace> {
    let is_new = was_made_during(session, &there);
    // The harness may have reopened the conversation of an earlier session, and gone to that one's worktree.
    let mut earlier = Workspace::all(&cx.core.paths).into_iter().filter(|other| other.worktree.is_some());
    if let Some(earlier) = earlier.find(|other| other.workdir == there.workdir).filter(|_| !is_new) {
        return Ok(Workspace { id: there.id, ..earlier });
    }
    let repo = Repo::open(&cx.caller.process.env, &workspace.checkout)?;
    let worktree = there.as_worktree();
    let reflog = git::text(&mut worktree.git(&repo, ["rev-list", "--walk-reflogs", "HEAD"])).await.unwrap_or_default();
    let base_commit = match reflog.lines().last() {
        Some(first) => first.to_owned(),
        None => {
            let checkouts = repo.text(["rev-parse", "HEAD"]).await?;
            git::text(&mut worktree.git(&repo, ["merge-base", "HEAD", &checkouts])).await?
        }
    };
    capture::record_agent_start(&repo, &worktree).await?;
    Ok(Workspace {
        checkout: workspace.checkout.clone(),
        base_branch: project::locate(&workspace.checkout)?.real_branch(&cx.caller.process.env),
        base_commit: Some(base_commit),
        worktree: Some(SessionWorktree { branch: there.base_branch.clone(), ..SessionWorktree::default() }),
        ..there
    })
}

async fn move_to(cx: &Context, session: &Session, moved: Workspace) -> Result<()> {
    let Some(mut old) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
    if old.workspace.workdir == moved.workdir {
        return Ok(());
    }
    if old.workspace.workdir.is_dir() && old.history.may_be_in_turn() {
        old.record_changes().await?;
    }
    old.store.forget_index();
    old.history.last = None;
    // The agent may have written there already, so the turn starts from what the worktree was made of.
    if let Some(base_commit) = moved.base_commit.as_ref().filter(|_| was_made_during(session, &moved)) {
        let tree = old.store.tree_of(base_commit).await?;
        let taken_at = crate::base::store::now();
        old.history.last = Some(Snapshot { tree, head: Some(base_commit.clone()), taken_at, ..Snapshot::default() });
    }
    old.save_and_report(session).await?;
    moved.save(&cx.core.paths)?;
    drop(old);
    super::take_first_snapshot(cx, &session.id).await?;
    session::update_details(&cx.core, &session.id, |details| {
        show_place(details, &moved.workdir, &cx.caller.process.env)
    })
    .await
}
