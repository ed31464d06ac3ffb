//! The gate's own worktree, which holds one commit at a time and nothing that was built from another.

use std::{fs, path::Path};

use tokio::task::spawn_blocking;
use tommy_proto::{IoContext, Result, ops::keeper::Executed};

use crate::{
    base::git,
    run::swarm::{
        furnish::Furnishing,
        repo::{Repo, names},
        worktree::{self, Worktree},
    },
    state::{
        check::{self, Place},
        session::Link,
    },
};

pub(crate) struct Bench {
    worktree: Worktree,
    pub(super) furnishing: Furnishing,
    exists: bool,
    /// The commit that it is set up for. Whoever changes its files clears this.
    pub(super) holds: Option<String>,
    /// What was copied or linked into it from the user's checkout.
    pub(super) borrowed: Vec<String>,
}

impl Bench {
    pub(crate) fn new(worktree: Worktree, furnishing: Furnishing) -> Self {
        Self { worktree, furnishing, exists: false, holds: None, borrowed: Vec::new() }
    }

    pub(super) fn place(&self, repo: &Repo) -> Place {
        Place { checkout: repo.root.clone(), work: self.worktree.dir.clone() }
    }

    /// Gives the set-up command's result if that failed. It runs for every commit, since it may build the code.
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
        if let Some(failed) = self.furnishing.apply(repo, link, &self.worktree).await? {
            return Ok(Some(failed));
        }
        if !self.furnishing.is_empty() {
            self.borrowed = self.furnishing.sources(repo).await?;
            let links = self.mend_links(repo).await?;
            self.borrowed.extend(links);
        }
        self.holds = Some(commit.to_owned());
        Ok(None)
    }

    async fn remove_untracked(&self, repo: &Repo) -> Result<()> {
        let untracked = self.untracked(repo).await?;
        let top = self.worktree.dir.clone();
        spawn_blocking(move || untracked.iter().try_for_each(|path| remove_unless_cache(&top.join(path)))).await?
    }

    /// Gives the links that still lead to the user's checkout.
    async fn mend_links(&self, repo: &Repo) -> Result<Vec<String>> {
        let untracked = self.untracked(repo).await?;
        let place = self.place(repo);
        let mend = move || -> Result<Vec<String>> {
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
        spawn_blocking(mend).await?
    }

    /// Ignored or not. A folder with nothing tracked in it is one entry.
    async fn untracked(&self, repo: &Repo) -> Result<Vec<String>> {
        let mut list = repo.command(&self.worktree.dir, ["ls-files", "-z", "--others", "--directory"]);
        Ok(names(&git::output(&mut list).await?).iter().map(|path| path.trim_end_matches('/').to_owned()).collect())
    }
}

/// Cargo knows when its output is stale, and building it again would take minutes.
fn remove_unless_cache(path: &Path) -> Result<()> {
    if path.is_symlink() || path.is_file() {
        fs::remove_file(path).doing("remove", path)
    } else if path.join(".rustc_info.json").exists() {
        Ok(())
    } else {
        worktree::remove_folder(path)
    }
}
