use std::process::ExitCode;

use tommy_proto::{
    Code, Result,
    ops::{
        board::{Adopt, ListUnmanaged, Row},
        session::{Get, Mode, Session},
    },
};

use super::{
    attach, launch, named_or_latest,
    run::{Limits, headless},
};
use crate::{
    attach::terminal,
    cli::{self, Cli},
    output,
};

/// Continue a finished session, even one that Tommy did not start, or with --harness hand it to another harness
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tommy resume\n  tommy resume \"now add tests\"\n  tommy resume 3fa1c2d9 --harness codex"
)]
pub struct Args {
    /// The session's id, or the start of its id or title. The default is this project's latest
    id: Option<String>,
    /// What to do next, or - to read it from standard input
    task: Option<String>,
    /// Take this project's latest session, so that even a single word is the task
    #[arg(long, conflicts_with = "task")]
    last: bool,
    #[command(flatten)]
    choices: launch::Choices,
    #[command(flatten)]
    limits: Limits,
}

pub(super) fn run(cli: &Cli, mut args: Args) -> Result<ExitCode> {
    // One word stays an id, so that a mistyped one does not become a paid prompt.
    if args.task.is_none() {
        let is_task = |first: &str| first == "-" || (first.contains(char::is_whitespace) && !is_title(cli, first));
        args.task = args.id.take_if(|first| args.last || is_task(first));
    }
    let is_named = args.id.is_some();
    let earlier = match (named_or_latest(cli, args.id.clone()), args.id) {
        (Err(error), Some(id)) if error.code == Code::NotFound => {
            cli.call(&Adopt { id, harness: args.choices.harness_to_brief() })?
        }
        (found, _) => found?,
    };
    if args.task.is_none() && !args.choices.detach && attach::offer(cli, &earlier)? {
        return attach::join(cli, &earlier.id);
    }
    if !is_named && earlier.state.is_final() {
        output::remark(format!("tommy: resuming session {} ({})", earlier.id, earlier.harness));
    }
    // An attached session would own stdout, which `--json` promises to one document.
    args.choices.detach |= cli.json && earlier.mode == Mode::Interactive;
    let task = args.task.map(cli::text_or_stdin).transpose()?;
    let detach = args.choices.detach;
    let mut launch = args.limits.apply(args.choices.into_extended_launch(earlier.mode));
    launch.task = task;
    launch.resume = Some(earlier.id);
    match earlier.mode {
        Mode::Interactive => launch::interactive(cli, &launch),
        Mode::Headless => headless(cli, &launch, detach),
    }
}

/// Whether several words by themselves name a session. They do so only for a person at a terminal, and only for an
/// interactive session, which waits for a prompt once it is resumed. To a script they are always the task.
fn is_title(cli: &Cli, words: &str) -> bool {
    if cli.json || !terminal::is_present() {
        return false;
    }
    let is_interactive = |session: &Session| session.mode == Mode::Interactive;
    if let Ok(session) = cli.call(&Get { id: words.to_owned() }) {
        return is_interactive(&session);
    }
    let has_title = |row: &Row| {
        row.details.title.as_ref().is_some_and(|title| title.to_lowercase().starts_with(&words.to_lowercase()))
    };
    let outside = cli.call(&ListUnmanaged { all: true }).unwrap_or_default();
    outside.iter().any(|row| is_interactive(&row.session) && has_title(row))
}
