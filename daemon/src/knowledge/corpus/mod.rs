//! A project's rules: where they come from (`rules`), what a task changed (`tree`), and how the two compare (`judge`).

mod changes;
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
mod sketch;
mod tree;
mod verdict;

pub(crate) use changes::changed_files;
pub use gate::{Gate, gate_for_launch, ingest_for_launch, on_launch, rules_for, rules_starting};
pub use tommy_proto::ops::corpus::{Rule, Verdict};
pub use tree::{snapshot_end, snapshot_start};
pub use verdict::judge;

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    pending_warnings: rules::documents::Untold,
    reading_lock: rules::documents::ReadingLock,
    remote_rules: gate::RemoteRules,
    sharing_lock: rules::share::Deliveries,
    snapshot_locks: tree::snapshots::Busy,
}

pub fn routes(routes: &mut Routes) {
    routes.add(manage::handle_add).add(manage::handle_list).add(manage::handle_remove).add(gate::handle_match);
    routes.add(verdict::handle_verdict).add(verdict::handle_check_tree).add(drift::handle_drift);
    routes.add(sketch::handle_sketch).add(generate::handle_generate);
}
