//! `tommy watch`: the board, from which every session can be seen, answered and steered.

mod actions;
mod board;
mod draw;
mod feeds;
mod keys;
pub(super) mod overview;
mod plain;
mod sections;
pub(super) mod wording;

use std::process::ExitCode;

use overview::Overview;
use tommy_proto::Result;

use crate::{attach::terminal, cli::Cli};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Open the board: see every session, and answer, message or attach to the one that needs you. `?` lists the keys
    #[command(after_help = "Examples:\n  tommy watch\n  tommy watch --once --json")]
    Watch {
        /// Print the present state and exit. --json, or having no terminal, does the same
        #[arg(long)]
        once: bool,
    },
}

pub fn run(cli: &Cli, Command::Watch { once }: Command) -> Result<ExitCode> {
    const WIDTH_WITHOUT_A_TERMINAL: usize = 120;
    if !once && !cli.json && terminal::is_present() {
        return board::run(&cli.client).map(|()| ExitCode::SUCCESS);
    }
    let overview = Overview::read(&mut cli.client.connect()?, &cli.client.caller)?;
    let width = terminal::size().map(|size| size.cols.into()).filter(|&cols| cols > 0);
    cli.print(&overview, |overview| plain::text(overview, width.unwrap_or(WIDTH_WITHOUT_A_TERMINAL)))
}
