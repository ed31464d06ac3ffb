use std::process::ExitCode;

use jiff::Timestamp;
use tommy_proto::{
    Result, SessionId,
    ops::lease::{AcquireLease, Lease, ListLeases, ReleaseLease, Released},
    text::{age, span},
};

use crate::cli::{Cli, table_or};

/// See who holds which ticket, or take and release one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy lease list\n  tommy lease acquire APP-142")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Your own leases, and your team's in this project's namespace (the default)
    #[command(after_help = "Example:\n  tommy lease list")]
    List,
    /// Hold a ticket until this session ends, or outside a session for one LEASE_TTL. Exits 75 if it is taken
    #[command(after_help = "Example:\n  tommy lease acquire APP-142")]
    Acquire {
        /// The ticket
        key: String,
        /// Take it on this machine alone if memnos is unreachable
        #[arg(long)]
        local_lease: bool,
    },
    /// Give back a ticket that `acquire` took, or let a session go on without one that it has lost
    #[command(after_help = "Example:\n  tommy lease release APP-142")]
    Release {
        /// The ticket
        key: String,
    },
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::List) {
        Action::List => cli.print(&cli.call(&ListLeases { team: true })?, |leases| listing(leases)),
        Action::Acquire { key, local_lease } => {
            cli.print(&cli.call(&AcquireLease { key, local: local_lease })?, acquired)
        }
        Action::Release { key } => cli.print(&cli.call(&ReleaseLease { key })?, released),
    }
}

fn listing(leases: &[Lease]) -> String {
    let row = |lease: &Lease| {
        let holder = format!("{}{}", lease.holder, if lease.is_ours { " (you)" } else { "" });
        let reason = lease.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let held_for = lease.acquired_at.map(age).unwrap_or_default();
        let state = format!("{}{reason}", lease.state.as_str());
        [lease.ticket.clone(), holder, names(&lease.sessions), held_for, lease.namespace.clone(), state]
    };
    table_or("No ticket is held.", ["TICKET", "HOLDER", "SESSION", "FOR", "NAMESPACE", "STATE"], leases.iter().map(row))
}

fn acquired(lease: &Lease) -> String {
    let left = |at: Timestamp| span((at.as_millisecond() - Timestamp::now().as_millisecond() + 999) / 1000);
    match lease.expires_at {
        Some(at) if lease.sessions.is_empty() => format!("You hold {} for {}.", lease.ticket, left(at)),
        _ => format!("This session holds {} until it ends.", lease.ticket),
    }
}

fn released(Released { ticket, released, kept_by }: &Released) -> String {
    match (released, &kept_by[..]) {
        (false, _) => format!("Nobody holds {ticket}."),
        (true, []) => format!("Released {ticket}."),
        (true, others) => format!("Released {ticket}, which stays with {}.", names(others)),
    }
}

fn names(sessions: &[SessionId]) -> String {
    match sessions {
        [] => "-".into(),
        [only] => only.to_string(),
        [first, others @ ..] => format!("{first} +{}", others.len()),
    }
}
