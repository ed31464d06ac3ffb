//! Makes a fresh worktree ready for work, with the project's listed files and its set-up command.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    IoContext, Result,
    ops::keeper::{Exec, Executed},
};

use super::{repo::Repo, worktree::Worktree};
use crate::{
    decide::plan::paths::{self, PathSet},
    state::{check, config::Scope, session::Link},
};

/// Long enough to install a large project's dependencies on a slow line.
/// Limit (checks): Seconds for a worktree's set-up command. The subtask fails.
const SETUP_TIMEOUT_SECONDS: u64 = 1800;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WorktreeSetup {
    pub setup: Option<String>,
    /// Files, folders and globs that git does not track, from the top of the checkout or from `folder`.
    pub copy: Vec<String>,
    /// The folder of the tommy.yaml that these come from. Set-up runs there.
    pub folder: PathBuf,
}

impl WorktreeSetup {
    pub(super) fn of(scope: &Scope) -> Self {
        let folder = check::folder(scope);
        let mut copy = scope.config.copy.clone();
        if !folder.as_os_str().is_empty() {
            copy.extend(scope.config.copy.iter().map(|entry| folder.join(entry).display().to_string()));
        }
        Self { setup: scope.config.setup.clone(), copy, folder }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.setup.is_none() && self.copy.is_empty()
    }

    /// Copies the files and runs the set-up command. Gives that command's result if it failed.
    pub(super) async fn apply(&self, repo: &Repo, link: &Link, worktree: &Worktree) -> Result<Option<Executed>> {
        if self.is_empty() {
            return Ok(None);
        }
        let sources = self.sources(repo).await?;
        let from = repo.root.clone();
        let to = worktree.dir.clone();
        tokio::task::spawn_blocking(move || sources.iter().try_for_each(|path| copy(&from.join(path), &to.join(path))))
            .await??;
        if let Some(failed) = self.set_up(link, &worktree.dir).await? {
            return Ok(Some(failed));
        }
        worktree.record_setup_files(repo).await.map(|()| None)
    }

    /// Runs the set-up command in the tree at `top`, and gives its result if it failed.
    pub(super) async fn set_up(&self, link: &Link, top: &Path) -> Result<Option<Executed>> {
        let Some(setup) = &self.setup else { return Ok(None) };
        let done = link.exec(&Exec::shell(setup, check::below(top, &self.folder), SETUP_TIMEOUT_SECONDS)).await?;
        Ok(if done.passed() { None } else { Some(done) })
    }

    /// The paths to copy. It leaves out those that are missing, and links that lead outside the repository.
    pub(super) async fn sources(&self, repo: &Repo) -> Result<Vec<String>> {
        let (globs, mut sources): (Vec<String>, Vec<String>) =
            self.copy.iter().cloned().partition(|entry| paths::is_glob(entry));
        if !globs.is_empty() {
            let untracked = repo.untracked(&repo.root).await?;
            let globs = PathSet::new(&globs);
            sources.extend(untracked.into_iter().filter(|path| globs.holds(path)));
        }
        let stays_inside =
            |path: &String| paths::within(&repo.root, path).is_ok() && !path.starts_with('/') && !path.contains("..");
        sources.retain(|path| stays_inside(path) && repo.root.join(path).exists());
        Ok(sources)
    }
}

/// Never overwrites a file, since one that the worktree already has is tracked and must stay as it was committed.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let kind = fs::symlink_metadata(from).doing("inspect", from)?.file_type();
    if kind.is_dir() {
        fs::create_dir_all(to).doing("create", to)?;
        let mut entries = fs::read_dir(from).doing("list", from)?.flatten().filter(|entry| entry.file_name() != ".git");
        return entries.try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())));
    } else if fs::symlink_metadata(to).is_ok() {
        return Ok(());
    }
    fs::create_dir_all(to.parent().unwrap_or(to)).doing("create the folder of", to)?;
    match (kind.is_symlink(), kind.is_file()) {
        (true, _) => fs::read_link(from).and_then(|target| symlink(target, to)).doing("copy", from),
        (_, true) => fs::copy(from, to).map(drop).doing("copy", from),
        _ => Ok(()),
    }
}
