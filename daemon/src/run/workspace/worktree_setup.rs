//! Makes a fresh worktree ready for work, with the project's listed files and its set-up command.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    IoContext, Result,
    ops::keeper::{Exec, Executed},
};

use super::{
    capture,
    repo::{Repo, list},
    worktree::Worktree,
};
use crate::{
    decide::plan::paths::{self, PathSet},
    state::{
        check::{self, Runner},
        config::Scope,
    },
};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// Long enough to install a large project's dependencies on a slow line.
/// Limit (checks): Seconds for a worktree's set-up command. The subtask or the launch fails.
const SETUP_TIMEOUT_SECONDS: u64 = 1800;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorktreeSetup {
    pub setup: Option<String>,
    /// Files, folders and globs that git does not track, from the top of the checkout or from `folder`.
    pub copy: Vec<String>,
    /// The folder of the tommy.yaml that these come from. Set-up runs there.
    pub folder: PathBuf,
    /// The checkout has a `.worktreeinclude`, whose patterns name further files to copy.
    pub has_include_file: bool,
}

impl WorktreeSetup {
    pub(crate) fn of(scope: &Scope) -> Self {
        let folder = check::folder(scope);
        let mut copy = scope.config.copy.clone();
        if !folder.as_os_str().is_empty() {
            copy.extend(scope.config.copy.iter().map(|entry| folder.join(entry).display().to_string()));
        }
        let has_include_file = scope.project.root.join(INCLUDE_FILE).is_file();
        Self { setup: scope.config.setup.clone(), copy, folder, has_include_file }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.setup.is_none() && self.copy.is_empty() && !self.has_include_file
    }

    /// Copies the files and runs the set-up command. Gives that command's result if it failed.
    pub(crate) async fn apply(&self, repo: &Repo, runner: &Runner, worktree: &Worktree) -> Result<Option<Executed>> {
        if self.is_empty() {
            return Ok(None);
        }
        let sources = self.sources(repo).await?;
        let from = repo.root.clone();
        let to = worktree.dir.clone();
        tokio::task::spawn_blocking(move || sources.iter().try_for_each(|path| copy(&from.join(path), &to.join(path))))
            .await??;
        if let Some(failed) = self.set_up(runner, &worktree.dir).await? {
            return Ok(Some(failed));
        }
        worktree.record_setup_files(repo).await.map(|()| None)
    }

    /// Runs the set-up command in the tree at `top`, and gives its result if it failed.
    pub(crate) async fn set_up(&self, runner: &Runner, top: &Path) -> Result<Option<Executed>> {
        let Some(setup) = &self.setup else { return Ok(None) };
        let done = runner.exec(&Exec::shell(setup, check::below(top, &self.folder), SETUP_TIMEOUT_SECONDS)).await?;
        Ok(if done.passed() { None } else { Some(done) })
    }

    /// The paths to copy. It leaves out those that are missing, and links that lead outside the repository.
    pub(crate) async fn sources(&self, repo: &Repo) -> Result<Vec<String>> {
        let (globs, mut sources): (Vec<String>, Vec<String>) =
            self.copy.iter().cloned().partition(|entry| paths::is_glob(entry));
        if !globs.is_empty() {
            let untracked = repo.untracked(&repo.root).await?;
            let globs = PathSet::new(&globs);
            sources.extend(untracked.into_iter().filter(|path| globs.holds(path)));
        }
        if self.has_include_file {
            sources.extend(included(repo).await?);
        }
        let stays_inside =
            |path: &String| paths::within(&repo.root, path).is_ok() && !path.starts_with('/') && !path.contains("..");
        sources.retain(|path| stays_inside(path) && repo.root.join(path).exists());
        Ok(sources)
    }
}

/// What `.worktreeinclude` names and git ignores, as Claude Code reads it. It has the patterns of a `.gitignore`.
async fn included(repo: &Repo) -> Result<Vec<String>> {
    if !repo.root.join(INCLUDE_FILE).is_file() {
        return Ok(Vec::new());
    }
    let named = matching(repo, &["--exclude-from", INCLUDE_FILE]).await?;
    let ignored = matching(repo, &["--exclude-standard"]).await?;
    let inside_any = |entries: &[String], others: &[String]| {
        let others: HashSet<&Path> = others.iter().map(Path::new).collect();
        let is_inside = |entry: &&String| Path::new(entry).ancestors().any(|part| others.contains(part));
        entries.iter().filter(is_inside).cloned().collect::<Vec<_>>()
    };
    let mut both = [inside_any(&named, &ignored), inside_any(&ignored, &named)].concat();
    // A pattern such as `.env` is not meant for the packages that happen to have one.
    both.retain(|entry| capture::cache_in(Path::new(entry)).is_none_or(|cache| cache == Path::new(entry)));
    both.sort();
    both.dedup();
    Ok(both)
}

/// The untracked files and folders that these rules of `git ls-files` match.
async fn matching(repo: &Repo, rules: &[&str]) -> Result<Vec<String>> {
    let mut command = repo.command(&repo.root, ["ls-files", "-z", "--others", "--ignored", "--directory"]);
    command.args(rules);
    let mut entries = list(command).await?;
    // Git also lists the folders on the way to a match.
    let folders: HashSet<PathBuf> =
        entries.iter().flat_map(|entry| Path::new(entry).ancestors().skip(1)).map(Path::to_owned).collect();
    entries.retain(|entry| !folders.contains(Path::new(entry)));
    Ok(entries)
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
