//! Merges whose base git could not find by itself, and moving a branch together with its checkout.

use std::path::{Path, PathBuf};

use tommy_proto::{Code, Error, Process, Result};

use super::repo::{Merge, Repo, WORKTREES_LOCK, list};
use crate::base::git;

const MESSAGE: &str = "A step in a merge by Tommy";

impl Repo {
    /// Merges `work` into `tip`, as if both came after the commits `accounted_for`.
    pub(crate) async fn merge_since(&self, accounted_for: &[String], tip: &str, work: &str) -> Result<Merge> {
        let mut sides = Vec::new();
        for side in [tip, work] {
            let mut parents = vec![side];
            parents.extend(accounted_for.iter().map(String::as_str));
            sides.push(self.with_parents(side, &parents).await?);
        }
        self.merge(&sides[0], &sides[1]).await
    }

    /// Makes in `onto` the change that leads from `from` to `to`. Each is a tree or a commit.
    pub(crate) async fn replay(&self, from: &str, to: &str, onto: &str) -> Result<Merge> {
        // `merge-tree --merge-base` would need git 2.40.
        let base = self.with_parents(from, &[]).await?;
        self.merge(&self.with_parents(onto, &[&base]).await?, &self.with_parents(to, &[&base]).await?).await
    }

    /// Whether `tip` has what `commit` changed, even if that commit has since been amended or rebased.
    pub(crate) async fn has_changes_of(&self, tip: &str, commit: &str) -> bool {
        self.contains(tip, commit).await || self.has_change(tip, &format!("{commit}^"), commit).await.unwrap_or(false)
    }

    /// Whether making the change from `from` to `to` again would leave `tip` as it is.
    pub(crate) async fn has_change(&self, tip: &str, from: &str, to: &str) -> Result<bool> {
        let again = self.replay(from, to, tip).await?;
        Ok(again.conflicts.is_empty() && self.resolve(&format!("{tip}^{{tree}}")).await == Some(again.tree))
    }

    /// The checkout that is on the branch, if one is.
    pub(crate) async fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let _lock = WORKTREES_LOCK.lock().await;
        let fields = list(self.command(&self.root, ["worktree", "list", "--porcelain", "-z"])).await?;
        let Some(at) = fields.iter().position(|field| *field == format!("branch refs/heads/{branch}")) else {
            return Ok(None);
        };
        let listed = fields[..at].iter().rev().find_map(|field| field.strip_prefix("worktree ")).map(PathBuf::from);
        // Where the git directory is kept apart, as a submodule's is, git lists that in place of the checkout.
        Ok(listed.map(|path| if path == self.common_dir { self.root.clone() } else { path }))
    }

    /// The checkout either gets all of `commit`, or stays exactly as it was. No uncommitted file is overwritten.
    pub(crate) async fn fast_forward(&self, checkout: &Path, commit: &str, user: &Process) -> Result<()> {
        let args = ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit];
        let mut merge = self.command(checkout, args);
        // The user's `branch.*.mergeOptions` and `merge.verifySignatures` are about merges that they ask git for.
        merge.args(["--no-squash", "--no-verify-signatures"]);
        let moved = git::output(git::with_umask_of(&mut merge, user)).await;
        moved.map(drop).map_err(|error| Error { code: Code::Conflict, ..error })
    }

    async fn with_parents(&self, files: &str, parents: &[&str]) -> Result<String> {
        self.commit(&format!("{files}^{{tree}}"), parents, MESSAGE).await
    }
}
