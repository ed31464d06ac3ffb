use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{
        curate::{ForgetSession, ForgottenSession},
        memory::Forget,
    },
};

use crate::{cli::Cli, wording::describe_forgotten};

/// Delete a memory for good, or all those of a session
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy forget 01JFXW3Q8N\n  tommy forget --session 3fa1c2d9")]
pub struct Args {
    /// As `tommy memory` or `tommy recall` shows it, or enough of its start to be unique
    #[arg(required_unless_present = "session")]
    id: Option<String>,
    /// Forget this session's turns, record and notes instead, and journal no more of it
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    session: Option<String>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    match args.session {
        Some(id) => cli.print(&cli.call(&ForgetSession { id })?, describe_session),
        None => cli.print(&cli.call(&Forget { id: args.id.unwrap_or_default() })?, describe_forgotten),
    }
}

pub(super) fn describe_session(ForgottenSession { session, forgotten, note }: &ForgottenSession) -> String {
    let noun = if *forgotten == 1 { "memory" } else { "memories" };
    format!("Forgot session {session}: {forgotten} {noun}\n{}", note.as_deref().unwrap_or_default())
}
