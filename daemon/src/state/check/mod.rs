//! A check of an agent's work: which command it is, where and how it runs, and what its result shows.
//!
//! Runs, rules and swarms all get their checks here. This module knows none of them.

mod choose;
mod detect;
pub(crate) mod edits;
mod environment;
mod files;
mod judge;
mod lines;
mod node_links;
mod offer;
mod reports;
mod runner;
mod shell;
pub(crate) mod start;
pub(crate) mod unread_work;

use std::path::{Path, PathBuf};

pub(crate) use choose::{configured, folder, for_landing, for_plan, for_run, for_turns, has_detected, summary};
pub(crate) use environment::{exec, set_variable};
pub(crate) use judge::{Judgement, Outcome, judge};
pub(crate) use node_links::point_links_at_work;
pub(crate) use offer::offer_detected;
use regex::Regex;
pub(crate) use runner::{Runner, run, run_under_daemon};
use serde::{Deserialize, Serialize};

/// The first run in a new worktree builds everything from nothing.
const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub name: String,
    pub command: String,
    /// Where it runs, from the project's top.
    #[serde(default)]
    pub folder: PathBuf,
    /// Otherwise its failures only warn.
    pub required: bool,
    /// It was asked for to judge this very work, so not even an old failure is excused.
    #[serde(default)]
    pub must_pass: bool,
    pub timeout_seconds: u64,
    /// The project's files imply it, and nobody asked for it by name.
    pub detected: bool,
    /// It is a linter or type checker that is tried on every project, including those that do not have its program.
    #[serde(default)]
    pub may_be_missing: bool,
}

impl Check {
    pub(crate) fn new(name: &str, command: &str) -> Self {
        Self {
            name: name.to_owned(),
            command: command.to_owned(),
            folder: PathBuf::new(),
            required: true,
            must_pass: false,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            detected: false,
            may_be_missing: false,
        }
    }

    /// The command, for someone who is at the project's top.
    pub(crate) fn shown_from_top(&self) -> String {
        match self.folder.as_os_str().is_empty() {
            true => self.command.clone(),
            false => format!("{} (in {}/)", self.command, self.folder.display()),
        }
    }
}

/// The files that a check is to judge.
#[derive(Clone)]
pub(crate) struct Place {
    /// The top of the user's checkout, which their environment and installed packages point at.
    pub checkout: PathBuf,
    /// The top of the tree that holds the work: the checkout itself, or a copy.
    pub work: PathBuf,
}

impl Place {
    pub(crate) fn in_checkout(checkout: &Path) -> Self {
        Self { checkout: checkout.to_owned(), work: checkout.to_owned() }
    }

    /// The work's own version of a path in the checkout, if it has one. It blocks.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        // The copy may lie inside the checkout, as it does when the home folder is a repository.
        if !path.is_absolute() || real.starts_with(self.work.canonicalize().ok()?) {
            return None;
        }
        let counterpart = below(&self.work, real.strip_prefix(&self.checkout).ok()?);
        counterpart.exists().then_some(counterpart)
    }
}

/// `Path::join` would add a slash for an empty folder, and that would show in `$PWD`.
pub(crate) fn below(root: &Path, folder: &Path) -> PathBuf {
    root.components().chain(folder.components()).collect()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}
