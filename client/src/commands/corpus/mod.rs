//! Commands that keep a project's rules and check work against them.

mod add;
mod check;
mod drift;
mod generate;
mod list;
mod remove;
mod report;
mod sketch;
mod verdict;

use std::process::ExitCode;

use tommy_proto::Result;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep the project's rules, and check text or changes against them
    #[command(subcommand, after_help = "Examples:\n  tommy corpus add docs/design.md\n  tommy corpus check")]
    Corpus(Action),
    Sketch(sketch::Args),
    Drift(drift::Args),
    Verdict(verdict::Args),
    Generate(generate::Args),
}

#[derive(clap::Subcommand)]
pub enum Action {
    Add(add::Args),
    List(list::Args),
    Remove(remove::Args),
    Check(check::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Corpus(Action::Add(args)) => add::run(cli, args),
        Command::Corpus(Action::List(args)) => list::run(cli, args),
        Command::Corpus(Action::Remove(args)) => remove::run(cli, args),
        Command::Corpus(Action::Check(args)) => check::run(cli, args),
        Command::Sketch(args) => sketch::run(cli, args),
        Command::Drift(args) => drift::run(cli, args),
        Command::Verdict(args) => verdict::run(cli, args),
        Command::Generate(args) => generate::run(cli, args),
    }
}

#[derive(clap::Args)]
struct Namespace {
    /// Use this namespace's rules instead of the project's
    #[arg(long, default_value = "", hide_default_value = true)]
    namespace: String,
}
