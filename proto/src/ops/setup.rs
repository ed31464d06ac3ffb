//! Registering Tommy with editors and agents, and checking the whole installation.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::config::Installed;
use crate::{Error, op};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// None means every host that is found.
    pub hosts: Vec<String>,
    pub remove: bool,
    pub dry_run: bool,
    /// Replace commands and skills that the user has edited, and keep a copy of each.
    pub force: bool,
}
op!(Setup, "setup.apply" => SetupReport);

pub type ExtendedSetup = crate::Extended<Setup, SetupOptions>;
op!(ExtendedSetup, "setup.apply" => SetupReport);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SetupOptions {
    /// `None` keeps what a host has, and is lean for a new one.
    pub extent: Option<Extent>,
}

/// How much of Tommy a host gets. Every tool and skill is paid for in each of its requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// Only memory.
    Lean,
    Full,
}

/// Makes the user's shells start harnesses through Tommy. Each shell is reported as a host.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupAliases {
    /// None means every harness that is installed.
    pub harnesses: Vec<String>,
    pub remove: bool,
    pub dry_run: bool,
}
op!(SetupAliases, "setup.aliases" => SetupReport);

/// Fails unless a person asks, and nothing is running.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckUninstall {
    pub must_have_no_worktree: bool,
}
op!(CheckUninstall, "setup.check_uninstall" => ());

/// Deletes the worktrees in which turns are checked, each with its folder in the repository. A later check makes it again.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RemoveCheckWorktrees {}
op!(RemoveCheckWorktrees, "setup.remove_check_worktrees" => ());

#[derive(Debug, Serialize, Deserialize)]
pub struct SetupReport {
    pub dry_run: bool,
    pub hosts: Vec<HostReport>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HostReport {
    pub host: String,
    pub files: Vec<FileChange>,
    /// Why its files were left as they are.
    pub error: Option<Error>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    pub action: FileAction,
    /// For a settings file, the lines that change, without secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Created,
    Updated,
    Removed,
    UpToDate,
    /// The user wrote or edited it.
    Kept,
}

/// Installs Claude Code's slash commands, and nothing else.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstallCommands {
    pub force: bool,
}
op!(InstallCommands, "setup.install_commands" => Installed);

/// The checks that only the daemon can make.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examine {}
op!(Examine, "setup.examine" => Vec<Finding>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub status: Status,
    pub detail: String,
    /// Set for every warning and failure.
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

impl Finding {
    pub fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self { check: check.into(), status: Status::Ok, detail: detail.into(), fix: None }
    }

    pub fn warn(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Warn, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    /// `fix` serves where the error has no next step of its own.
    pub fn fail(check: &str, error: Error, fix: &str) -> Self {
        Self { status: Status::Fail, ..Self::warn(check, error.message, error.next.unwrap_or_else(|| fix.into())) }
    }
}
