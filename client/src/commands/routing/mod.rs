//! Commands that route a task, judge its result, and show or tune what routing does.

pub(super) mod eval;
mod inspect;
mod outcome;
mod route;
mod tune;

use std::process::ExitCode;

use serde_json::Value;
use tommy_proto::{Result, ops::routing::Learned};

use crate::cli::{Cli, table, table_or};

#[derive(clap::Subcommand)]
pub enum Command {
    Route(route::Args),
    Outcome(outcome::Args),
    Tune(tune::Args),
    Inspect(inspect::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Route(args) => route::run(cli, args),
        Command::Outcome(args) => outcome::run(cli, args),
        Command::Tune(args) => tune::run(&in_project_folder(cli), args),
        Command::Inspect(args) => inspect::run(&in_project_folder(cli), args),
    }
}

/// For `tune` and `inspect`, Threnody's `--project` is a path. A key of `PROJECTS` never looks like one.
fn in_project_folder(cli: &Cli) -> Cli {
    let mut client = cli.client.clone();
    if let Some(path) = client.caller.project.take_if(|name| name.contains('/') || name.starts_with('.')) {
        client.caller.cwd = client.caller.cwd.as_path().join(path).into();
    }
    Cli { client, json: cli.json }
}

fn settings_table<'a>(settings: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    table(settings.into_iter().map(|(name, value)| [name.clone(), plain(value)]))
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Null | Value::Array(_) => "none".into(),
        other => other.to_string(),
    }
}

fn learned_table(learned: &[Learned]) -> String {
    let rows = learned.iter().map(|row| {
        let success =
            format!("{:.0}%{}", row.success_rate * 100.0, if row.counts { "" } else { " (too few to count)" });
        [row.kind.to_string(), row.guess.to_string(), row.tier.to_string(), row.samples.to_string(), success]
    });
    table_or("", ["KIND", "GUESS", "RAN AT", "OUTCOMES", "SUCCESS"], rows)
}
