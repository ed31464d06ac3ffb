//! The gate's own worktree, which holds one commit at a time.

use std::{fs, path::Path};

use tokio::task::spawn_blocking;
use tommy_proto::{IoContext, Result, ops::keeper::Executed};

use crate::{
    run::workspace::{
        repo::Repo,
        worktree::{Worktree, remove_folder},
        worktree_setup::WorktreeSetup,
    },
    state::check::{self, Place, Runner, edits::Change, unread_work},
};

pub(crate) struct GateWorktree {
    worktree: Worktree,
    pub(super) worktree_setup: WorktreeSetup,
    exists: bool,
    /// It outlasts this gate, and `git worktree list` does not show it.
    is_lasting: bool,
    builds: Builds,
    /// The untracked paths that it has kept from an earlier commit.
    kept: Vec<String>,
    /// The commit that it is set up for. Whoever changes its files clears this.
    pub(super) holds: Option<String>,
    /// What was copied or linked into it from the user's checkout.
    pub(super) borrowed: Vec<String>,
}

/// What becomes of ignored files when the worktree goes to another commit.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Builds {
    /// Nothing that was built from another commit can make a check pass.
    Cleared,
    /// Builds are incremental, until one is found to be out of date.
    Kept,
}

impl GateWorktree {
    pub(crate) fn new(worktree: Worktree, worktree_setup: WorktreeSetup) -> Self {
        Self {
            worktree,
            worktree_setup,
            exists: false,
            is_lasting: false,
            builds: Builds::Cleared,
            kept: Vec::new(),
            holds: None,
            borrowed: Vec::new(),
        }
    }

    /// One that goes on from wherever an earlier gate left it.
    pub(crate) fn lasting(worktree: Worktree, worktree_setup: WorktreeSetup, builds: Builds) -> Self {
        let exists = worktree.dir.join(".git").is_file();
        Self { exists, is_lasting: true, builds, ..Self::new(worktree, worktree_setup) }
    }

    pub(super) fn place(&self, repo: &Repo) -> Place {
        Place { checkout: repo.root.clone(), work: self.worktree.dir.clone() }
    }

    /// Checks `commit` out and runs set-up again, since that may build the code. Gives set-up's result if it failed.
    pub(super) async fn load(&mut self, repo: &Repo, runner: &Runner, commit: &str) -> Result<Option<Executed>> {
        if self.holds.as_deref() == Some(commit) {
            return Ok(None);
        }
        self.holds = None;
        self.kept.clear();
        // If it cannot switch, a check has damaged it, or git has pruned the commit that it held.
        if std::mem::take(&mut self.exists) && self.worktree.switch_to(repo, commit).await.is_ok() {
            self.remove_untracked(repo).await?;
        } else if self.is_lasting {
            self.worktree.create_unlisted(repo, commit).await?;
        } else {
            self.worktree.create(repo, commit).await?;
        }
        self.exists = true;
        if let Some(failed) = self.worktree_setup.apply(repo, runner, &self.worktree).await? {
            return Ok(Some(failed));
        }
        if !self.worktree_setup.is_empty() {
            self.borrowed = self.worktree_setup.sources(repo).await?;
            let links = self.redirect_links(repo).await?;
            self.borrowed.extend(links);
        }
        self.holds = Some(commit.to_owned());
        Ok(None)
    }

    /// Whether a kept build may not be of these changes. If so, the next load clears the builds.
    pub(super) async fn give_up_stale_builds(&mut self, changes: &[Change]) -> Result<bool> {
        let work = self.worktree.dir.clone();
        let kept = self.kept.clone();
        let changes = changes.to_vec();
        let is_stale = spawn_blocking(move || unread_work::has_stale_output(&work, &kept, &changes)).await?;
        if is_stale {
            self.builds = Builds::Cleared;
            self.holds = None;
        }
        Ok(is_stale)
    }

    async fn remove_untracked(&mut self, repo: &Repo) -> Result<()> {
        let mut untracked = self.untracked(repo).await?;
        let top = self.worktree.dir.clone();
        if self.builds == Builds::Kept {
            let copied = self.worktree_setup.sources(repo).await?;
            let is_current = |path: &String| {
                let mut sources = copied.iter().filter(|source| Path::new(source).starts_with(path));
                sources.all(|source| is_current_copy(&repo.root.join(source), &top.join(source)))
            };
            (self.kept, untracked) = untracked.into_iter().partition(is_current);
        }
        spawn_blocking(move || untracked.iter().try_for_each(|path| remove_unless_cargo_target(&top.join(path))))
            .await?
    }

    /// Points the links in `node_modules` at this worktree, and gives the others that lead to the user's checkout.
    async fn redirect_links(&self, repo: &Repo) -> Result<Vec<String>> {
        let untracked = self.untracked(repo).await?;
        let place = self.place(repo);
        let redirect = move || -> Result<Vec<String>> {
            let mut left = Vec::new();
            for name in untracked {
                let path = place.work.join(&name);
                if path.ends_with("node_modules") {
                    check::point_links_at_work(&place, &path).doing("mend the links in", &path)?;
                } else if path.is_symlink() && path.canonicalize().is_ok_and(|real| real.starts_with(&place.checkout)) {
                    left.push(name);
                }
            }
            Ok(left)
        };
        spawn_blocking(redirect).await?
    }

    /// The untracked paths, with no slash after a folder's name.
    async fn untracked(&self, repo: &Repo) -> Result<Vec<String>> {
        Ok(repo.untracked(&self.worktree.dir).await?.iter().map(|path| path.trim_end_matches('/').to_owned()).collect())
    }
}

/// Only a folder's own time is looked at. Package managers change that of `node_modules` whenever they install.
fn is_current_copy(source: &Path, copy: &Path) -> bool {
    let modified = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
    modified(source).zip(modified(copy)).is_some_and(|(source, copy)| source < copy)
}

/// Cargo's target folder is kept: Cargo knows when its output is stale, and building it again would take minutes.
fn remove_unless_cargo_target(path: &Path) -> Result<()> {
    if path.is_symlink() || path.is_file() {
        fs::remove_file(path).doing("remove", path)
    } else if path.join(".rustc_info.json").exists() {
        Ok(())
    } else {
        remove_folder(path)
    }
}
