use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::routing::{Tune, TuneShow},
};

use super::{learned_table, settings_table};
use crate::cli::Cli;

/// Show or change this project's limits, and what routing has learned in it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy tune\n  tommy tune set learning_enabled false")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the settings and the success rates (the default)
    #[command(after_help = "Example:\n  tommy tune show fanout_cap")]
    Show {
        /// Only this setting
        key: Option<String>,
    },
    /// Change one setting
    #[command(after_help = "Example:\n  tommy tune set concurrency_limit 2")]
    Set {
        /// As `tommy tune` lists it
        key: String,
        /// true or false, or a number; a limit of -1 is none
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// Confirm a change that widens what agents may do
        #[arg(long)]
        force: bool,
    },
    /// Put settings back to their defaults
    #[command(after_help = "Example:\n  tommy tune reset fanout_cap")]
    Reset {
        /// Only this setting
        key: Option<String>,
    },
    /// Make routing forget what it has learned, as after a change of models
    #[command(after_help = "Example:\n  tommy tune forget")]
    Forget,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let tuned = match args.action.unwrap_or(Action::Show { key: None }) {
        Action::Show { key } => cli.call(&TuneShow { project_id: String::new(), key })?,
        Action::Set { key, value, force } => cli.call(&Tune::Set { key, value, force })?,
        Action::Reset { key } => cli.call(&Tune::Reset { key })?,
        Action::Forget => cli.call(&Tune::Forget)?,
    };
    cli.print(&tuned, |tuned| format!("{}\n\n{}", settings_table(&tuned.settings), learned_table(&tuned.learned)))
}
