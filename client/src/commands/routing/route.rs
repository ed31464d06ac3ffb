use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::routing::{RouteTask, Routed, Tier},
};

use crate::cli::{Cli, text_or_stdin};

/// Show the tier, harness and model that a task would get, and why. No model is called
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy route \"fix the deadlock in the job queue\"\n  \
                        tommy route --checked \"add a --quiet flag\"")]
pub struct Args {
    /// What is to be done; `-` reads standard input
    task: String,
    /// Use this harness
    #[arg(long)]
    harness: Option<String>,
    /// Use this tier: low, medium or high
    #[arg(long)]
    tier: Option<Tier>,
    /// Allow only a harness that you have declared local
    #[arg(long)]
    sensitive: bool,
    /// Route it as `tommy run --verify` would
    #[arg(long)]
    checked: bool,
}

pub(super) fn run(cli: &Cli, Args { task, harness, tier, sensitive, checked }: Args) -> Result<ExitCode> {
    let op = RouteTask { task: text_or_stdin(task)?, harness, tier, sensitive, checked, ..RouteTask::default() };
    cli.print(&cli.call(&op)?, |route| describe(route, checked))
}

fn describe(route: &Routed, is_checked: bool) -> String {
    let model = route.model.as_deref().unwrap_or("its default model");
    let mut lines = vec![format!("{} tier: {} with {model}", route.tier, route.harness)];
    lines.extend(route.reason.split("; ").map(|reason| format!("  - {reason}")));
    if is_checked && !route.ladder.is_empty() {
        let rungs: Vec<&str> = route.ladder.iter().map(|tier| tier.as_str()).collect();
        lines.push(format!("if the check fails: {}", rungs.join(", then ")));
    }
    lines.push(format!("task id: {}", route.task_id));
    lines.join("\n")
}
