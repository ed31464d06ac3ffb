//! `tommy` with no command: an interactive session.

use std::{ffi::OsString, process::ExitCode};

use tommy_proto::{
    Result,
    ops::{
        routing::Tier,
        session::{ExtendedLaunch, Launch, Launched, Mode},
    },
};

use super::attach;
use crate::{attach::terminal, cli::Cli, commands::config, output};

#[derive(clap::Args)]
#[group(id = "interactive")]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
    /// What the session is for, to guide its briefing and the choice of harness
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    about: Option<String>,
    /// Journal a one-shot call too, as in `tommy --record claude -p TASK`
    #[arg(long, conflicts_with = "no_memory")]
    pub(super) record: bool,
}

impl Args {
    pub(super) fn into_launch(self, forwarded: Vec<OsString>) -> ExtendedLaunch {
        let mut launch = self.choices.into_extended_launch(Mode::Interactive);
        launch.task = self.about;
        launch.args = forwarded.into_iter().map(Into::into).collect();
        launch
    }
}

/// What every way of starting a session lets the user choose.
#[derive(clap::Args)]
pub struct Choices {
    /// The harness to use, in place of HARNESS
    #[arg(long, value_name = "NAME")]
    harness: Option<String>,
    /// Hold this ticket's lease for as long as the session runs
    #[arg(long, value_name = "KEY")]
    ticket: Option<String>,
    /// Take the ticket on this machine alone if memnos is unreachable
    #[arg(long)]
    local_lease: bool,
    /// The model tier: low, medium or high
    #[arg(long)]
    tier: Option<Tier>,
    /// Use only a harness that you have declared local
    #[arg(long)]
    sensitive: bool,
    /// Keep the session off the record: no briefing, no journal and no notes
    #[arg(long)]
    no_memory: bool,
    /// Start it in the background, and print its id
    #[arg(long)]
    pub detach: bool,
}

impl Choices {
    pub(super) fn into_extended_launch(self, mode: Mode) -> ExtendedLaunch {
        let mut launch = ExtendedLaunch::default();
        launch.added.no_memory = self.no_memory;
        launch.released = self.into_launch(mode);
        launch
    }

    pub fn into_launch(self, mode: Mode) -> Launch {
        let Self { harness, ticket, local_lease, tier, sensitive, detach, .. } = self;
        let is_interactive = mode == Mode::Interactive;
        let terminal =
            if is_interactive && (detach || terminal::is_present()) { Some(terminal::describe()) } else { None };
        let await_attach = is_interactive && !detach;
        Launch { mode, harness, ticket, local_lease, tier, sensitive, terminal, await_attach, ..Launch::default() }
    }
}

pub fn run(cli: &Cli, args: Args, forwarded: Vec<OsString>) -> Result<ExitCode> {
    interactive(cli, &args.into_launch(forwarded))
}

pub(super) fn interactive(cli: &Cli, launch: &ExtendedLaunch) -> Result<ExitCode> {
    if let Some(id) = attach::instead_of(cli, launch)? {
        return attach::join(cli, &id);
    }
    join_or_print_id(cli, launch, &start(cli, launch)?)
}

/// Joins an interactive session that has just been launched, or prints its id.
pub(super) fn join_or_print_id(cli: &Cli, launch: &ExtendedLaunch, launched: &Launched) -> Result<ExitCode> {
    for id in &launched.detached {
        output::remark(format!(
            "tommy: session {id} is still running in this project; `tommy attach {id}` returns to it"
        ));
    }
    if launch.await_attach { attach::join(cli, &launched.session.id) } else { print_id(cli, launched) }
}

pub(super) fn start(cli: &Cli, launch: &ExtendedLaunch) -> Result<Launched> {
    if !cli.json {
        config::offer_trust(cli)?;
    }
    cli.call(launch)
}

pub(super) fn print_id(cli: &Cli, launched: &Launched) -> Result<ExitCode> {
    cli.print(&launched.session, |session| session.id.to_string())
}
