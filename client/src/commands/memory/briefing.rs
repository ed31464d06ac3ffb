use std::process::ExitCode;

use tommy_proto::{Result, ops::memory::Brief};

use crate::{
    cli::{Cli, text_or_stdin},
    output,
};

/// Show what a launch in this project would be told from memory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy briefing \"fix the flaky login test\"")]
pub struct Args {
    /// The launch's task, or - to read it from standard input
    task: Option<String>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let reply = cli.call(&Brief { task: args.task.map(text_or_stdin).transpose()? })?;
    if reply.briefing.is_empty() && !cli.json {
        output::remark("This project has nothing to tell a launch yet.");
    }
    cli.print(&reply, |reply| reply.briefing.clone())
}
