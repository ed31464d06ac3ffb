use std::process::ExitCode;

use tommy_proto::{
    Result, SessionId,
    ops::{
        details::{Detailed, WithDetails},
        session::{Get, Session, Wait},
    },
};

use super::{exit_code, outcome, summary};
use crate::{cli::Cli, connection::retry_across_restarts};

/// Wait for a session to end. Exits 0 only if it is done
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy wait \"$(tommy run --detach 'update the changelog')\"")]
pub struct Args {
    /// The session's id, or the start of its id or title
    id: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let session = until_ended(cli, &cli.call(&Get { id: args.id })?.id)?;
    outcome::print_notes(&session);
    cli.print(&session, |session| summary(session)).map(|_| exit_code(&session))
}

pub(super) fn until_ended(cli: &Cli, id: &SessionId) -> Result<Detailed<Session>> {
    retry_across_restarts(&cli.client, id, || cli.call(&WithDetails(Wait { id: id.to_string() })))
}
