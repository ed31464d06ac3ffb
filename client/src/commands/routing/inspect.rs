use std::process::ExitCode;

use serde_json::json;
use tommy_proto::{
    Result,
    ops::learning::ListQueue,
    ops::routing::{Attempt, InspectStatus, InspectTask, Provider, Readiness, TaskRecord},
    text,
};

use super::{learned_table, plain, settings_table};
use crate::{
    cli::{Cli, headed_table, table},
    commands::{
        delegate::{write_audit, writes},
        memory::approvals,
        spend,
    },
    threnody::ThrenodyFields,
};

/// Look at readiness, a task, spend, drafted agents or delegated writes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy inspect status --details\n  tommy inspect task 3fa1c2d9")]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Show this project's routing features and limits
    #[command(after_help = "Example:\n  tommy inspect status --details")]
    Status {
        /// Add the harnesses' health and models, and what routing has learned
        #[arg(long)]
        details: bool,
    },
    /// Show how one task was routed, and what came of each attempt
    #[command(after_help = "Example:\n  tommy inspect task 3fa1c2d9")]
    Task {
        /// A session's id, or the task id of a route
        id: String,
    },
    /// Show what runs cost, as `tommy gain` does
    #[command(after_help = "Example:\n  tommy inspect spend --since 24h")]
    Spend(spend::Args),
    Approvals(approvals::Args),
    Writes(writes::Args),
    WriteAudit(write_audit::Args),
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    match args.subject {
        Subject::Status { details } => {
            let pending_approvals = cli.call(&ListQueue::default())?.count;
            let status = Readiness { pending_approvals, ..cli.call(&InspectStatus::default())? };
            cli.print(&status.with_threnody_fields()?, |_| describe_status(&status, details))
        }
        Subject::Task { id } => {
            let task = cli.call(&InspectTask { task_id: id })?;
            cli.print(&task.with_threnody_fields()?, |_| describe_task(&task))
        }
        Subject::Approvals(args) => approvals::run(cli, args),
        Subject::Writes(args) => writes::run(cli, args),
        Subject::WriteAudit(args) => write_audit::run(cli, args),
        Subject::Spend(args) => spend::report(cli, args),
    }
}

fn describe_status(status: &Readiness, with_details: bool) -> String {
    let verdict = if status.ready { "is ready" } else { "is not ready: no harness is installed" };
    let mut parts = vec![
        format!("{} {verdict}", status.project_id.display()),
        settings_table(status.features.iter().chain(&status.limits)),
    ];
    if let count @ 1.. = status.pending_approvals {
        parts.push(format!("drafted agents waiting for you: {count} (see `tommy inspect approvals`)"));
    }
    if with_details {
        let rows = status.providers.iter().map(provider_row);
        parts.push(headed_table(["PROVIDER", "HEALTH", "BILLING", "MODELS"], rows));
        parts.push(learned_table(&status.learned));
    }
    parts.join("\n\n")
}

fn provider_row(provider: &Provider) -> [String; 4] {
    let until = provider.resting_until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
    let models: Vec<_> =
        provider.models_summary.iter().map(|(tier, model)| format!("{tier} {}", plain(model))).collect();
    [provider.name.clone(), format!("{}{until}", provider.health), provider.billing.clone(), models.join(", ")]
}

fn describe_task(task: &TaskRecord) -> String {
    let mut facts = vec![
        ["task".to_owned(), task.task.clone()],
        ["id".into(), task.task_id.clone()],
        ["routed".into(), format!("{} ago, as \"{}\"", text::age(task.created_at), task.kind)],
    ];
    if let Some(session) = &task.session {
        facts.push(["session".into(), format!("{} ({})", session.id, session.state.as_str())]);
        facts.push(["cost".into(), task.cost_usd.map_or("unknown".into(), |usd| format!("${usd:.4}"))]);
    }
    let attempts: Vec<String> = (1..).zip(&task.attempts).map(describe_attempt).collect();
    format!("{}\n\n{}", table(facts), attempts.join("\n"))
}

fn describe_attempt((number, attempt): (u32, &Attempt)) -> String {
    let check = attempt.check_passed.map(|passed| if passed { "check passed" } else { "check failed" });
    let facts =
        [json!(attempt.tier), json!(attempt.harness), json!(attempt.model), json!(check), json!(attempt.outcome)];
    let facts: Vec<String> = facts.iter().filter(|fact| !fact.is_null()).map(plain).collect();
    let note = attempt.note.as_ref().map(|note| format!("\n   note: {note}")).unwrap_or_default();
    format!("{number}. {}\n   {}{note}", facts.join(", "), attempt.reason)
}
