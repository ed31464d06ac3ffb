//! Commands for working with others: leases, handoffs, and the state of memnos.

mod handoff;
mod lease;
mod memnos;

use std::process::ExitCode;

use tommy_proto::Result;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    Lease(lease::Args),
    Handoff(Box<handoff::Args>),
    Memnos(memnos::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Lease(args) => lease::run(cli, args),
        Command::Handoff(args) => handoff::run(cli, *args),
        Command::Memnos(args) => memnos::run(cli, args),
    }
}
