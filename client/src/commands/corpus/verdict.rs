use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::corpus::{Judge, Reason, TaskVerdict},
};

use super::{Namespace, report};
use crate::cli::{Cli, success_if};

/// Judge what a session changed against the project's rules. Exits 1 if the merge gate blocks it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy verdict 3fa1c2d9")]
pub struct Args {
    /// The session, as `tommy ps --all` shows it
    #[arg(required_unless_present = "task_id")]
    id: Option<String>,
    /// The same as ID
    #[arg(long, conflicts_with = "id", value_name = "ID")]
    task_id: Option<String>,
    /// Use only this source's rules
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let task_id = args.id.or(args.task_id).unwrap_or_default();
    let judged =
        cli.call(&Judge { task_id, namespace: args.namespace.namespace, name: args.name.unwrap_or_default() })?;
    cli.print(&judged, describe).map(|_| success_if(!judged.verdict.merge_blocked))
}

fn describe(judged: &TaskVerdict) -> String {
    let gate = match judged.verdict.merge_blocked_reason {
        Reason::Violations => "The merge gate blocks it: violations.",
        Reason::Unverified => "The merge gate blocks it: unverified.",
        Reason::Clean | Reason::NoDiff => "The merge gate lets it through.",
        Reason::GateOff => "The merge gate is off.",
    };
    format!("{}Task {} is {}. {gate}", report::verdict(&judged.verdict), judged.task_id, judged.task_status)
}
