//! `tommy clean`: removes the worktrees and snapshots of finished sessions, and unlanded work only if it is named.

use tommy_proto::{
    Code, Error, Paths, Result, SessionId,
    ops::{
        session::Session,
        workspace::{Clean, Cleaned, Leftover},
    },
    text::one_line,
};

use super::{
    History, Store, Workspace, isolate,
    repo::Repo,
    turns,
    unlanded::{self, Landed},
    worktree::{copy_files, remove_folder},
};
use crate::{
    base::service::{Context, lock},
    state::{project, session},
};

enum Verdict {
    Remove(String),
    Keep(String),
}

pub(super) async fn handle(cx: Context, op: Clean) -> Result<Cleaned> {
    let paths = &cx.core.paths;
    let mut cleaned = Cleaned::default();
    if let Some(id) = &op.id {
        session::refuse_inside_session(&cx, "remove a session's work").await?;
        let session = session::find(&cx.core, id).await?;
        cleaned.removed.push(clean_named(&cx, &session, op.dry_run).await?);
        return Ok(cleaned);
    }
    // Outside a repository, it is about all of them.
    let here = project::locate(&crate::state::config::Scope::of(&cx).await?.dir)?.common_dir;
    let is_meant = |workspace: &Workspace| here.as_ref().is_none_or(|here| *here == workspace.common_dir);
    let mut workspaces: Vec<Workspace> = Workspace::all(paths).into_iter().filter(is_meant).collect();
    workspaces.retain(|workspace| has_leftovers(paths, workspace));
    workspaces.sort_by(|one, other| one.id.as_str().cmp(other.id.as_str()));
    for workspace in workspaces {
        let _no_turn = turns::lock_workdir(&cx.core, &workspace.workdir).await;
        let verdict = judge(&cx, &workspace).await;
        match verdict.unwrap_or_else(|error| Verdict::Keep(format!("it cannot be looked at: {}", error.message))) {
            Verdict::Keep(reason) => cleaned.kept.push(leftover(&workspace, reason)),
            Verdict::Remove(reason) => {
                cleaned.removed.push(leftover(&workspace, reason));
                if !op.dry_run {
                    remove(&cx, &workspace).await?;
                }
            }
        }
    }
    Ok(cleaned)
}

async fn judge(cx: &Context, workspace: &Workspace) -> Result<Verdict> {
    let core = &cx.core;
    let is_launching = lock(&core.in_memory.workspace.launching).contains_key(&workspace.id);
    if is_launching || session::get_unfinished(core, &workspace.id).await?.is_some() {
        return Ok(Verdict::Keep("it is still running".into()));
    } else if workspace.worktree.is_none() {
        return judge_snapshots(cx, workspace).await;
    } else if let Some(other) = isolate::sessions_in(core, &workspace.workdir).await?.first() {
        return Ok(Verdict::Keep(format!("session {other} is working in its worktree")));
    }
    if session::get(core, &workspace.id).await?.is_none()
        && unlanded::sharing_worktree(&core.paths, workspace).len() == 1
    {
        return Ok(Verdict::Remove("its launch was cut short".into()));
    }
    let repo = open_repo(cx, workspace).await?;
    let landed = Landed::find(core, &repo, workspace).await?;
    if let Some(what) = unlanded::what_is_left(&repo, workspace, &landed).await? {
        return Ok(Verdict::Keep(format!("it has {what}")));
    }
    let has_landed = !landed.work.is_empty();
    if !workspace.has_worktree() && !has_landed {
        // Someone else removed the worktree, so the snapshots may be all that is left of the work.
        return judge_snapshots(cx, workspace).await;
    }
    Ok(Verdict::Remove(if has_landed { "its work has landed" } else { "it has nothing left to land" }.into()))
}

/// The work of a session in the user's checkout has landed once they have committed it.
async fn judge_snapshots(cx: &Context, workspace: &Workspace) -> Result<Verdict> {
    let paths = &cx.core.paths;
    let turns = History::load(paths, &workspace.id)?.turns;
    let Some(turn) = turns.last().filter(|turn| turn.baseline != turn.after) else {
        return Ok(Verdict::Remove("it left no changes".into()));
    };
    let store = Store::open(paths, &cx.caller.process.env, workspace)?;
    Ok(match unlanded::is_committed(&store.repo, workspace, turn, turns[0].began).await? {
        true => Verdict::Remove("its changes are committed".into()),
        false => Verdict::Keep("its changes are not committed".into()),
    })
}

async fn clean_named(cx: &Context, session: &Session, is_dry_run: bool) -> Result<Leftover> {
    let core = &cx.core;
    let id = &session.id;
    let found = Workspace::load(&core.paths, id)?.filter(|workspace| has_leftovers(&core.paths, workspace));
    let workspace =
        found.ok_or_else(|| Error::new(Code::NotFound, format!("session {id} has no worktree or snapshots")))?;
    let _no_turn = turns::lock_workdir(core, &workspace.workdir).await;
    let mut working = isolate::sessions_in(core, &workspace.workdir).await?;
    working.retain(|other| other == id || workspace.worktree.is_some());
    if let Some(other) = working.first() {
        return Err(Error::new(Code::Conflict, format!("session {other} is still working there"))
            .next(format!("`tommy stop {other}` ends it")));
    }
    let verdict = judge(cx, &workspace).await;
    let may_lose_work = !matches!(verdict, Ok(Verdict::Remove(_)));
    let mut reason = match verdict {
        Ok(Verdict::Remove(reason)) => reason,
        Ok(Verdict::Keep(reason)) => format!("you named it, although {reason}"),
        Err(_) => "you named it".to_owned(),
    };
    if may_lose_work
        && !is_dry_run
        && let Some(way_back) = way_back(cx, &workspace).await
    {
        reason += &format!("; {way_back}");
    }
    let leftover = leftover(&workspace, reason);
    if !is_dry_run {
        remove(cx, &workspace).await?;
    }
    Ok(leftover)
}

async fn way_back(cx: &Context, workspace: &Workspace) -> Option<String> {
    let repo = open_repo(cx, workspace).await.ok()?;
    let (commit, what) = if workspace.has_worktree() {
        let captured = workspace.capture(&repo).await.ok()??;
        (captured.commit?, if captured.unsavable.is_empty() { "the work" } else { "only the rest of the work" })
    } else {
        (workspace.own_branch_tip(&repo).await?, "its commits")
    };
    Some(format!("until git prunes it, `git branch NAME {commit:.12}` brings {what} back"))
}

async fn remove(cx: &Context, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    if workspace.worktree.is_some() && workspace.common_dir.exists() {
        remove_finished_worktree(cx, &open_repo(cx, workspace).await?, workspace).await?;
    } else if workspace.worktree.as_ref().is_some_and(|own| own.is_tommys) {
        remove_folder(&workspace.workdir)?;
    }
    remove_folder(&Store::folder(&core.paths, &workspace.id))?;
    if session::get(core, &workspace.id).await?.is_none() {
        remove_folder(&core.paths.session(&workspace.id))?;
    }
    Ok(())
}

/// Files that the agent wrote and git ignores are no work to land, but may be wanted. They go to the session's folder.
pub(super) async fn remove_finished_worktree(cx: &Context, repo: &Repo, workspace: &Workspace) -> Result<()> {
    // A worktree that git cannot read gets here only if a person has named it.
    if workspace.has_worktree()
        && let Ok(Some(captured)) = workspace.capture(repo).await
        && !captured.left_out.is_empty()
    {
        let copies = cx.core.paths.session(&workspace.id).join("ignored");
        copy_files(&workspace.workdir, &copies, &captured.left_out)?;
        let names: Vec<String> = captured.left_out.iter().map(|path| path.display().to_string()).collect();
        cx.warn(format!("git ignores {}, so that is kept in {}", one_line(&names.join(", "), 400), copies.display()));
    }
    isolate::remove_worktree(&cx.core, repo, workspace).await
}

/// The checkout may itself have been a worktree, and be gone.
async fn open_repo(cx: &Context, workspace: &Workspace) -> Result<Repo> {
    let root = if workspace.checkout.is_dir() { &workspace.checkout } else { &workspace.common_dir };
    let mut repo = Repo::at(&cx.caller.process.env, root, &workspace.common_dir);
    repo.ensure_identity().await;
    Ok(repo)
}

fn has_leftovers(paths: &Paths, workspace: &Workspace) -> bool {
    workspace.has_worktree() || Store::folder(paths, &workspace.id).exists()
}

/// Whether the session's folder has to outlast `KEEP_OUTPUT_DAYS`, since only it says whose the worktree is.
pub(crate) fn is_still_needed(paths: &Paths, id: &SessionId) -> bool {
    Workspace::load(paths, id).ok().flatten().is_some_and(|workspace| workspace.has_worktree())
}

fn leftover(workspace: &Workspace, reason: String) -> Leftover {
    let worktree = if workspace.has_worktree() { Some(workspace.workdir.clone()) } else { None };
    Leftover { id: workspace.id.clone(), worktree, reason }
}
