//! Finds the work that an agent put somewhere other than its files: in a stash, or in commits that it moved away from.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use tommy_proto::Result;

use super::{Inputs, Stray};
use crate::{
    base::git,
    run::workspace::repo::{Merge, list},
};

pub(super) struct History {
    pub head: String,
    /// The worktree's reflog, oldest first.
    steps: Vec<Step>,
}

struct Step {
    commit: String,
    /// Such as `checkout: moving from main to old`.
    action: String,
}

/// Where an agent has ended.
pub(super) enum Position {
    /// On the start, or on a newer commit of the base branch, with any commits of its own on top.
    OnBase,
    /// Its files are those of `origin` and its own work, under another history, as after an amend or a soft reset.
    Rewritten {
        /// The start, or a newer commit of the base branch that it had taken in.
        origin: String,
    },
    /// Its files cannot be the result, since they would undo all that the start has and that branch lacks.
    OtherBranch {
        /// Its files as they are.
        commit: String,
        /// Only what it changed there, applied to the start.
        tree_on_start: String,
    },
}

impl History {
    /// `tree` holds the agent's files.
    pub(super) async fn read(inputs: &Inputs<'_>, tree: &str) -> Result<Self> {
        let Inputs { repo, worktree, request, .. } = *inputs;
        let head = match git::text(&mut worktree.git(repo, ["rev-parse", "--verify", "HEAD"])).await {
            Ok(head) => head,
            // Git does not show the reflog of a branch that has no commit yet.
            Err(_) => {
                let first = repo.commit(tree, &[] as &[&str], request.message).await?;
                let detach = ["update-ref", "--no-deref", "-m", "checkout: an orphan branch", "HEAD", &first];
                git::output(&mut worktree.git(repo, detach)).await?;
                first
            }
        };
        let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
        let log = git::text(&mut worktree.git(repo, log)).await?;
        let step = |line: &str| {
            let (commit, action) = line.split_once(' ').unwrap_or((line, ""));
            Step { commit: commit.to_owned(), action: action.to_owned() }
        };
        Ok(Self { head, steps: log.lines().rev().map(step).collect() })
    }

    pub(super) async fn position(&self, inputs: &Inputs<'_>, tree: &str) -> Result<Position> {
        let repo = inputs.repo;
        let start = inputs.request.start;
        if self.head == start {
            return Ok(Position::OnBase);
        }
        let made = self.made();
        let limit = format!("--max-count={}", made.len() + 1);
        let line = repo.text(["rev-list", "--first-parent", &limit, &self.head, "--"]).await?;
        let base = line.lines().find(|commit| !made.contains(commit));
        let has_switched = |step: &Step| {
            Some(&*step.commit) == base && (step.action.starts_with("checkout") || step.action.starts_with("reset"))
        };
        if base == Some(start) || !self.steps.iter().any(has_switched) && repo.contains(&self.head, start).await {
            return Ok(Position::OnBase);
        }
        let commit = repo.commit(tree, &[&self.head], inputs.request.message).await?;
        let moved_to = async |origin: &str| {
            let on_base = repo.commit(&format!("{origin}^{{tree}}"), base.as_slice(), "The origin").await?;
            repo.merge(&on_base, &commit).await
        };
        let changes_nothing = |merged: &Merge| merged.conflicts.is_empty() && merged.tree == tree;
        let merged = moved_to(start).await?;
        if changes_nothing(&merged) {
            return Ok(Position::Rewritten { origin: start.to_owned() });
        }
        if let (Some(base), Some(branch)) = (base, inputs.request.base_branch)
            && repo.contains(&format!("refs/heads/{branch}"), base).await
            && !repo.contains(start, base).await
        {
            // A soft reset leaves the files as old as they were before it.
            for pair in self.steps.windows(2).filter(|pair| pair[1].action.starts_with("reset")) {
                let Ok(origin) = repo.text(["merge-base", &pair[0].commit, base]).await else { continue };
                if origin != base && repo.contains(&origin, start).await && changes_nothing(&moved_to(&origin).await?) {
                    return Ok(Position::Rewritten { origin });
                }
            }
            return Ok(Position::OnBase);
        }
        Ok(Position::OtherBranch { commit, tree_on_start: merged.tree })
    }

    /// The agent's commits and stashes whose changes are not in `result`, which changes the files in `changed`.
    /// They may differ from it in the paths of `not_work`.
    pub(super) async fn left_behind(
        &self,
        inputs: &Inputs<'_>,
        result: &str,
        changed: &[String],
        not_work: &[PathBuf],
    ) -> Result<Vec<Stray>> {
        let is_rebasing =
            ["rebase-merge", "rebase-apply"].iter().any(|name| inputs.worktree.git_dir.join(name).exists());
        let mut made = self.made();
        made.remove(&*self.head);
        let mut strays: Vec<Stray> = Vec::new();
        // What counts is how a commit was left the last time.
        for pair in self.steps.windows(2).rev().filter(|pair| pair[0].commit != pair[1].commit) {
            let commit = &pair[0].commit;
            let leaving = &pair[1].action;
            // A commit on top of it, or in its place, carries its changes on.
            if !made.remove(&**commit) || pair[1].makes_a_commit() {
                continue;
            }
            // A reset or a rebase is a way to redo a change, so any new version of the file will do.
            let is_redone = !leaving.starts_with("checkout") && !is_rebasing;
            let missing = missing_from(inputs, result, commit, not_work).await?;
            if missing.iter().any(|path| !is_redone || !changed.contains(path)) {
                strays.push(Stray { what: "a commit that it moved away from", commit: commit.clone() });
            }
        }
        for commit in self.unapplied_stashes(inputs, result, not_work).await? {
            strays.push(Stray { what: "a stash", commit });
        }
        Ok(strays)
    }

    fn made(&self) -> HashSet<&str> {
        self.steps.iter().filter(|step| step.makes_a_commit()).map(|step| &*step.commit).collect()
    }

    /// All worktrees share one list of stashes, and git does not note where each was made. A stash is this agent's
    /// if it is new, is of a commit and branch that the agent was on, and its files were rewritten here.
    async fn unapplied_stashes(&self, inputs: &Inputs<'_>, result: &str, not_work: &[PathBuf]) -> Result<Vec<String>> {
        let Inputs { repo, worktree, agent_start, .. } = inputs;
        let mut found = Vec::new();
        for line in repo.text(["stash", "list", "--format=%H%x09%ct%x09%P%x09%s"]).await?.lines() {
            let [stash, time, parents, subject] = line.splitn(4, '\t').collect::<Vec<_>>()[..] else { continue };
            let parents: Vec<&str> = parents.split(' ').collect();
            let label = subject.split(':').next().unwrap_or_default();
            let branch = label.rsplit(' ').next().unwrap_or_default();
            let was_on_branch = |step: &Step| step.action.starts_with("checkout") && step.action.ends_with(branch);
            if agent_start.stashes.contains(stash)
                || parents[0] != inputs.request.start && self.steps.iter().all(|step| step.commit != parents[0])
                || !label.ends_with("(no branch)") && !self.steps.iter().any(was_on_branch)
            {
                continue;
            }
            let mut files = repo.changed_files(parents[0], stash).await?;
            let mut missing = missing_from(inputs, result, stash, not_work).await?;
            if let Some(untracked) = parents.get(2) {
                let new_files =
                    list(repo.command(&repo.root, ["ls-tree", "-r", "-z", "--name-only", untracked])).await?;
                let differing: HashSet<String> = repo.changed_files(untracked, result).await?.into_iter().collect();
                let is_missing =
                    |path: &&String| differing.contains(*path) && !inputs.is_cache_or_setup_file(Path::new(path));
                missing.extend(new_files.iter().filter(is_missing).cloned());
                files.extend(new_files);
            }
            // The file system's clock may still show the second before.
            let second = time.parse::<i64>().unwrap_or_default() - 1;
            let mut rewritten =
                files.iter().map(|path| worktree.dir.join(path)).chain([worktree.git_dir.join("index")]);
            if !missing.is_empty() && rewritten.all(|path| agent_start.is_touched_after(&path, second)) {
                found.push(stash.to_owned());
            }
        }
        Ok(found)
    }
}

impl Step {
    fn makes_a_commit(&self) -> bool {
        let command = self.action.split(':').next().unwrap_or_default();
        let only_moves = ["checkout", "reset"].contains(&command)
            || ["(start)", "(finish)", "(abort)", "(reset)"].iter().any(|stage| command.ends_with(stage))
            || !command.starts_with("commit") && self.action.to_lowercase().ends_with(": fast-forward");
        !command.is_empty() && !only_moves
    }
}

/// The files that merging `commit` into `result` would change.
async fn missing_from(inputs: &Inputs<'_>, result: &str, commit: &str, not_work: &[PathBuf]) -> Result<Vec<String>> {
    let merged = inputs.repo.merge(result, commit).await?;
    let mut paths = inputs.repo.changed_files(result, &merged.tree).await?;
    paths.extend(merged.conflicts);
    paths.retain(|path| {
        !inputs.is_cache_or_setup_file(Path::new(path)) && !inputs.setup_files.changed.contains_key(path)
    });
    paths.retain(|path| !not_work.iter().any(|other| other == Path::new(path)));
    Ok(paths)
}
