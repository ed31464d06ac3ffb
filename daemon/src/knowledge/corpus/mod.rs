//! A project's rules: where they come from (`rules`), what a task changed (`tree`), and how the two compare (`judge`).

mod drift;
mod gate;
mod generate;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod judge;
mod manage;
mod mermaid;
pub(crate) mod review;
mod rules;
mod tree;
mod verdict;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::Instant,
};

pub use gate::{Gate, gate_for_launch, ingest_for_launch, on_launch, rules_for, rules_starting};
use tommy_proto::SessionId;
pub use tommy_proto::ops::corpus::{Rule, Verdict};
pub(crate) use tree::{Changed, changed_files, changes, patch};
pub use tree::{snapshot_end, snapshot_start};
pub use verdict::judge;

use crate::base::{mutex::LocksByKey, service::Routes};

#[derive(Default)]
pub(crate) struct InMemory {
    /// By project. Any call may notice a changed document, and the next launch or listing shows the warnings.
    pending_warnings: Mutex<HashMap<String, BTreeSet<String>>>,
    /// Documents are read by one call at a time.
    reading_lock: tokio::sync::Mutex<()>,
    /// The rules that memnos last gave and when, by server, project and prefix.
    remote_rules: Mutex<HashMap<String, (Instant, Vec<Rule>)>>,
    /// Rules are sent to memnos by one call at a time, so that an older version cannot overtake a newer.
    sharing_lock: tokio::sync::Mutex<()>,
    /// A lock for each session whose snapshot is being taken.
    snapshot_locks: LocksByKey<SessionId>,
}

pub fn routes(routes: &mut Routes) {
    routes.add(manage::handle_add).add(manage::handle_list).add(manage::handle_remove).add(gate::handle_match);
    routes.add(verdict::handle_verdict).add(verdict::handle_check_tree).add(drift::handle_drift);
    routes.add(manage::handle_sketch).add(generate::handle_generate);
}
