use std::{fmt::Write, process::ExitCode};

use tommy_proto::{
    Result,
    ops::handoff::{GetHandoff, Handoff, ListHandoffs, MoveHandoff, NORMAL_PRIORITY, OfferHandoff},
    text::{age, one_line},
};

use crate::cli::{Cli, table, table_or, text_or_stdin};

/// Pass a piece of work to another agent or person, or take one over
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tommy handoff offer APP-142 codex \"The parser is done; the tests are not\"\n  \
    tommy handoff list\n  tommy handoff accept e9bb82715a7c")]
// The word `offer` may be left out, and so may everything else.
#[command(mut_args = |arg| arg.required(false))]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    offer: Option<Offer>,
    /// Where the records are kept [default: the project's, then DEFAULT_NS]
    #[arg(long, global = true)]
    namespace: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Offer work. Nothing is launched, and nobody is notified
    #[command(after_help = "Example:\n  \
        tommy handoff offer APP-142 codex \"The parser is done\" --expected-deliverable \"passing tests\"")]
    Offer(Offer),
    /// Take an offered handoff, and print what came with it. Of several who try, one succeeds
    #[command(after_help = "Example:\n  tommy handoff accept e9bb82715a7c")]
    Accept {
        /// Its id
        handoff_id: String,
        /// A remark for its history
        #[arg(long)]
        note: Option<String>,
    },
    /// Move a handoff to its next state
    #[command(after_help = "Example:\n  tommy handoff transition e9bb82715a7c completed --note \"merged\"")]
    Transition {
        /// Its id
        handoff_id: String,
        /// accepted, in_progress, completed or escalated
        new_state: String,
        /// A remark for its history
        #[arg(long)]
        note: Option<String>,
    },
    /// Show a handoff, with its context and history
    #[command(after_help = "Example:\n  tommy handoff status e9bb82715a7c")]
    Status {
        /// Its id
        handoff_id: String,
    },
    /// List open handoffs (the default)
    #[command(after_help = "Example:\n  tommy handoff list --all")]
    List {
        /// Include completed and escalated ones
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
struct Offer {
    /// Any name for the work, such as its ticket
    task_id: String,
    /// Who it is meant for
    to_harness: String,
    /// What is done, what is left, and what the receiver must know; - reads standard input
    context_summary: String,
    /// What the receiver should produce
    #[arg(long)]
    expected_deliverable: Option<String>,
    /// Free text
    #[arg(long, default_value = NORMAL_PRIORITY)]
    priority: String,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let namespace = args.namespace.unwrap_or_default();
    let transition = |handoff_id, new_state, note: Option<String>, namespace| {
        let done = cli.call(&MoveHandoff { handoff_id, new_state, note: note.unwrap_or_default(), namespace })?;
        let describe = if done.handoff.state == "accepted" { in_full } else { headline };
        cli.print(&done, |done| describe(&done.handoff))
    };
    match args.action.or(args.offer.map(Action::Offer)).unwrap_or(Action::List { all: false }) {
        Action::Offer(Offer { task_id, to_harness, context_summary, expected_deliverable, priority }) => {
            let context_summary = text_or_stdin(context_summary)?;
            let expected_deliverable = expected_deliverable.unwrap_or_default();
            let op = OfferHandoff { task_id, to_harness, context_summary, expected_deliverable, priority, namespace };
            cli.print(&cli.call(&op)?, |done| headline(&done.handoff))
        }
        Action::Status { handoff_id } => cli.print(&cli.call(&GetHandoff { handoff_id, namespace })?, in_full),
        Action::List { all } => cli.print(&cli.call(&ListHandoffs { all, namespace })?, |all| listing(all)),
        Action::Accept { handoff_id, note } => transition(handoff_id, "accepted".to_owned(), note, namespace),
        Action::Transition { handoff_id, new_state, note } => transition(handoff_id, new_state, note, namespace),
    }
}

fn headline(Handoff { handoff_id, task_id, to_harness, state, hop, namespace, .. }: &Handoff) -> String {
    one_line(&format!("{handoff_id} is {state}: {task_id} for {to_harness} (hop {hop}, in {namespace})"), 600)
}

fn in_full(handoff: &Handoff) -> String {
    let step = |step: &tommy_proto::ops::handoff::Step| {
        let when = step.at.map(|at| format!("{} ago", age(at))).unwrap_or_default();
        [step.hop.to_string(), step.state.clone(), step.by.clone().unwrap_or_default(), when, step.note.clone()]
    };
    let mut text = headline(handoff);
    let history = table(handoff.history.iter().map(step));
    let priority = if handoff.priority == NORMAL_PRIORITY { "" } else { &handoff.priority };
    for (heading, body) in [
        ("Priority", priority),
        ("Summary", &handoff.context_summary),
        ("Deliverable", &handoff.expected_deliverable),
        ("Context", &handoff.context_bundle),
        ("History", &history),
    ] {
        if !body.is_empty() {
            let _ = write!(text, "\n\n{heading}:\n  {}", body.trim_end().replace('\n', "\n  "));
        }
    }
    text
}

fn listing(handoffs: &[Handoff]) -> String {
    let row = |Handoff { handoff_id, task_id, to_harness, state, context_summary, history, .. }: &Handoff| {
        let changed = history.last().and_then(|step| step.at).map(age).unwrap_or_default();
        let summary = one_line(context_summary, 60);
        [handoff_id.clone(), state.clone(), changed, one_line(task_id, 30), one_line(to_harness, 20), summary]
    };
    table_or("No handoffs.", ["ID", "STATE", "FOR", "TASK", "TO", "SUMMARY"], handoffs.iter().map(row))
}
