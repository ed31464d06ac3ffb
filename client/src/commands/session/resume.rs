use std::process::ExitCode;

use tommy_proto::{Result, ops::session::Mode};

use super::{
    attach, launch, named_or_latest,
    run::{Limits, headless},
};
use crate::{
    cli::{self, Cli},
    output,
};

/// Continue a finished session, or with --harness hand it to another harness
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tommy resume\n  tommy resume \"now add tests\"\n  tommy resume 3fa1c2d9 --harness codex"
)]
pub struct Args {
    /// The session's id, or its first four or more characters. The default is this project's latest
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
        args.task = args.id.take_if(|first| args.last || first == "-" || first.contains(char::is_whitespace));
    }
    let is_named = args.id.is_some();
    let earlier = named_or_latest(cli, args.id)?;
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
