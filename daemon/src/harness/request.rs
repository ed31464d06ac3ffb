//! What one launch asks of a harness.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Env, IoContext, OsText, Paths, Result, SessionId, ops::session::Mode};

use super::profile::Permissions;

/// With no terminal and no arguments, nobody would ever type a first message.
pub(super) const KICKOFF: &str = "Start on the work that your instructions describe.";
const GO_ON: &str = "Go on from where you stopped.";

pub struct Request<'a> {
    pub paths: &'a Paths,
    pub id: &'a SessionId,
    pub mode: Mode,
    pub has_terminal: bool,
    pub dir: &'a Path,
    pub env: &'a Env,
    /// The text of `prompt.md`.
    pub prompt: &'a str,
    pub task: Option<&'a str>,
    pub model: Option<&'a str>,
    pub skip_permissions: bool,
    /// The run may look but not change. This wins over `skip_permissions`.
    pub read_only: bool,
    /// What the user passes on to the harness.
    pub args: &'a [OsText],
    /// The harness's own id for the conversation to continue.
    pub resume: Option<&'a str>,
    pub title: &'a str,
}

/// How much Tommy adds to a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Full,
    /// For `tommy HARNESS`: the memory, and nothing else that the user would notice.
    Lean,
    /// Lean, and with no session for hooks to report to.
    OneShot,
}

impl Request<'_> {
    pub(super) fn run_dir(&self) -> PathBuf {
        self.paths.run_files(self.id)
    }

    pub(super) fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.run_dir().join(name);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).doing("create", folder)?;
        }
        fs::write(&path, content).doing("write", &path)?;
        Ok(path)
    }

    pub(super) fn permissions(&self) -> Permissions {
        match (self.read_only, self.skip_permissions) {
            (true, _) => Permissions::ReadOnly,
            (false, true) => Permissions::Skip,
            (false, false) => Permissions::Ask,
        }
    }

    pub(super) fn first_message(&self) -> &str {
        self.task.unwrap_or(if self.resume.is_some() { GO_ON } else { KICKOFF })
    }

    /// The prompt without the task. Left in, it would be paid for twice and would outrank a later change of plan.
    pub(super) fn instructions(&self) -> String {
        let task = if self.mode == Mode::Headless { self.task.map(str::trim) } else { None };
        match task.and_then(|task| self.prompt.trim_end().strip_suffix(task)) {
            Some(before) => format!("{before}The user's message gives the task.\n"),
            None => self.prompt.to_owned(),
        }
    }
}
