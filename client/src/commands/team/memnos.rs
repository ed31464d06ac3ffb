use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::memnos::{CheckMemnosExtended, DiscardParked, ExtendedHealth, ListParked, Outbox, ParkedWrite, RetryParked},
    text::{age, one_line},
};

use crate::cli::{Cli, success_if, table, table_or};

/// Check the team's memnos server, and the writes that have not reached it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy memnos status\n  tommy memnos parked\n  tommy memnos retry")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// The server, the namespaces and the outbox (the default). Exits 1 if something needs your attention
    #[command(after_help = "Example:\n  tommy memnos status")]
    Status,
    /// List the writes that memnos refused, oldest first
    #[command(after_help = "Example:\n  tommy memnos parked")]
    Parked {
        /// How many to show
        #[arg(long, default_value_t = 100)]
        limit: u32,
    },
    /// Send parked writes again, with your present token
    #[command(after_help = "Examples:\n  tommy memnos retry\n  tommy memnos retry 17 --namespace team:docs")]
    Retry {
        /// Which ones; all by default
        ids: Vec<i64>,
        /// Send them to this namespace instead
        #[arg(long)]
        namespace: Option<String>,
        /// memnos has moved: also send what was bound for any other address to the present one
        #[arg(long)]
        to_this_server: bool,
    },
    /// Give up on parked writes. Their copies on this machine stay
    #[command(after_help = "Examples:\n  tommy memnos discard 17\n  tommy memnos discard --all")]
    Discard {
        /// Which ones
        #[arg(required_unless_present = "all")]
        ids: Vec<i64>,
        /// Every parked write
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::Status) {
        Action::Status => {
            let health = cli.call(&CheckMemnosExtended {})?;
            cli.print(&health, status).map(|_| success_if(health.problem.is_none() && health.outbox.parked == 0))
        }
        Action::Parked { limit } => cli.print(&cli.call(&ListParked { limit })?, |writes| listing(writes)),
        Action::Retry { ids, namespace, to_this_server } => {
            let is_for_all = ids.is_empty();
            let done = cli.call(&RetryParked { ids, namespace, to_this_server })?;
            cli.print(&done, |done| format!("Retried {}. Outbox: {}", done.retried, outbox(&done.outbox)))?;
            Ok(success_if(done.outbox.parked == 0 || !is_for_all))
        }
        Action::Discard { ids, all: _ } => {
            cli.print(&cli.call(&DiscardParked { ids })?, |done| format!("Discarded {}.", done.discarded))
        }
    }
}

fn status(health: &ExtendedHealth) -> String {
    let mut rows =
        vec![["server", health.url.as_deref().unwrap_or("none: everything stays on this machine")].map(String::from)];
    if let Some(names) = &health.namespaces {
        let journal = names.journal.as_deref().unwrap_or("kept on this machine; set TOMMY_NS to send them");
        let searched = names.searched.join(", ");
        let named = [["notes", &names.notes], ["leases", &names.team], ["journals", journal], ["recall", &searched]];
        rows.extend(named.map(|row| row.map(String::from)));
    }
    rows.push(["outbox".into(), outbox(&health.outbox)]);
    let problem = health.problem.as_ref().map(|problem| format!("\nproblem: {problem}")).unwrap_or_default();
    format!("{}{problem}", table(rows))
}

fn outbox(outbox: &Outbox) -> String {
    let mut parts = Vec::new();
    if let Some(since) = outbox.waiting_since {
        let reason = outbox.stalled.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        parts.push(format!("{} waiting, the oldest for {}{reason}", outbox.waiting, age(since)));
    }
    if outbox.parked > 0 {
        parts.push(format!("{} parked (see `tommy memnos parked`)", outbox.parked));
    }
    if parts.is_empty() { "empty".into() } else { parts.join("; ") }
}

fn listing(writes: &[ParkedWrite]) -> String {
    let row = |ParkedWrite { id, namespace, kind, text, reason, created_at, .. }: &ParkedWrite| {
        [id.to_string(), age(*created_at), namespace.clone(), kind.clone(), one_line(text, 40), reason.clone()]
    };
    table_or("No write is parked.", ["ID", "AGE", "NAMESPACE", "KIND", "TEXT", "WHY"], writes.iter().map(row))
}
