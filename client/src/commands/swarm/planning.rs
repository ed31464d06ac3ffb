//! What comes before a swarm: its plan, and on a terminal the user's consent to the cost.

use tommy_proto::{
    Result,
    ops::plan::{Author, MakePlan, ProposePlan},
};

use super::Going;
use crate::{
    cli::{Cli, can_ask, confirm},
    commands::plan::{PlanArgs, outline, propose},
    output,
};

/// `None` if the user declines.
pub(super) fn agreed_plan(cli: &Cli, args: PlanArgs, harness: Option<&str>, going: &Going) -> Result<Option<MakePlan>> {
    let mut op = args.proposal_request()?;
    if op.make.file.is_some() && op.author == Author::Code {
        return Ok(Some(op.make));
    }
    // A swarm that is allowed little must not spend more than that on its plan.
    if let Some(budget) = going.budget.filter(|budget| (0.0..ProposePlan::DEFAULT_BUDGET_USD).contains(budget)) {
        op.budget_usd.get_or_insert(budget);
    }
    if op.author == Author::Code && op.budget_usd != Some(0.0) {
        op.author = Author::ModelIfSeveralParts;
    }
    op.workers = harness.map(str::to_owned);
    let proposal = propose(cli, &op)?;
    if can_ask() && !going.yes {
        output::remark(outline(&proposal));
        if !confirm("Start it?")? {
            output::remark("Nothing was started. Save this plan to edit it, and give the file to `tommy swarm run`:");
            let file = serde_json::to_string_pretty(&proposal.planned.plan)?;
            cli.print(&proposal.planned.plan, |_| file)?;
            return Ok(None);
        }
    }
    Ok(Some(MakePlan { plan: proposal.planned.plan, topology: proposal.planned.topology, ..op.make }))
}
