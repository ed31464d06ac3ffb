use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::corpus::{Drift, Drifted},
};

use super::{Namespace, report};
use crate::cli::{Cli, counted};

/// Compare the latest commits with the project's rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy drift 50")]
pub struct Args {
    /// How many commits to look back [default: 20]
    #[arg(value_name = "N")]
    count: Option<u32>,
    /// The same as N
    #[arg(long, conflicts_with = "count", value_name = "N")]
    commits: Option<u32>,
    /// The project's folder, if it is not the current one
    #[arg(long, value_name = "PATH")]
    workspace: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let commits = args.count.or(args.commits).map_or_else(Drift::usual_commits, i64::from);
    let op = Drift { commits, namespace: args.namespace.namespace, workspace: args.workspace.unwrap_or_default() };
    cli.print(&cli.call(&op)?, describe)
}

fn describe(drifted: &Drifted) -> String {
    let commits = counted(drifted.span.commits_used as usize, "commit");
    if drifted.diff_chars == 0 {
        return format!("Nothing changed in the last {commits}, so nothing was checked.");
    }
    let leads: Vec<_> = drifted.possibly_relevant_constraints.iter().filter(|entry| !entry.checked).cloned().collect();
    let failures: String = drifted.check_failures.iter().map(|failure| format!("Not checked: {failure}\n")).collect();
    format!(
        "{}{}{failures}In the last {commits}: {}, {}.",
        report::section("Violated (checked)", &drifted.violations),
        report::section("Leads (words match, which proves nothing)", &leads),
        counted(drifted.violations.len(), "failed check"),
        counted(leads.len(), "lead"),
    )
}
