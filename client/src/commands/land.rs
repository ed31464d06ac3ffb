use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{
        daemon::Notice,
        land::{Land, Landed},
    },
};

use crate::{
    cli::{Cli, counted, success_if},
    output,
};

/// Merge an isolated session's work with its base branch, check it, and commit it there. Exits 1 if refused
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy land 3fa1c2d9\n  tommy land 3fa1c2d9 --fix\n  tommy land 3fa1c2d9 --pr")]
pub(super) struct Args {
    /// The session's id, or the start of its id or title
    id: String,
    /// Push the work and open a pull request with gh, and leave the base branch alone
    #[arg(long)]
    pr: bool,
    /// Hand a conflict or a failed check to the session's agent. An ended session is resumed for that
    #[arg(long)]
    fix: bool,
    /// The commit's message, in place of the agent's own or the session's title
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_blank)]
    message: Option<String>,
    /// Confirm an ended session's ticket on this machine alone if memnos is unreachable
    #[arg(long)]
    local_lease: bool,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let Args { id, pr, fix, message, local_lease } = args;
    let landed = cli.call_with(&Land { id, pr, fix, message, local_lease }, |frame| {
        if let Ok(Notice::Progress { message, .. }) = frame.parse() {
            output::remark(format!("tommy: {message}"));
        }
        Ok(())
    })?;
    for note in landed.check.iter().flat_map(|check| &check.notes) {
        output::remark(format!("tommy: note: {note}"));
    }
    if let Some(reason) = &landed.reason {
        landed.evidence.iter().for_each(|evidence| output::remark(evidence.trim_end()));
        let next = landed.next.as_ref().map(|next| format!("\n  next: {next}")).unwrap_or_default();
        output::remark(format!("error: {reason}{next}"));
    }
    cli.print(&landed, describe).map(|_| success_if(landed.landed))
}

fn describe(landed: &Landed) -> String {
    let (Some(commit), Some(branch)) = (&landed.commit, &landed.branch) else { return String::new() };
    let files = counted(landed.files.len(), "file");
    let check = landed.check.as_ref().map_or("no check".into(), |check| format!("check {}", check.state.as_str()));
    match &landed.pull_request {
        Some(url) => format!("Pushed {commit:.12} for {branch}; {files}; {check}\n{url}"),
        None => format!("Landed on {branch} as {commit:.12}; {files}; {check}"),
    }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}
