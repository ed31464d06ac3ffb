//! Learning from conversations that Tommy did not launch, and from git.

use serde::{Deserialize, Serialize};

use super::memory::Imported;
use crate::op;

/// Reads the caller's Claude Code and Codex history, and reports progress by file.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportHistory {
    /// Also the conversations of other projects, each into its own.
    pub all_projects: bool,
}
op!(ImportHistory, "journal.import_history" => HistoryImported);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryImported {
    /// Conversations that had something new.
    pub sessions: u64,
    /// Turns.
    pub imported: u64,
    /// Turns that were known or forgotten, and lines that could not be read.
    pub skipped: u64,
    /// Conversations that were left out, because they belong to another project or their folder is gone.
    pub elsewhere: u64,
}

/// Makes the commits of the caller's checkout memories, from now on, and reports progress by commit.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImportGit {}
op!(ImportGit, "journal.import_git" => Imported);
