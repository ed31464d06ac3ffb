use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::delegate::{Grant, InspectWriteAudit, Write},
    text,
};

use crate::cli::{Cli, table_or};

/// List the delegated writes that happened outside a workspace, and what allowed each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy inspect write-audit --all")]
pub struct Args {
    /// 500 at most
    #[arg(long, default_value_t = 50)]
    limit: i64,
    /// Also those inside a workspace
    #[arg(long)]
    all: bool,
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let if_empty = if args.all { "No delegated writes." } else { "No delegated writes outside a workspace." };
    cli.print(&cli.call(&InspectWriteAudit { limit: Some(args.limit), all: args.all })?, |audit| {
        table_or(if_empty, ["AGE", "PATH", "PROVIDER", "TIER", "ALLOWED BY"], audit.entries.iter().map(row))
    })
}

fn row(write: &Write) -> [String; 5] {
    let allowed_by = match write.grant_reason {
        Some(Grant::Workspace) => "the workspace",
        Some(Grant::ExtraPath) => "write_safety.extra_paths",
        Some(Grant::TuneDbKey) => "allow_out_of_workspace_writes",
        Some(Grant::UserApproval) | None => "your approval",
    };
    [text::age(write.ts), write.path.clone(), write.provider.clone(), write.tier.to_string(), allowed_by.into()]
}
