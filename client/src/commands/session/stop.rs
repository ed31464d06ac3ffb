use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{details::WithDetails, session::Stop},
};

use crate::cli::Cli;

/// Stop a session and every process that it started
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy stop 3fa1c2d9")]
pub struct Args {
    /// The session's id, or the start of its id or title
    id: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let stopped = cli.call(&WithDetails(Stop { id: args.id }))?;
    cli.print(&stopped, |session| super::summary(session))
}
