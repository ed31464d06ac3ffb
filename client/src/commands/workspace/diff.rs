use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use tommy_proto::{
    IoContext, Result,
    ops::workspace::{ChangedFile, Changes, Diff},
    text::{one_line, printable},
};

use super::pager;
use crate::{
    cli::{self, Cli},
    output,
};

/// Show what a session changed, as a whole or in one turn
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy diff 3fa1c2d9\n  tommy diff 3fa1c2d9 --turn 2 --stat")]
pub(crate) struct Args {
    /// The session's id, or the start of its id or title
    id: String,
    /// Only this turn, counting from 1
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// List the files, without the patch
    #[arg(long)]
    stat: bool,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let changes = cli.call(&Diff { id: args.id, turn: args.turn })?;
    if !cli.json && changes.files.is_empty() {
        output::remark("tommy: no files changed");
    } else if cli.json || args.stat {
        return cli.print(&changes, summary);
    } else if io::stdout().is_terminal() {
        pager::show(&format!("{}\n\n{}", printable(&summary(&changes)), coloured(&changes.patch)))?;
    } else {
        // `git apply` needs every byte, carriage returns included.
        io::stdout().write_all(changes.patch.as_bytes()).doing("write to", "standard output")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn summary(changes: &Changes) -> String {
    let row = |file: &ChangedFile| {
        let name = file.old_path.iter().chain([&file.path]).map(|path| one_line(path, 200)).collect::<Vec<_>>();
        [format!("+{}", file.added), format!("-{}", file.removed), name.join(" -> ")]
    };
    let files = cli::table(changes.files.iter().map(row));
    let turns: Vec<String> = changes.turns.iter().map(u32::to_string).collect();
    match &turns[..] {
        [] => files,
        turns => format!("{}\nTurns that changed files: {}", files.trim_end(), turns.join(", ")),
    }
}

fn coloured(patch: &str) -> String {
    let patch = printable(patch);
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return patch;
    }
    let mut is_in_header = false;
    let colour = |line: &str| {
        is_in_header = line.starts_with("diff --git ") || is_in_header && !line.starts_with("@@");
        let code = match line.as_bytes().first() {
            _ if is_in_header => 1,
            Some(b'@') => 36,
            Some(b'+') => 32,
            Some(b'-') => 31,
            _ => return format!("{line}\n"),
        };
        format!("\x1b[{code}m{line}\x1b[m\n")
    };
    patch.lines().map(colour).collect()
}
