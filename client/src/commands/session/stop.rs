use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{check::WithCheck, session::Stop},
};

use crate::cli::Cli;

/// Stop a session and every process that it started
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy stop 3fa1c2d9")]
pub struct Args {
    /// The session's id, or its first four or more characters
    id: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let stopped = cli.call(&WithCheck(Stop { id: args.id }))?;
    cli.print(&stopped, |session| super::summary(session))
}
