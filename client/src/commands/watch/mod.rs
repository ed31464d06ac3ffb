//! `tommy watch`: everything that is going on, on one screen.

mod overview;
mod screen;
mod view;

use std::process::ExitCode;

use overview::Overview;
use tommy_proto::Result;

use crate::{attach::terminal, cli::Cli};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch sessions, swarms and leases live, with whatever waits for you at the top
    #[command(after_help = "Examples:\n  tommy watch\n  tommy watch --once --json")]
    Watch {
        /// Print the present state and exit. --json, or having no terminal, does the same
        #[arg(long)]
        once: bool,
    },
}

pub fn run(cli: &Cli, Command::Watch { once }: Command) -> Result<ExitCode> {
    const WIDTH_WITHOUT_A_TERMINAL: usize = 120;
    let overview = Overview::read(cli.client.connect()?, &cli.client.caller)?;
    if !once && !cli.json && terminal::is_present() {
        return screen::run(cli, overview).map(|()| ExitCode::SUCCESS);
    }
    let width = terminal::size().map(|size| size.cols.into()).filter(|&cols| cols > 0);
    cli.print(&overview, |overview| {
        let lines = view::lines(overview, width.unwrap_or(WIDTH_WITHOUT_A_TERMINAL), usize::MAX, None);
        lines.iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
    })
}
