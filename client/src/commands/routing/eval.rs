//! `tommy eval`: how often routing gives tasks the tier that they should have.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde::Serialize;
use serde_json::{Deserializer, Value};
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::routing::{EvaluateRouting, Evaluated, RoutingCase},
    text::{self, one_line},
};

use crate::cli::{Cli, headed_table, read_for_a_call, success_if};

/// These lie among Threnody's cases.
const NOT_CASES: [&str; 2] = ["schema.json", "baseline.json"];

/// Judge this project's routing on tasks whose right tier is known. No model is called
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy eval run\n  tommy eval run cases.jsonl --filter low --report markdown\n  \
                        tommy eval baseline > before.json")]
pub(crate) struct Args {
    action: Action,
    /// JSON files, or folders of them, with cases such as {"prompt": "...", "expected": {"tier": "low"}}.
    /// The default is the project's tasks that succeeded, each with the tier that did it
    #[arg(value_name = "CASES")]
    paths: Vec<PathBuf>,
    /// Only the categories that start with one of these
    #[arg(long, value_name = "CATEGORY", value_delimiter = ',')]
    filter: Vec<String>,
    /// Print the report in this format
    #[arg(long, value_name = "FORMAT", value_parser = ["markdown"])]
    report: Option<String>,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    /// Report each miss. Exits 1 if there is one among the given cases
    Run,
    /// Print the cases with the tiers that they get now, to run again after a change
    Baseline,
}

#[derive(Default, Serialize)]
struct Counts {
    total: usize,
    passed: usize,
    too_low: usize,
    too_high: usize,
}

#[derive(Default, Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    all: Counts,
    by_category: BTreeMap<&'a str, Counts>,
    misses: Vec<&'a Evaluated>,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let mut op = EvaluateRouting::default();
    for path in &args.paths {
        read_cases(path, op.cases.get_or_insert_default())?;
    }
    let mut results = cli.call(&op)?;
    results.retain(|it| args.filter.is_empty() || args.filter.iter().any(|start| it.case.category.starts_with(start)));
    if results.is_empty() {
        return Err(Error::new(Code::NotFound, "there is no case to route")
            .next("name a file of cases, or first judge some tasks with a check or `tommy outcome`"));
    }
    if let Action::Baseline = args.action {
        results.iter_mut().for_each(|result| result.case.expected.tier = result.tier);
        let cases: Vec<&RoutingCase> = results.iter().map(|result| &result.case).collect();
        let file = serde_json::to_string_pretty(&cases)?;
        return cli.print(&cases, |_| file);
    }
    let mut report = Report::default();
    for result in &results {
        report.all.add(result);
        report.by_category.entry(&result.case.category).or_default().add(result);
        report.misses.extend((result.tier != result.case.expected.tier).then_some(result));
    }
    cli.print(&report, |report| describe(report, args.report.is_some()))?;
    Ok(success_if(report.misses.is_empty() || args.paths.is_empty()))
}

impl Counts {
    fn add(&mut self, result: &Evaluated) {
        self.total += 1;
        self.passed += usize::from(result.tier == result.case.expected.tier);
        self.too_low += usize::from(result.tier < result.case.expected.tier);
        self.too_high += usize::from(result.tier > result.case.expected.tier);
    }
}

/// A file holds one case, a list of them, or one on each line.
fn read_cases(path: &Path, cases: &mut Vec<RoutingCase>) -> Result<()> {
    if path.is_dir() {
        let mut entries: Vec<_> = fs::read_dir(path).doing("read", path)?.flatten().collect();
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries.iter().filter(|entry| !NOT_CASES.iter().any(|name| entry.file_name() == *name)) {
            let is_json = entry.path().extension().is_some_and(|ending| ending == "json" || ending == "jsonl");
            if is_json || entry.file_type()?.is_dir() {
                read_cases(&entry.path(), cases)?;
            }
        }
        return Ok(());
    }
    let name = path.display().to_string();
    let bytes = read_for_a_call(fs::File::open(path).doing("read", path)?, &name)?;
    let mut values = Vec::new();
    for document in Deserializer::from_str(&text::decode(&bytes)).into_iter() {
        match document.map_err(|error| Error::new(Code::Usage, format!("{name} is not JSON: {error}")))? {
            Value::Array(list) => values.extend(list),
            one => values.push(one),
        }
    }
    for (number, value) in (1..).zip(values) {
        let case = serde_json::from_value(value);
        cases.push(case.map_err(|error| Error::new(Code::Usage, format!("{name}, case {number}: {error}")))?);
    }
    Ok(())
}

fn describe(report: &Report, as_markdown: bool) -> String {
    let Counts { total, passed, .. } = report.all;
    let counts = |(category, it): (&&str, &Counts)| {
        let [total, passed, low, high] = [it.total, it.passed, it.too_low, it.too_high].map(|count| count.to_string());
        [one_line(category, 40), total, passed, low, high]
    };
    let miss = |it: &&Evaluated| {
        [it.case.expected.tier.to_string(), it.tier.to_string(), one_line(&it.case.prompt, 70), it.reason.clone()]
    };
    let heading = ["CATEGORY", "CASES", "RIGHT", "TOO LOW", "TOO HIGH"];
    let mut parts = vec![
        format!("{passed} of {total} tasks get the expected tier ({:.0}%).", 100.0 * passed as f64 / total as f64),
        table(heading, report.by_category.iter().map(counts), as_markdown),
    ];
    if !report.misses.is_empty() {
        parts.push(table(["EXPECTED", "ROUTED", "TASK", "WHY"], report.misses.iter().map(miss), as_markdown));
    }
    parts.join("\n\n")
}

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>, as_markdown: bool) -> String {
    if !as_markdown {
        return headed_table(heading, rows);
    }
    let line = |cells: [String; N]| format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    format!("| {} |\n|{}{}", heading.join(" | "), "---|".repeat(N), rows.map(line).collect::<String>())
}
