//! What a session changed in its files: seeing it, taking it back, and clearing it away.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{SessionId, op};

#[derive(Debug, Serialize, Deserialize)]
pub struct Diff {
    pub id: String,
    /// Counts from 1. The default is all that the session changed.
    pub turn: Option<u32>,
}
op!(Diff, "session.diff" => Changes);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    pub files: Vec<ChangedFile>,
    pub patch: String,
    /// The numbers of the turns that changed files.
    pub turns: Vec<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the top of the checkout.
    pub path: String,
    /// Lines. A binary file has none.
    pub added: u64,
    pub removed: u64,
    /// Where it was, if it has moved.
    pub old_path: Option<String>,
}

/// Takes a turn back. An undo counts as a turn, so it can be taken back too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Undo {
    pub id: String,
    /// The default is the last turn that changed files.
    pub turn: Option<u32>,
}
op!(Undo, "session.undo" => Undone);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Undone {
    pub files: Vec<String>,
    /// The turn that was taken back.
    pub turn: u32,
    /// The number of the undo itself.
    pub undo_turn: u32,
}

/// Removes the worktrees and snapshots of finished sessions whose work has landed.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clean {
    /// Only this session's, whether or not its work has landed.
    pub id: Option<String>,
    pub dry_run: bool,
}
op!(Clean, "session.clean" => Cleaned);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cleaned {
    pub removed: Vec<Leftover>,
    pub kept: Vec<Leftover>,
}

/// A session's snapshots, and its worktree if it has one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Leftover {
    pub id: SessionId,
    pub worktree: Option<PathBuf>,
    /// Why it was removed or kept.
    pub reason: String,
}
