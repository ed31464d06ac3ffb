use std::process::ExitCode;

use tommy_proto::{Result, ops::routing::RecordOutcome};

use crate::cli::Cli;

/// Say how a task went, so that like tasks in its project are routed better
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy outcome 3fa1c2d9 rejected --note \"missed the empty case\"")]
pub struct Args {
    /// A session's id, or the task id of a route
    id: String,
    /// accepted or revised (success); reworked or rejected (failure)
    outcome: String,
    /// Kept with the outcome, for `tommy inspect task`
    #[arg(long)]
    note: Option<String>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let op = RecordOutcome { task_id: args.id, outcome: args.outcome, operator_id: None, note: args.note };
    cli.print(&cli.call(&op)?, |stored| format!("{} is recorded as {}", stored.task_id, op.outcome))
}
