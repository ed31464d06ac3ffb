//! Commands for the project's memory, and for what is learned from it.

pub mod approvals;
mod briefing;
pub(super) mod curate;
mod export;
mod forget;
mod import;
mod lines;
mod recall;
mod remember;

use std::process::ExitCode;

use tommy_proto::Result;

use crate::cli::Cli;
pub use crate::wording::describe_forgotten;

#[derive(clap::Subcommand)]
pub enum Command {
    Remember(remember::Args),
    Recall(recall::Args),
    Forget(forget::Args),
    Briefing(briefing::Args),
    Import(import::Args),
    Export(export::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Remember(args) => remember::run(cli, args),
        Command::Recall(args) => recall::run(cli, args),
        Command::Forget(args) => forget::run(cli, args),
        Command::Briefing(args) => briefing::run(cli, args),
        Command::Import(args) => import::run(cli, args),
        Command::Export(args) => export::run(cli, args),
    }
}

#[derive(clap::Args)]
struct Namespace {
    /// Use this namespace instead of the project's
    #[arg(long = "namespace", value_name = "NAME", default_value = "", hide_default_value = true)]
    name: String,
}
