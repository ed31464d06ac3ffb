use std::process::ExitCode;

use tommy_proto::{Result, ops::memory::Forget};

use crate::{cli::Cli, wording::describe_forgotten};

/// Delete a memory for good
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy forget 01JFXW3Q8N5T2V7K9M4B6C0DRE")]
pub struct Args {
    /// As `tommy recall` shows it
    id: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    cli.print(&cli.call(&Forget { id: args.id })?, describe_forgotten)
}
