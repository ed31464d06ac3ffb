//! Commands that fit Tommy into a machine: editors, the service manager, and a check of it all.

mod completions;
mod doctor;
mod hosts;
mod service;
pub(super) mod uninstall;
mod units;
mod upgrade;

use std::process::ExitCode;

use tommy_proto::Result;
pub use upgrade::upgrade;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    Setup(hosts::Args),
    Service(service::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Setup(args) => hosts::run(cli, args),
        Command::Service(args) => service::run(cli, args),
        Command::Doctor(_) => doctor::run(cli),
        Command::Completions(args) => completions::run(cli, args),
    }
}
