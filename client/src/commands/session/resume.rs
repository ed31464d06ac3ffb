use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::session::{Get, Launch, Mode},
};

use super::{
    launch,
    run::{Limits, headless},
};
use crate::cli::{self, Cli};

/// Continue a finished session, or with --harness hand it to another harness
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy resume 3fa1c2d9\n  tommy resume 3fa1c2d9 \"now add tests\" --harness codex")]
pub struct Args {
    /// The session's id, or its first four or more characters
    id: String,
    /// What to do next, or - to read it from standard input
    task: Option<String>,
    #[command(flatten)]
    choices: launch::Choices,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(cli: &Cli, mut args: Args) -> Result<ExitCode> {
    let earlier = cli.call(&Get { id: args.id })?;
    // An attached session would own stdout, which `--json` promises to one document.
    args.choices.detach |= cli.json && earlier.mode == Mode::Interactive;
    let (task, detach) = (args.task.map(cli::text_or_stdin).transpose()?, args.choices.detach);
    let launch = args.limits.apply(Launch { task, resume: Some(earlier.id), ..args.choices.into_launch(earlier.mode) });
    match earlier.mode {
        Mode::Interactive => launch::interactive(cli, &launch),
        Mode::Headless => headless(cli, &launch, detach),
    }
}
