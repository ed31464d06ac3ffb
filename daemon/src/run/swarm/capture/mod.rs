//! Turns what an agent did in a worktree into a commit. It knows nothing of plans or swarms.
//!
//! The invariant: **whatever an agent wrote is in the result, or is kept and named, and then its work is not complete.**
//! The result also differs from the start in nothing that the agent did not change. Caches and build folders are not
//! work. Other ignored files that nobody added, moved or asked for are kept and named, but the work can be complete.
//!
//! A capture leaves the agent's files and index as they are, so it may be repeated.

mod beginning;
mod files;
mod history;
mod index;
mod markers;
mod nested;

use std::path::PathBuf;

pub(super) use beginning::note_beginning;
pub(super) use nested::make_standalone;
use tommy_proto::Result;

use self::{beginning::Beginning, history::History};
use super::{
    repo::Repo,
    worktree::{Fittings, Worktree},
};

pub(super) struct Request<'a> {
    /// The commit that the worktree was made from.
    pub start: &'a str,
    /// The files, folders and globs that the agent was asked to write. They count even if git ignores them.
    pub named: &'a [String],
    /// What was copied from the user's checkout. It may hold secrets, and so is never committed.
    pub private: &'a [String],
    pub message: &'a str,
}

#[derive(Default)]
pub(super) struct Captured {
    /// Its first parent is the start, and the others keep the agent's own commits. `None` if there is nothing to keep.
    pub commit: Option<String>,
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

pub(super) struct Stray {
    /// Such as "a stash".
    pub what: &'static str,
    pub commit: String,
}

/// What every step of a capture looks at.
struct Site<'a> {
    repo: &'a Repo,
    worktree: &'a Worktree,
    request: &'a Request<'a>,
    fittings: Fittings,
    beginning: Beginning,
}

/// Call it once the agent has stopped.
pub(super) async fn capture(repo: &Repo, worktree: &Worktree, request: &Request<'_>) -> Result<Captured> {
    let site = Site { repo, worktree, request, fittings: worktree.fittings(), beginning: Beginning::of(worktree) };
    let Request { start, message, .. } = *request;
    let mut captured = Captured::default();
    let (mut tree, not_work) = files::write_tree(&site, &mut captured).await?;
    let history = History::read(&site, &tree).await?;
    let mut parents = vec![start.to_owned()];
    match history.departure(&site, &tree).await? {
        Some(departure) => {
            tree = departure.tree_on_start;
            captured.strays.push(Stray { what: "its files on another branch or commit", commit: departure.commit });
        }
        None => captured.conflicted = markers::find(&site, &tree).await?,
    }
    if history.head != start {
        parents.push(history.head.clone());
    }
    let mut commit = repo.commit(&tree, &parents, message).await?;
    let changed = repo.changed_files(start, &commit).await?;
    captured.strays.extend(history.left_behind(&site, &commit, &changed, &not_work).await?);
    if !captured.strays.is_empty() {
        parents.extend(captured.strays.iter().map(|stray| stray.commit.clone()));
        commit = repo.commit(&tree, &parents, message).await?;
    }
    captured.has_changes = !changed.is_empty();
    captured.commit = (captured.has_changes || parents.len() > 1).then_some(commit);
    Ok(captured)
}
