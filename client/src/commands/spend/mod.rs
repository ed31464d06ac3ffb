//! `tommy gain`, which is also `tommy inspect spend`.

pub(super) mod usage;

use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::spend::{InspectSpend, Receipt, Share, Spend, Totals},
    text,
};

use crate::cli::{Cli, counted, headed_table};

const HISTORY_LENGTH: usize = 200;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what runs cost, and what routing saved
    #[command(after_help = "Example:\n  tommy gain --since 30d --by ticket")]
    Gain(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 24h, 30d or all
    #[arg(long, value_name = "WINDOW", default_value = "7d")]
    since: String,
    /// What each row of the table is
    #[arg(long, default_value = "tier")]
    by: Grouping,
    /// List the latest attempts, one on each row
    #[arg(long)]
    history: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Grouping {
    Project,
    Ticket,
    Tier,
    #[value(alias = "provider")]
    Harness,
    Model,
}

pub fn run(cli: &Cli, Command::Gain(args): Command) -> Result<ExitCode> {
    report(cli, args)
}

pub fn report(cli: &Cli, args: Args) -> Result<ExitCode> {
    let op = InspectSpend { since: Some(args.since), receipts: args.history.then_some(HISTORY_LENGTH) };
    cli.print(&cli.call(&op)?, |spend| {
        if spend.totals.subtask_count == 0 {
            return format!("No runs in this window ({}).", spend.window);
        }
        let rows = if args.history { history(&spend.receipts) } else { breakdown(spend, args.by) };
        format!("{rows}\n\n{}", conclusions(spend).join("\n"))
    })
}

fn breakdown(spend: &Spend, by: Grouping) -> String {
    let (heading, shares) = match by {
        Grouping::Project => ("PROJECT", &spend.by_project),
        Grouping::Ticket => ("TICKET", &spend.by_ticket),
        Grouping::Tier => ("TIER", &spend.by_tier),
        Grouping::Harness => ("HARNESS", &spend.by_provider),
        Grouping::Model => ("MODEL", &spend.by_model),
    };
    let row = |name: &str, totals: &Totals| {
        let is_unmeasured = totals.est_cost_usd.is_none() && totals.input_tokens + totals.output_tokens == 0;
        let mark = if totals.tokens_estimated { "~" } else { "" };
        let count = |tokens: u64| if is_unmeasured { "-".into() } else { format!("{mark}{tokens}") };
        let cached = totals.cache_read_tokens + totals.cache_write_tokens;
        let saved = totals.savings_usd.map_or("-".into(), dollars);
        let tasks = totals.subtask_count.to_string();
        let [input, cached, output] = [totals.input_tokens, cached, totals.output_tokens].map(count);
        [name.into(), tasks, input, cached, output, cost(totals), saved]
    };
    let heading = [heading, "TASKS", "INPUT", "CACHED", "OUTPUT", "COST", "SAVED (EST.)"];
    let shares = shares.iter().map(|Share { name, totals }| row(name.as_deref().unwrap_or("(none)"), totals));
    headed_table(heading, shares.chain([row("total", &spend.totals)]))
}

fn history(receipts: &[Receipt]) -> String {
    let row = |receipt: &Receipt| {
        [
            receipt.id.clone(),
            format!("{}{}", receipt.attempt, if receipt.failed { " (failed)" } else { "" }),
            text::age(receipt.started_at),
            receipt.provider.clone(),
            receipt.tier.map_or("-".into(), |tier| tier.to_string()),
            receipt.model.clone().unwrap_or("-".into()),
            receipt.tokens.to_string(),
            receipt.cost_usd.map_or("unknown".into(), dollars),
        ]
    };
    headed_table(["ID", "ATTEMPT", "AGE", "HARNESS", "TIER", "MODEL", "TOKENS", "COST"], receipts.iter().map(row))
}

fn conclusions(spend: &Spend) -> Vec<String> {
    let Spend { totals, routing_telemetry: routing, .. } = spend;
    let mut lines = vec![format!("Spent ({}): {}.", spend.window, cost(totals))];
    if let (Some(always_high), Some(saved)) = (totals.counterfactual_cost_usd, totals.savings_usd) {
        lines.push(format!(
            "Estimate: the {} that can be compared cost {}, and about {} on the high tier alone.",
            counted(totals.compared_count as usize, "routed task"),
            dollars(always_high - saved),
            dollars(always_high),
        ));
    }
    if routing.failed_attempt_count > 0 {
        let wasted = routing.failed_attempt_cost_usd.map_or("unknown".into(), dollars);
        let attempts = counted(routing.failed_attempt_count as usize, "failed attempt");
        lines.push(format!("Included: {attempts}, cost {wasted}."));
    }
    if totals.unknown_cost_count > 0 {
        lines.push(format!("Unknown: the cost of {}.", counted(totals.unknown_cost_count as usize, "attempt")));
    }
    if !spend.unpriced_models.is_empty() {
        lines.push(format!("No price for {}: add one to prices.toml in TOMMY_HOME.", spend.unpriced_models.join(", ")));
    }
    if totals.tokens_estimated {
        lines.push("~ marks token counts that are partly estimated.".into());
    }
    lines.push(format!("Where a harness reports no cost, API list prices apply (as of {}).", spend.prices_as_of));
    lines
}

pub(super) fn cost(totals: &Totals) -> String {
    match totals.est_cost_usd {
        Some(known) if totals.unknown_cost_count == 0 => dollars(known),
        Some(known) => format!("{} + unknown", dollars(known)),
        None => "unknown".into(),
    }
}

/// With enough digits that a small cost does not read as free.
fn dollars(amount: f64) -> String {
    let digits = match amount.abs() {
        0.0 | 0.1.. => 2,
        0.0001.. => 4,
        _ => 6,
    };
    format!("{}${:.digits$}", if amount < 0.0 { "-" } else { "" }, amount.abs())
}
