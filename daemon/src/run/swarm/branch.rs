//! What the user does with an ended swarm's branch: merge it, and clear up after it.

use tommy_proto::{
    Code, Error, Result,
    ops::swarm::{CleanSwarm, Cleaned, MergeSwarm, Merged, Noted, Runner, SwarmState, WithNotes},
    text::one_line,
};

use super::{
    daemon_run,
    record::{Record, Stage},
    storage,
};
use crate::{
    base::service::Context,
    run::workspace::{
        repo::Repo,
        worktree::{self, Worktree},
    },
    state::{project, session},
};

/// The checkout either gets the whole merge or stays exactly as it was.
pub(super) async fn handle_merge(cx: Context, WithNotes(op): WithNotes<MergeSwarm>) -> Result<Noted<Merged>> {
    let (record, _lock) = storage::find_and_lock(&cx.core, &op.id).await?;
    let repo = checkout_of(&cx, &record).await?;
    let branch = record.branch();
    let tip = repo.branch_tip(&branch).await?;
    let head = repo.text(["rev-parse", "--verify", "HEAD"]).await?;
    if record.state != SwarmState::Completed {
        let missing = one_line(&record.ids_in(|stage| !stage.has_succeeded()).join(", "), 200);
        cx.warn(format!("the swarm is {}, and its branch lacks: {missing}", record.state.as_str()));
    }
    let merged_commit = if repo.contains(&head, &tip).await {
        None
    } else if repo.contains(&tip, &head).await {
        Some(tip)
    } else {
        let merged = repo.merge(&head, &tip).await?;
        if !merged.conflicts.is_empty() {
            let files = one_line(&merged.conflicts.join(", "), 400);
            let problem = format!("{branch} conflicts with your commits in {files}; nothing was changed");
            let next = format!("run `git merge {branch}`, and resolve the conflicts");
            return Err(Error::new(Code::Conflict, problem).next(next));
        }
        cx.warn("the checkout has moved on since the swarm began, and the gate has not seen the two together");
        let message = format!("Merge branch '{branch}'\n\n{}", one_line(&record.plan.goal, 400));
        Some(repo.commit(&merged.tree, &[&head, &tip], &message).await?)
    };
    if let Some(commit) = &merged_commit {
        let moved = repo.fast_forward(&repo.root, commit, &cx.caller.process).await;
        moved.map_err(|error| error.next("commit or move those changes, and merge again"))?;
    }
    Ok(record.with_notes(Merged { swarm: record.view(), checkout: repo.root, merged_commit }))
}

pub(super) async fn handle_clean(cx: Context, op: CleanSwarm) -> Result<Cleaned> {
    let (mut record, _lock) = storage::find_and_lock(&cx.core, &op.id).await?;
    let core = &cx.core;
    let repo = checkout_of(&cx, &record).await?;
    let mut cleaned = Cleaned::default();
    if op.force {
        session::refuse_inside_session(&cx, "delete unmerged work").await?;
    }
    // An interrupted swarm has work that is only in its worktrees.
    for at in 0..record.tasks.len() {
        let Stage::Running { session, start } = record.tasks[at].stage.clone() else { continue };
        if session::get(core, &session).await?.is_some() {
            session::stop(core, &session).await?;
        }
        let saved = daemon_run::save_work(core, &repo, &record, at, &start).await?;
        saved.note_in(&mut record.tasks[at]);
        saved.set_aside.into_iter().chain(saved.strayed).for_each(|where_it_is| cx.warn(where_it_is));
        record.tasks[at].stage = Stage::Cancelled;
        storage::save(core, &record).await?;
    }
    for worktree in Worktree::all(core, &repo, &record.id) {
        worktree.remove().await?;
        cleaned.removed.push(worktree.dir.display().to_string());
    }
    let folder = Worktree::folder(core, &record.id);
    if op.force {
        worktree::remove_folder(&folder)?;
    } else if std::fs::remove_dir(&folder).is_err() && folder.exists() {
        cleaned.kept.push(folder.display().to_string());
    }
    let branch = format!("refs/heads/{}", record.branch());
    for name in &refs_of(&repo, &record).await? {
        let is_in_use = *name == branch && repo.is_checked_out(&record.branch()).await?;
        // Commits that only a detached HEAD has are lost when it moves, so one of the user's branches must have them
        // too.
        let is_merged = repo.contains("HEAD", name).await && is_on_a_users_branch(&repo, name).await?;
        if is_in_use || !op.force && !is_merged {
            cleaned.kept.push(name.to_owned());
        } else {
            repo.delete_ref(name).await?;
            cleaned.removed.push(name.to_owned());
        }
    }
    for task in &mut record.tasks {
        let removed = task.saved_work.take_if(|name| cleaned.removed.contains(name));
        if removed.is_some() && task.stage.is_under_way() {
            task.stage = Stage::Cancelled;
        }
    }
    storage::save(core, &record).await?;
    Ok(cleaned)
}

/// The full names of the swarm's branch and saved work.
pub(super) async fn refs_of(repo: &Repo, record: &Record) -> Result<Vec<String>> {
    repo.refs(&[&format!("refs/tommy/{}/", record.id), &format!("refs/heads/{}", record.branch())]).await
}

pub(super) async fn is_on_a_users_branch(repo: &Repo, revision: &str) -> Result<bool> {
    let holders = repo.refs(&["--contains", revision, "refs/heads"]).await?;
    Ok(holders.iter().any(|holder| !holder.starts_with("refs/heads/tommy/swarm-")))
}

/// The caller's checkout if it is of the swarm's repository, and otherwise the one that the swarm was started in.
async fn checkout_of(cx: &Context, record: &Record) -> Result<Repo> {
    if record.runner == Runner::Host {
        let problem = format!("swarm {} has no branch: a host's agents work in the checkout", record.id);
        return Err(Error::new(Code::Usage, problem));
    } else if !record.state.is_final() {
        return Err(Error::new(Code::Conflict, format!("swarm {} is still running", record.id))
            .next(format!("`tommy swarm wait {0}` waits for it, and `tommy swarm cancel {0}` ends it", record.id)));
    }
    let own = project::locate(&record.root).ok().map(|own| own.common_dir);
    let here = project::locate(cx.caller.cwd.as_path()).ok();
    let here = here.filter(|here| own.as_ref().is_none_or(|own| *own == here.common_dir));
    let mut repo = Repo::open(&cx.caller.process.env, &here.map_or(record.root.clone(), |here| here.root))?;
    repo.ensure_identity().await;
    Ok(repo)
}
