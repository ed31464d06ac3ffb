use std::process::ExitCode;

use tommy_proto::{Result, ops::workspace::Undo, text::one_line};

use crate::cli::{Cli, counted};

/// Take back one turn of a session, and keep all later edits. A second undo takes back the first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy undo 3fa1c2d9\n  tommy undo 3fa1c2d9 --turn 2")]
pub(crate) struct Args {
    /// The session's id, or the start of its id or title
    id: String,
    /// The turn, counting from 1. The default is the last that changed files
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let undone = cli.call(&Undo { id: args.id.clone(), turn: args.turn })?;
    cli.print(&undone, |undone| {
        let files: String = undone.files.iter().map(|file| format!("  {}\n", one_line(file, 200))).collect();
        format!(
            "Undid turn {}, in {}:\n{files}`tommy undo {} --turn {}` brings it back.",
            undone.turn,
            counted(undone.files.len(), "file"),
            shlex::try_quote(&args.id).unwrap_or_default(),
            undone.undo_turn
        )
    })
}
