use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::workspace::{Clean, Leftover},
    text::one_line,
};

use crate::cli::{self, Cli};

/// Remove the worktrees and snapshots of this repository's sessions whose work has landed, and list the others
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy clean --dry-run\n  tommy clean 3fa1c2d9")]
pub(crate) struct Args {
    /// Remove this session's, even if its work has not landed
    id: Option<String>,
    /// Only list what would be removed
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let cleaned = cli.call(&Clean { id: args.id, dry_run: args.dry_run })?;
    let row = |verb: &str, leftover: &Leftover| {
        let what = if leftover.worktree.is_some() { "worktree" } else { "snapshots" };
        [verb.to_owned(), leftover.id.to_string(), what.to_owned(), one_line(&leftover.reason, 500)]
    };
    cli.print(&cleaned, |cleaned| {
        if cleaned.removed.is_empty() && cleaned.kept.is_empty() {
            return "There is nothing to clean.".to_owned();
        }
        let removed = cleaned.removed.iter().map(|it| row(if args.dry_run { "would remove" } else { "removed" }, it));
        let table = cli::table(removed.chain(cleaned.kept.iter().map(|leftover| row("kept", leftover))));
        let hint = if cleaned.kept.is_empty() { "" } else { "\n`tommy clean ID` removes one that was kept." };
        format!("{}{hint}", table.trim_end())
    })
}
