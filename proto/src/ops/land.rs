//! Bringing a session's work onto its base branch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::check::CheckResult;
use crate::op;

/// Waits for earlier landings and for the check. A refusal is a reply, and changes nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Land {
    pub id: String,
    /// Push the work and open a pull request, and leave the base branch alone.
    pub pr: bool,
    /// Hand a conflict or a failed check to the session's agent.
    pub fix: bool,
    /// The commit's message, in place of the agent's own or the session's title.
    pub message: Option<String>,
    /// Confirm an ended session's ticket on this machine alone if memnos is unreachable.
    pub local_lease: bool,
}
op!(Land, "session.land" => Landed);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Landed {
    pub landed: bool,
    pub commit: Option<String>,
    /// Why it was refused.
    pub reason: Option<String>,
    /// What to do about that.
    pub next: Option<String>,
    /// The base branch.
    pub branch: Option<String>,
    /// What the commit changes, or the files that conflict.
    pub files: Vec<String>,
    /// Of the merged tree, if the project has a check.
    pub check: Option<CheckResult>,
    /// The failures, and the end of the check's output.
    pub evidence: Option<String>,
    /// Its address.
    pub pull_request: Option<String>,
    /// The session whose agent was given the problem.
    pub handed_to: Option<String>,
}

/// A session's latest landing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Landing {
    /// The one commit that holds the work.
    pub commit: String,
    /// The base branch.
    pub branch: String,
    /// The snapshot that was landed.
    pub work: String,
    /// The worktree that it came from.
    pub workdir: PathBuf,
    /// Its address, if the commit went to a pull request and not onto the branch.
    pub pull_request: Option<String>,
    /// The commit that has since taken it back.
    pub reverted_by: Option<String>,
    /// A later turn has changed the work, and that change has not landed.
    pub is_outdated: bool,
}
