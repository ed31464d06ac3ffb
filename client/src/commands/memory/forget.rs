use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::memory::{Forget, Forgotten},
};

use crate::cli::Cli;

/// Delete a memory for good
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy forget 01JFXW3Q8N5T2V7K9M4B6C0DRE")]
pub struct Args {
    /// As `tommy recall` shows it
    id: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    cli.print(&cli.call(&Forget { id: args.id })?, describe_forgotten)
}

pub fn describe_forgotten(forgotten: &Forgotten) -> String {
    let mut lines = vec![format!("Forgot {}", forgotten.id)];
    lines.extend(forgotten.note.clone());
    if !forgotten.quoted_by.is_empty() {
        lines.push(format!("These still hold some of its words: {}", forgotten.quoted_by.join(", ")));
    }
    lines.join("\n")
}
