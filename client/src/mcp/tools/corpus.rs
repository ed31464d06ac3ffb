//! Tools that make rules and check work against them.

use tommy_proto::ops::corpus::{Drift, Judge, Sketch};

use crate::mcp::{Group, Tool};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::op::<Sketch>(
            "tommy_sketch",
            &[Group::Core],
            "Store a Mermaid sequence diagram, given as text or a file, as project rules. Relay every warning.",
        )
        .idempotent(),
        Tool::op::<Drift>(
            "tommy_drift_sweep",
            &[Group::Core],
            "Compare the latest commits with the project's rules. Only entries with checked=true are violations; \
             the rest are leads to read.",
        )
        .read_only(),
        Tool::op::<Judge>(
            "tommy_verdict",
            &[Group::Core],
            "Judge what a finished task changed, committed or not, against the project's rules. Entries with \
             checked=false are word matches, not proof. ok=false or evaluated=0 is not a pass.",
        )
        .idempotent(),
    ]
}
