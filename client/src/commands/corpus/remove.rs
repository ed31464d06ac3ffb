use std::process::ExitCode;

use tommy_proto::{Result, ops::corpus::Remove};

use super::Namespace;
use crate::cli::{Cli, counted};

/// Remove a source and all its rules, here and on memnos
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy corpus remove docs/old-design.md")]
pub struct Args {
    /// As `tommy corpus list` shows it
    name: String,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let removed = cli.call(&Remove { name: args.name, namespace: args.namespace.namespace })?;
    cli.print(&removed, |removed| format!("Removed {} ({})", removed.source, counted(removed.constraints, "rule")))
}
