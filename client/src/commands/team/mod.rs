//! Commands of the team area.

use std::process::ExitCode;

use tommy_proto::Result;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {}
}
