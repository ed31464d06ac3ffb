//! `tommy` with no command: an interactive session.

use std::{ffi::OsString, process::ExitCode};

use tommy_proto::{
    Result,
    ops::{
        daemon::Notice,
        routing::Tier,
        session::{ExtendedLaunch, Launch, Launched, Mode, Session, StartKeeper},
    },
};

use super::attach;
use crate::{attach::terminal, autostart, cli::Cli, commands::config, connection::Client, output};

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
    /// Work in a git worktree and on a branch of the session's own
    #[arg(long)]
    isolate: bool,
    /// Work in this checkout, whatever ISOLATE says
    #[arg(long, conflicts_with = "isolate")]
    no_isolate: bool,
    /// Start it in the background, and print its id
    #[arg(long)]
    pub detach: bool,
}

impl Choices {
    /// The harness that was named, unless it is to be told nothing.
    pub(super) fn harness_to_brief(&self) -> Option<String> {
        if self.no_memory { None } else { self.harness.clone() }
    }

    pub(super) fn into_extended_launch(self, mode: Mode) -> ExtendedLaunch {
        let mut launch = ExtendedLaunch::default();
        launch.added.no_memory = self.no_memory;
        if self.isolate || self.no_isolate {
            launch.added.isolate = Some(self.isolate);
        }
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
    if !launch.await_attach {
        return print_id(cli, launched);
    }
    let exit_code = attach::join(cli, &launched.session.id)?;
    mention_worktree(cli, &launched.session);
    Ok(exit_code)
}

/// The user would otherwise look for the work in their own checkout.
pub(super) fn mention_worktree(cli: &Cli, session: &Session) {
    let worktrees = cli.client.paths.worktrees().canonicalize();
    if session.parent.is_none() && worktrees.is_ok_and(|worktrees| session.workspace.starts_with(worktrees)) {
        let id = &session.id;
        output::remark(format!(
            "tommy: the work is in a worktree; `tommy diff {id}` shows it, and `tommy land {id}` lands it"
        ));
    }
}

pub(super) fn start(cli: &Cli, launch: &ExtendedLaunch) -> Result<Launched> {
    if !cli.json {
        config::offer_trust(cli)?;
    }
    call(cli, launch)
}

pub(super) fn call(cli: &Cli, launch: &ExtendedLaunch) -> Result<Launched> {
    let Client { paths, caller } = &cli.client;
    let mut launch = launch.clone();
    // A session's own calls may come from a sandbox, which a keeper must not inherit.
    launch.added.starts_keeper = autostart::starts_keepers(&caller.process.env) && caller.session().is_none();
    cli.call_with(&launch, |frame| {
        if let Ok(StartKeeper { start_keeper: id }) = frame.parse() {
            return autostart::start_keeper(paths, &caller.process.env, &id);
        }
        // Setting a worktree up may take minutes.
        if let Ok(Notice::Progress { message, .. }) = frame.parse()
            && terminal::is_present()
        {
            output::remark(format!("tommy: {message}"));
        }
        Ok(())
    })
}

pub(super) fn print_id(cli: &Cli, launched: &Launched) -> Result<ExitCode> {
    cli.print(&launched.session, |session| session.id.to_string())
}
