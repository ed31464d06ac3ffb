//! The gate's own worktree, which holds one commit at a time and nothing that was built from another.

use std::{fs, path::Path};

use tokio::task::spawn_blocking;
use tommy_proto::{IoContext, Result, ops::keeper::Executed};

use crate::{
    run::swarm::{
        repo::Repo,
        worktree::{Worktree, remove_folder},
        worktree_setup::WorktreeSetup,
    },
    state::{
        check::{self, Place},
        session::Link,
    },
};

pub(crate) struct GateWorktree {
    worktree: Worktree,
    pub(super) worktree_setup: WorktreeSetup,
    exists: bool,
    /// The commit that it is set up for. Whoever changes its files clears this.
    pub(super) holds: Option<String>,
    /// What was copied or linked into it from the user's checkout.
    pub(super) borrowed: Vec<String>,
}

impl GateWorktree {
    pub(crate) fn new(worktree: Worktree, worktree_setup: WorktreeSetup) -> Self {
        Self { worktree, worktree_setup, exists: false, holds: None, borrowed: Vec::new() }
    }

    pub(super) fn place(&self, repo: &Repo) -> Place {
        Place { checkout: repo.root.clone(), work: self.worktree.dir.clone() }
    }

    /// Checks `commit` out and runs set-up again, since that may build the code. Gives set-up's result if it failed.
    pub(super) async fn load(&mut self, repo: &Repo, link: &Link, commit: &str) -> Result<Option<Executed>> {
        if self.holds.as_deref() == Some(commit) {
            return Ok(None);
        }
        self.holds = None;
        if std::mem::take(&mut self.exists) {
            self.worktree.switch_to(repo, commit).await?;
            self.remove_untracked(repo).await?;
        } else {
            self.worktree.create(repo, commit).await?;
        }
        self.exists = true;
        if let Some(failed) = self.worktree_setup.apply(repo, link, &self.worktree).await? {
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

    async fn remove_untracked(&self, repo: &Repo) -> Result<()> {
        let untracked = self.untracked(repo).await?;
        let top = self.worktree.dir.clone();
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
