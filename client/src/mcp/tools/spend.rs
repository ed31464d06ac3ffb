//! The spend report.

use tommy_proto::ops::spend::InspectSpend;

use crate::mcp::{Group, Tool};

pub(super) fn tools() -> Vec<Tool> {
    let description = "Measured tokens and cost by project, ticket, tier, provider and model, with estimated savings \
        against always using the high tier. A null cost is unknown, not free.";
    vec![Tool::op::<InspectSpend>("inspect_spend", &[Group::Routing], description).read_only()]
}
