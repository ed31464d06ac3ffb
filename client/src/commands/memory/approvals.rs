use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::learning::{Agent, Decide, Decision, ListQueue, Queue, ShowDraft, Status},
};

use crate::cli::{Cli, table_or, text_or_stdin};

/// List the agents that Tommy has drafted from repeated work, or decide one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy inspect approvals\n  tommy inspect approvals show 1\n  \
                        tommy inspect approvals approve 1")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Also list the drafts that have been decided
    #[arg(long)]
    all: bool,
    /// A name for the audit log, beside your user name
    #[arg(long, global = true, value_name = "NAME")]
    operator: Option<String>,
    /// Why, for the audit log
    #[arg(long, global = true, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a draft in full
    #[command(after_help = "Example:\n  tommy inspect approvals show 1")]
    Show { id: i64 },
    /// Add a draft's guidance to matching prompts, and write it into the project as a skill
    #[command(after_help = "Example:\n  tommy inspect approvals approve 1 --guidance - < my-version.md")]
    Approve {
        id: i64,
        /// Your own text instead of the drafted one, or - to read it from standard input
        #[arg(long, value_name = "TEXT")]
        guidance: Option<String>,
    },
    /// Turn a draft down. Its pattern is not drafted again
    #[command(after_help = "Example:\n  tommy inspect approvals reject 1 --reason \"too vague\"")]
    Reject { id: i64 },
    /// Let an approved agent serve a draft's tasks too
    #[command(after_help = "Example:\n  tommy inspect approvals merge 2 1")]
    Merge {
        id: i64,
        /// The approved agent's number, name or id
        agent: String,
    },
    /// Switch an approved agent off
    #[command(after_help = "Example:\n  tommy inspect approvals retire 1")]
    Retire { id: i64 },
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let project_id = String::new();
    let (queue_id, decision) = match args.action {
        None => return cli.print(&cli.call(&ListQueue { project_id, limit: Some(100), all: args.all })?, list),
        Some(Action::Show { id }) => return cli.print(&cli.call(&ShowDraft { project_id, queue_id: id })?, in_full),
        Some(Action::Approve { id, guidance }) => {
            (id, Decision::Approve { guidance: guidance.map(text_or_stdin).transpose()? })
        }
        Some(Action::Reject { id }) => (id, Decision::Reject),
        Some(Action::Merge { id, agent }) => (id, Decision::Merge { into: agent }),
        Some(Action::Retire { id }) => (id, Decision::Retire),
    };
    let op =
        Decide { project_id, queue_id, decision, operator_id: args.operator, reason: args.reason, confirmed: false };
    cli.print(&cli.call(&op)?, outcome)
}

fn list(queue: &Queue) -> String {
    let row = |agent: &Agent| {
        let pattern = tommy_proto::text::clip(&agent.pattern, 60);
        [agent.id.to_string(), agent.status.as_str().into(), agent.lane.as_str().into(), agent.name.clone(), pattern]
    };
    table_or("No drafts are waiting.", ["ID", "STATUS", "LANE", "NAME", "PATTERN"], queue.items.iter().map(row))
}

fn in_full(agent: &Agent) -> String {
    let guidance = agent.instructions.as_deref().unwrap_or_default();
    format!("{} ({}, {}, {})\n\n{guidance}", agent.name, agent.agent_id, agent.lane.as_str(), agent.status.as_str())
}

fn outcome(agent: &Agent) -> String {
    let outcome = format!("{} is {}", agent.name, agent.status.as_str());
    match &agent.skill_path {
        Some(path) if agent.status == Status::Approved => format!("{outcome}, and is a skill in {path}"),
        _ => outcome,
    }
}
