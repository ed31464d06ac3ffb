//! `tommy ask`, and the parts of `tommy inspect` that are about delegated writes.

mod ask;
pub mod write_audit;
pub mod writes;

use std::process::ExitCode;

use tommy_proto::Result;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    Ask(ask::Args),
}

pub fn run(cli: &Cli, Command::Ask(args): Command) -> Result<ExitCode> {
    ask::run(cli, args)
}
