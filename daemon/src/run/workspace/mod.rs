//! Where agents work, and what they changed there: worktrees, the snapshots of turns, their checks, and landing.
//!
//! Sessions and swarms share it. It must never know of plans, or of how a harness is started.

pub(crate) mod capture;
pub(crate) mod checks;
pub(crate) mod clean;
mod diff;
pub(crate) mod gate;
mod isolate;
mod land;
mod merge;
pub(crate) mod outcome;
mod ports;
mod record;
pub(crate) mod repo;
mod snapshot;
pub(crate) mod turns;
mod undo;
mod unlanded;
pub(crate) mod worktree;
pub(crate) mod worktree_setup;

use std::path::PathBuf;

pub(crate) use isolate::{Planned, Wish, plan};
pub(crate) use record::{Workspace, show_place};
pub(crate) use snapshot::Store;
pub(crate) use turns::{History, Turn};
pub(crate) use undo::missed_notices;

use crate::base::{mutex::LocksByKey, service::Routes};

#[derive(Default)]
pub(crate) struct InMemory {
    checks: checks::InMemory,
    edits: turns::Edits,
    launching: isolate::Launching,
    /// For each folder, held while a turn there begins or ends.
    locks: LocksByKey<PathBuf>,
    /// Held while a launch chooses its folder and ports.
    planning: tokio::sync::Mutex<()>,
}

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(diff::handle).add(undo::handle).add(clean::handle).on_start(undo::finish_begun);
    routes.add(land::handle).on_start(land::resume).on_start(checks::resume);
}
