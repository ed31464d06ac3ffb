use std::{fs, path::PathBuf, process::ExitCode};

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;
use tommy_proto::{IoContext, RELEASE, Result};

use crate::{cli::Cli, commands::definition, mcp};

/// Print a shell's completion script, or write the man pages
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy completions bash > ~/.local/share/bash-completion/completions/tommy\n  \
                        tommy completions --man ~/.local/share/man/man1")]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The shell to complete for
    shell: Option<Shell>,
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    if let Some(shell) = args.shell {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut definition(), "tommy", &mut script);
        let script = String::from_utf8(script)?;
        return cli.print(&json!({ "shell": shell.to_string(), "script": script }), |_| script.clone());
    }
    let dir = args.man.unwrap_or_default();
    fs::create_dir_all(&dir).doing("create", &dir)?;
    for program in [definition(), mcp::Arguments::command()] {
        let program = program.version(RELEASE).disable_version_flag(true);
        clap_mangen::generate_to(program, &dir).doing("write the man pages in", &dir)?;
    }
    cli.print(&json!({ "man": dir.to_string_lossy() }), |_| format!("The man pages are in {}", dir.display()))
}
