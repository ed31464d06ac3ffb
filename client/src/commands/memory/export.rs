use std::{
    io::{BufWriter, Write, stdout},
    process::ExitCode,
};

use tommy_proto::{
    IoContext, Result,
    ops::{kv::ExportKeys, memory::Export},
};

use super::Namespace;
use crate::cli::Cli;

/// Print this project's memories as JSON Lines, oldest first. With --json, as one array
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy export > memories.jsonl")]
pub struct Args {
    #[command(flatten)]
    namespace: Namespace,
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let (mut out, mut is_first) = (BufWriter::new(stdout().lock()), true);
    let mut print = |json: String| {
        let opening = if std::mem::take(&mut is_first) { "[" } else { ",\n" };
        if cli.json { write!(out, "{opening}{json}") } else { writeln!(out, "{json}") }.doing("write", "the export")
    };
    let mut next = Some(0);
    while let Some(after) = next {
        let page = cli.call(&Export { namespace: args.namespace.name.clone(), after })?;
        page.records.iter().try_for_each(|record| print(serde_json::to_string(record)?))?;
        next = page.next;
    }
    let mut next = args.namespace.name.is_empty().then_some(0);
    while let Some(after) = next {
        let page = cli.call(&ExportKeys { after })?;
        page.records.iter().try_for_each(|record| print(serde_json::to_string(record)?))?;
        next = page.next;
    }
    if cli.json {
        writeln!(out, "{}", if is_first { "[]" } else { "]" }).doing("write", "the export")?;
    }
    out.flush().doing("write", "the export").map(|()| ExitCode::SUCCESS)
}
