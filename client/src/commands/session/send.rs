use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::message::{Arrival, Receipt, SendMessage},
};

use crate::cli::{self, Cli, success_if};

/// Send a message that wakes an idle session, or reaches a working one at its next step
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy send 3fa1 \"yes, go ahead\"\n  cargo test 2>&1 | tail | tommy send 3fa1 -")]
pub(crate) struct Args {
    /// The session's id or title, or the start of either
    id: String,
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let receipt = cli.call(&SendMessage { id: args.id, text: cli::text_or_stdin(args.text)? })?;
    cli.print(&receipt, Receipt::to_string)?;
    Ok(success_if(receipt.delivery != Arrival::NotDelivered))
}
