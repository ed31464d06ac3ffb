use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{
        check::WithCheck,
        session::{List, Session},
    },
    text,
};

use crate::cli::{Cli, table_or};

/// List the unfinished sessions of all projects
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy ps --all")]
pub struct Args {
    /// Include finished sessions
    #[arg(short, long)]
    all: bool,
    /// With --all, show only this many of the newest
    #[arg(long, value_name = "N", default_value_t = 2000)]
    limit: u32,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let sessions = cli.call(&WithCheck(List { all: args.all, limit: Some(args.limit) }))?;
    cli.print(&sessions, |sessions| {
        let heading = ["ID", "STATE", "HARNESS", "TIER", "TICKET", "AGE", "FOLDER", "ABOUT"];
        table_or("no sessions", heading, sessions.iter().map(|session| row(session)))
    })
}

fn row(session: &Session) -> [String; 8] {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let is_detached = session.can_attach() && !session.attached;
    let mut state = session.state.as_str().to_owned() + if is_detached { ", detached" } else { "" };
    if session.queued_messages > 0 {
        state += &format!(", {} queued", session.queued_messages);
    }
    [
        session.id.to_string(),
        state,
        session.harness.clone(),
        or_dash(session.tier.map(|tier| tier.to_string())),
        or_dash(session.ticket.clone()),
        text::age(session.created_at),
        or_dash(session.workspace.file_name().map(|name| name.to_string_lossy().into_owned())),
        text::one_line(session.reason.as_ref().or(session.task.as_ref()).map_or("", String::as_str), 80),
    ]
}
