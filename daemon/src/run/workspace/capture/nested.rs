//! Finds the work in submodules and other nested repositories, which would be deleted with the worktree.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{IoContext, Result};

use super::{
    Captured, Inputs, cache_in,
    index::{Entry, Index},
};
use crate::{
    base::git,
    run::workspace::{
        repo::Repo,
        worktree::{Worktree, files_under, walk},
    },
};

/// Pins each submodule to the commit that it is at, if others can fetch that. Otherwise its pin stays as it was.
pub(super) async fn take_submodules(
    inputs: &Inputs<'_>,
    index: &Index<'_>,
    entries: &[Entry],
    captured: &mut Captured,
) -> Result<()> {
    let submodules: Vec<&Entry> = entries.iter().filter(|entry| entry.pin.is_some() && !entry.is_skipped).collect();
    if submodules.is_empty() {
        return Ok(());
    }
    let changes = index.changes().await?;
    for Entry { path, pin, .. } in submodules {
        let dir = inputs.worktree.dir.join(path);
        let change = changes.iter().find(|change| change.path == *path);
        let pin_at_start = change.map(|change| &change.old_id).or(pin.as_ref()).map_or("", String::as_str);
        let is_new = change.is_some_and(|change| change.kind != 'M');
        let is_checked_out = dir.join(".git").exists();
        let problem = if !dir.is_dir() || is_new && inputs.is_cache_or_setup_file(path) {
            None
        } else if is_new && !is_declared(inputs, path).await {
            Some("is a git repository of its own")
        } else if is_checked_out {
            unshared_work(inputs, &dir, pin_at_start).await?
        } else if change.is_some() && inputs.worktree.git_dir.join("modules").exists() {
            Some("is a submodule that is no longer checked out, and may have new commits")
        } else {
            let files = files_under(&inputs.worktree.dir, path).await?;
            let is_written = files.iter().any(|file| inputs.agent_start.is_touched(&inputs.worktree.dir.join(file)));
            is_written.then_some("is a submodule that is not checked out, and has new files")
        };
        let only = std::slice::from_ref(path);
        if let Some(problem) = problem {
            captured.unsavable.push(format!("{} {problem}", path.display()));
            index.revert(only).await?;
        } else if !dir.is_dir()
            || is_checked_out && git::text(&mut inputs.repo.command(&dir, ["rev-parse", "HEAD"])).await? != pin_at_start
        {
            index.add(only).await?;
        }
    }
    Ok(())
}

async fn is_declared(inputs: &Inputs<'_>, path: &Path) -> bool {
    let args = ["config", "--file", ".gitmodules", "--fixed-value", "--get-regexp", r"^submodule\..*\.path$"];
    git::output(inputs.worktree.git(inputs.repo, args).arg(path)).await.is_ok()
}

/// Says what a submodule has that exists nowhere else.
async fn unshared_work(inputs: &Inputs<'_>, dir: &Path, pin: &str) -> Result<Option<&'static str>> {
    let args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
    let status = git::output(&mut inputs.repo.command(dir, args)).await?;
    let mut dirty = git::fields(&status).filter_map(|entry| entry.get(3..)).map(git::path);
    // The time of a folder, which is a submodule of the submodule, says nothing of the files in it.
    let is_agents = |file: PathBuf| file.is_dir() || inputs.agent_start.is_touched(&file);
    if dirty.any(|path| cache_in(&path).is_none() && is_agents(dir.join(path))) {
        return Ok(Some("is a submodule with edits, which belong to another repository"));
    }
    let args = ["rev-list", "-1", "--ignore-missing", "HEAD", "--branches", "--reflog", "--not", "--remotes", pin];
    let unpushed = git::text(&mut inputs.repo.command(dir, args)).await?;
    Ok((!unpushed.is_empty()).then_some("is a submodule with commits that its remote does not have"))
}

/// Moves each submodule's history into its own folder, where it outlives the worktree's git directory.
pub(crate) async fn make_standalone(repo: &Repo, worktree: &Worktree) -> Result<()> {
    let Ok(modules) = worktree.git_dir.join("modules").canonicalize() else { return Ok(()) };
    let top = worktree.dir.clone();
    let find = move || {
        let links = walk(&top).build().flatten().map(|entry| entry.into_path()).filter(|path| path.ends_with(".git"));
        let with_target = |link: PathBuf| {
            let text = fs::read_to_string(&link).ok()?;
            let target = link.parent()?.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
            target.starts_with(&modules).then_some((target, link))
        };
        links.filter_map(with_target).collect::<Vec<_>>()
    };
    let mut found = tokio::task::spawn_blocking(find).await?;
    // The history of a submodule's submodule lies inside its parent's, so it moves first.
    found.sort();
    for (history, link) in found.into_iter().rev() {
        let mut unset = repo.command(&repo.root, ["config", "--file"]);
        // It fails if the setting is gone already.
        let _ = git::output(unset.arg(history.join("config")).args(["--unset", "core.worktree"])).await;
        fs::remove_file(&link).and_then(|()| fs::rename(&history, &link)).doing("move", &history)?;
    }
    Ok(())
}
