use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::setup::{ExtendedSetup, Extent, FileAction, FileChange, HostReport, Setup, SetupAliases, SetupReport},
};

use crate::{
    cli::{Cli, success_if},
    output,
};

/// Make `claude` and the other harnesses start through Tommy, or give editors Tommy's tools
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tommy setup --alias\n  tommy setup --dry-run\n  tommy setup claude zed\n  tommy setup --remove"
)]
pub struct Args {
    /// claude, claude-desktop, codex, cursor, continue, zed, vscode, copilot, gemini, junie or opencode.
    /// The default is all that are found. With --alias, these are harnesses
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Add aliases such as claude='tommy claude' to bash, zsh and fish, and change nothing else
    #[arg(long, conflicts_with_all = ["force", "full", "lean"])]
    alias: bool,
    /// Also register the tools and skills for dispatch, rules, routing and swarms. They add to every request
    #[arg(long, conflicts_with_all = ["lean", "remove"])]
    full: bool,
    /// Go back to memory alone, which is the default for a new host
    #[arg(long, conflicts_with = "remove")]
    lean: bool,
    /// Show the changes without making them
    #[arg(long)]
    dry_run: bool,
    /// Take out what setup added
    #[arg(long)]
    remove: bool,
    /// Replace commands and skills that you have edited, keeping a copy of each
    #[arg(long, conflicts_with = "remove")]
    force: bool,
}

pub(super) fn run(cli: &Cli, Args { hosts, alias, full, lean, dry_run, remove, force }: Args) -> Result<ExitCode> {
    let extent = match (full, lean) {
        (true, _) => Some(Extent::Full),
        (_, true) => Some(Extent::Lean),
        _ => None,
    };
    let report = match alias {
        true => cli.call(&SetupAliases { harnesses: hosts, remove, dry_run })?,
        false => {
            let mut op = ExtendedSetup { released: Setup { hosts, remove, dry_run, force }, ..Default::default() };
            op.added.extent = extent;
            cli.call(&op)?
        }
    };
    let next = if alias {
        "This applies to terminals that you open from now on."
    } else {
        "Restart any of these that is running."
    };
    cli.print(&report, |report| describe(report, next))?;
    let errors: Vec<_> = report.hosts.iter().filter_map(|host| host.error.as_ref()).collect();
    errors.iter().for_each(|error| output::remark(format!("error: {error}")));
    Ok(success_if(errors.is_empty()))
}

fn describe(report: &SetupReport, next: &str) -> String {
    let mut parts: Vec<String> = report.hosts.iter().map(describe_host).collect();
    let mut files = report.hosts.iter().flat_map(|host| &host.files);
    let has_changes = files.any(|file| !matches!(file.action, FileAction::UpToDate | FileAction::Kept));
    parts.push(match (has_changes, report.dry_run) {
        (false, _) => "Nothing was changed.".into(),
        (true, true) => "Nothing was changed: this was a dry run.".into(),
        (true, false) => next.into(),
    });
    parts.join("\n")
}

pub(super) fn describe_host(host: &HostReport) -> String {
    let changes: String = host.files.iter().filter_map(describe_file).collect();
    let summary = match (&host.error, changes.is_empty(), host.files.is_empty()) {
        (Some(_), ..) => ": failed",
        (None, false, _) => "",
        (None, true, true) => ": nothing to remove",
        (None, true, false) => ": up to date",
    };
    format!("{}{summary}{changes}", host.host)
}

fn describe_file(file: &FileChange) -> Option<String> {
    let (verb, note) = match file.action {
        FileAction::UpToDate => return None,
        FileAction::Created => ("create", ""),
        FileAction::Updated => ("update", ""),
        FileAction::Removed => ("remove", ""),
        FileAction::Kept => ("keep  ", " (it is your own)"),
    };
    let diff: String = file.diff.iter().flat_map(|diff| diff.lines()).map(|line| format!("\n    {line}")).collect();
    Some(format!("\n  {verb} {}{note}{diff}", file.path.display()))
}
