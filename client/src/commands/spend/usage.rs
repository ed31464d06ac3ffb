//! `tommy spend`.

use std::{ffi::OsString, process::ExitCode};

use clap::{ValueEnum, builder::PossibleValue};
use tommy_proto::{
    Result,
    ops::{
        quota::{ListQuota, RefreshQuota},
        spend::{Grouping, ImportPrices, ReportUsage, UsageReport, UsageRow, Used},
    },
};

use super::dollars;
use crate::cli::{Cli, counted, headed_table};

/// Limit (spend): Rows that `tommy spend` shows. The rest are added up in one, and `--json` has them all.
const MOST_ROWS: usize = 31;
const BAR_WIDTH: f64 = 16.0;

/// Show what every agent session on this machine used, and how much quota is left
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy spend\n  tommy spend --by project --since 2026-12-01\n  \
                        tommy spend --prices model_prices_and_context_window.json")]
pub(crate) struct Args {
    /// What each row of the table is
    #[arg(long, default_value = "day")]
    by: By,
    /// The first day to count, or a length of time such as 7d
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Import this price list, as LiteLLM's JSON or in the form of prices.toml
    #[arg(long, value_name = "FILE", conflicts_with_all = ["by", "since"])]
    prices: Option<OsString>,
}

#[derive(Clone)]
struct By(Grouping, &'static str);

impl ValueEnum for By {
    fn value_variants<'a>() -> &'a [Self] {
        use Grouping::*;
        &[
            Self(Day, "day"),
            Self(Week, "week"),
            Self(Project, "project"),
            Self(Model, "model"),
            Self(Ticket, "ticket"),
            Self(Session, "session"),
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.1))
    }
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    if let Some(path) = args.prices {
        let imported = cli.call(&ImportPrices { path: path.into() })?;
        return cli
            .print(&imported, |imported| format!("Imported the prices of {}.", counted(imported.models, "model")));
    }
    let By(by, heading) = args.by;
    // Two threads would each start a daemon.
    cli.client.connect()?;
    // A harness takes about as long to give its quota as the transcripts take to be read for the first time.
    let asker = cli.clone();
    let asking = std::thread::spawn(move || asker.call(&RefreshQuota {}));
    let mut report = cli.call(&ReportUsage { by, since: args.since })?;
    if let Ok(refreshed) = asking.join() {
        refreshed?;
        report.quota = cli.call(&ListQuota {})?;
    }
    cli.print(&report, |report| {
        let usage = if report.rows.is_empty() { "No usage was found.".to_owned() } else { table(report, heading) };
        [usage, notes(report).join("\n"), quota(report)]
            .map(|part| if part.is_empty() { part } else { part + "\n\n" })
            .concat()
    })
}

fn table(report: &UsageReport, heading: &str) -> String {
    let by_time = matches!(report.by, Grouping::Day | Grouping::Week);
    let hidden = report.rows.len().saturating_sub(MOST_ROWS);
    let (shown, rest) = match by_time {
        true => (&report.rows[hidden..], &report.rows[..hidden]),
        false => report.rows.split_at(report.rows.len() - hidden),
    };
    // The bars show cost, unless no cost is known.
    let size =
        |used: &Used| if report.total.cost_usd.is_some() { used.cost_usd.unwrap_or(0.0) } else { used.tokens() as f64 };
    let largest = shown.iter().map(|row| size(&row.used)).fold(0.0, f64::max);
    let mut lines: Vec<_> =
        shown.iter().map(|row| line(name(row), &row.used, bar(size(&row.used) / largest))).collect();
    if hidden > 0 {
        let mut others = Used::default();
        rest.iter().for_each(|row| others.add(&row.used));
        let (place, word) = if by_time { (0, "earlier") } else { (lines.len(), "more") };
        lines.insert(place, line(format!("({hidden} {word})"), &others, String::new()));
    }
    lines.push(line("total".into(), &report.total, String::new()));
    headed_table([&heading.to_uppercase(), "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST", ""], lines)
}

fn name(row: &UsageRow) -> String {
    let name = row.name.as_deref().unwrap_or("(none)");
    let Some(harness) = &row.harness else { return name.to_owned() };
    let project = row.project.as_deref().and_then(|path| path.rsplit('/').next());
    format!("{name} {harness} {}", project.unwrap_or_default())
}

fn line(name: String, used: &Used, bar: String) -> [String; 7] {
    let cost = match used.cost_usd {
        Some(known) if used.unpriced_tokens == 0 => dollars(known),
        Some(known) => format!("{} + unknown", dollars(known)),
        None => "unknown".into(),
    };
    let [input, output, read, written] =
        [used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens].map(short);
    [name, input, output, read, written, cost, bar]
}

fn short(tokens: u64) -> String {
    match tokens as f64 {
        ..1e4 => tokens.to_string(),
        many @ ..999_950.0 => format!("{:.1}k", many / 1e3),
        many @ ..999_950_000.0 => format!("{:.1}M", many / 1e6),
        many => format!("{:.1}B", many / 1e9),
    }
}

/// In eighths of a character.
fn bar(share: f64) -> String {
    let eighths = (share * BAR_WIDTH * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn notes(report: &UsageReport) -> Vec<String> {
    let mut notes = Vec::new();
    if !report.unpriced_models.is_empty() {
        let models = tommy_proto::text::one_line(&report.unpriced_models.join(", "), 400);
        notes.push(format!("No price for {models}: import a list with --prices, or add to prices.toml in TOMMY_HOME."));
    }
    if !report.rows.is_empty() {
        notes.push(format!(
            "Costs are at API list prices (as of {}), which a subscription does not pay.",
            report.prices_as_of
        ));
    }
    notes
}

fn quota(report: &UsageReport) -> String {
    if report.quota.is_empty() {
        return "Quota: no harness has reported a subscription's windows.".into();
    }
    report.quota.iter().fold("Quota".to_owned(), |lines, window| format!("{lines}\n  {window}"))
}
