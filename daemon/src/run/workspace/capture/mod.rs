//! Turns what an agent did in a worktree into a commit. It knows nothing of plans or swarms.
//!
//! The invariant: **whatever an agent wrote is in the result, or is kept and named, and then its work is not complete.**
//! The result also differs from the start in nothing that the agent did not change. Caches and build folders are not
//! work. Other ignored files that nobody added, moved or asked for are kept and named, but the work can be complete.
//!
//! A capture leaves the agent's files and index as they are, so it may be repeated.

mod agent_start;
mod files;
mod history;
mod index;
mod markers;
mod nested;

use std::path::{Path, PathBuf};

pub(crate) use agent_start::record_agent_start;
pub(crate) use nested::make_standalone;
use tommy_proto::Result;

use self::{
    agent_start::AgentStart,
    history::{History, Position},
};
use super::{
    repo::Repo,
    worktree::{SetupFiles, Worktree},
};

/// What running an agent or a check leaves behind, even where the project does not ignore it.
const CACHES: [&str; 6] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".DS_Store"];

pub(crate) struct Request<'a> {
    /// The commit that the worktree was made from.
    pub start: &'a str,
    /// A branch whose newer commits the agent may take in.
    pub base_branch: Option<&'a str>,
    /// The files, folders and globs that the agent was asked to write. They count even if git ignores them.
    pub named: &'a [String],
    /// What was copied from the user's checkout. It may hold secrets, and so is never committed.
    pub private: &'a [String],
    pub message: &'a str,
}

#[derive(Default)]
pub(crate) struct Captured {
    /// Its first parent is the start, and the others keep the agent's own commits. `None` if there is nothing to keep.
    pub commit: Option<String>,
    /// The same files, with only the parents whose changes they hold. Merging any other would take its changes back.
    /// `None` if the agent ended on another branch.
    pub to_merge: Option<String>,
    /// Whether that commit's files differ from the start's.
    pub has_changes: bool,
    /// The files in which the agent left conflict markers.
    pub conflicted: Vec<String>,
    /// Work that git has, but that cannot be taken for the result.
    pub strays: Vec<Stray>,
    /// Why the folder itself has to be kept: each is work that no commit can hold.
    pub unsavable: Vec<String>,
    /// Files that the agent wrote, and that are left out because git ignores them or set-up made them.
    pub left_out: Vec<PathBuf>,
}

pub(crate) struct Stray {
    /// Such as "a stash".
    pub what: &'static str,
    pub commit: String,
}

/// What every step of a capture looks at.
struct Inputs<'a> {
    repo: &'a Repo,
    worktree: &'a Worktree,
    request: &'a Request<'a>,
    setup_files: SetupFiles,
    agent_start: AgentStart,
}

impl Inputs<'_> {
    /// Whether it is a cache, or something that set-up made.
    fn is_cache_or_setup_file(&self, path: &Path) -> bool {
        cache_in(path).is_some() || self.setup_files.has_added(&path.to_string_lossy())
    }

    fn names_exactly(&self, path: &Path) -> bool {
        self.request.named.iter().any(|named| Path::new(named) == path)
    }
}

/// Call it once the agent has stopped.
pub(crate) async fn capture(repo: &Repo, worktree: &Worktree, request: &Request<'_>) -> Result<Captured> {
    let inputs =
        Inputs { repo, worktree, request, setup_files: worktree.setup_files(), agent_start: AgentStart::of(worktree) };
    let Request { start, message, .. } = *request;
    let mut captured = Captured::default();
    let (mut tree, not_work) = files::write_tree(&inputs, &mut captured).await?;
    let history = History::read(&inputs, &tree).await?;
    let mut parents = vec![start.to_owned()];
    let position = history.position(&inputs, &tree).await?;
    if let Position::OtherBranch { commit, tree_on_start } = &position {
        tree.clone_from(tree_on_start);
        captured.strays.push(Stray { what: "its files on another branch or commit", commit: commit.clone() });
    } else {
        captured.conflicted = markers::find(&inputs, &tree).await?;
    }
    if history.head != start {
        parents.push(history.head.clone());
    }
    let mut commit = repo.commit(&tree, &parents, message).await?;
    captured.to_merge = match position {
        Position::OnBase => Some(commit.clone()),
        Position::Rewritten { origin } => Some(repo.commit(&tree, &[origin], message).await?),
        Position::OtherBranch { .. } => None,
    };
    let changed = repo.changed_files(start, &commit).await?;
    captured.strays.extend(history.left_behind(&inputs, &commit, &changed, &not_work).await?);
    if !captured.strays.is_empty() {
        parents.extend(captured.strays.iter().map(|stray| stray.commit.clone()));
        commit = repo.commit(&tree, &parents, message).await?;
    }
    captured.has_changes = !changed.is_empty();
    captured.commit = (captured.has_changes || parents.len() > 1).then_some(commit);
    Ok(captured)
}

/// The outermost part of the path that is a cache.
pub(crate) fn cache_in(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|part| CACHES.iter().any(|cache| part.ends_with(cache))).last()
}
