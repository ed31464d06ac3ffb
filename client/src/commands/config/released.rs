//! The commands as the release exported them. An exported enum cannot gain a variant, so `tommy` itself uses `Verb`.

use std::process::ExitCode;

use tommy_proto::Result;

use super::{show, trust};
use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Inspect the settings
    #[command(subcommand, after_help = "Example:\n  tommy config show")]
    Config(Action),
    Trust(trust::Args),
}

#[derive(clap::Subcommand)]
pub enum Action {
    Show(show::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Config(Action::Show(args)) => show::run(cli, args),
        Command::Trust(args) => trust::run(cli, args),
    }
}
