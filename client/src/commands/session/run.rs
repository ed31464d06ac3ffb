use std::{ffi::OsString, process::ExitCode};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};
use tommy_proto::{
    Result,
    ops::{
        routing::Tier,
        session::{ExtendedLaunch, Mode, State, Stop},
    },
};

use super::{exit_code, launch, logs, outcome, questions, summary, wait};
use crate::{
    cli::{self, Cli},
    output,
};

/// Run one task with nobody watching, and print its output
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy run \"fix the typo in README.md\"\n  \
                        tommy run \"make the login test pass\" --verify \"cargo test\" --timeout 900\n  \
                        tommy run \"update the lockfile\" --allow \"npm install *\" --model opus")]
pub struct Args {
    /// The task, or - to read it from standard input
    #[arg(allow_hyphen_values = true, value_parser = not_a_flag)]
    task: String,
    #[command(flatten)]
    choices: launch::Choices,
    #[command(flatten)]
    limits: Limits,
    /// More arguments for the harness
    #[arg(last = true)]
    harness_args: Vec<OsString>,
}

#[derive(clap::Args)]
pub(super) struct Limits {
    /// Wrap up and stop after this long, in place of RUN_TIMEOUT; 0 means never
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<u64>,
    /// Wrap up and stop after this long with no output, in place of RUN_IDLE; 0 means never
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    idle: Option<u64>,
    /// A command that checks the work, and that the agent may run too. If it fails, the run goes again on a higher tier
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// A command that the agent may run without asking. A last word of * stands for any arguments. Can be repeated
    #[arg(long, value_name = "CMD")]
    allow: Vec<String>,
    /// The harness's own name for a model, in place of the tier's. The run stays on it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Stop once this much is spent: within a turn on Claude Code, and otherwise between attempts
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// Start even if the harness is low on quota, and fail at a usage limit instead of waiting for its reset
    #[arg(long)]
    no_wait: bool,
    /// Have this tier read cheap work that passes the check, and go again on a higher tier if it objects
    #[arg(long, value_name = "TIER")]
    review: Option<Tier>,
}

impl Limits {
    pub(super) fn apply(self, mut launch: ExtendedLaunch) -> ExtendedLaunch {
        launch.timeout_seconds = self.timeout;
        launch.idle_seconds = self.idle;
        launch.verify = self.verify;
        launch.budget_usd = self.budget;
        launch.added.allow = self.allow;
        launch.added.model = self.model;
        launch.added.no_wait = self.no_wait;
        launch.added.review = self.review;
        launch
    }
}

fn seconds(time: &str) -> Result<u64, &'static str> {
    let with_unit = || u64::try_from(time.parse::<jiff::SignedDuration>().ok()?.as_secs()).ok().filter(|&it| it > 0);
    time.parse().ok().or_else(with_unit).ok_or("give a number of seconds, or a time such as 90s, 5m or 2h")
}

/// A task may start with a dash, as a list does, but a mistyped flag must not become a paid prompt.
fn not_a_flag(task: &str) -> Result<String, String> {
    match task.len() > 1 && task.starts_with('-') && !task.contains(char::is_whitespace) {
        true => Err("there is no such option; to use this as the task, pass it on standard input".into()),
        false => Ok(task.to_owned()),
    }
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let task = Some(cli::text_or_stdin(args.task)?);
    let detach = args.choices.detach;
    let mut launch = args.choices.into_extended_launch(Mode::Headless);
    launch.task = task;
    launch.args = args.harness_args.into_iter().map(Into::into).collect();
    headless(cli, &args.limits.apply(launch), detach)
}

pub(super) fn headless(cli: &Cli, launch: &ExtendedLaunch, detach: bool) -> Result<ExitCode> {
    let launched = launch::start(cli, launch)?;
    if detach {
        return launch::print_id(cli, &launched);
    }
    let id = launched.session.id;
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let stopper = cli.clone();
    let stop = Stop { id: id.to_string() };
    std::thread::spawn(move || signals.forever().for_each(|_| drop(stopper.call(&stop))));
    let session = questions::answering(cli, &id, || {
        if !cli.json {
            logs::follow(cli, &id)?;
        }
        wait::until_ended(cli, &id)
    })?;
    if session.state != State::Done {
        output::remark(format!("tommy: session {}", summary(&session)));
    }
    cli.print(&session, |_| String::new())?;
    outcome::print_notes(&session);
    launch::mention_worktree(cli, &session.released);
    output::remark(outcome::last_line(cli, &session));
    Ok(exit_code(&session))
}
