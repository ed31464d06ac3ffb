use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::harness::{Harness, ListHarnesses},
};

use crate::cli::{Cli, table};

pub(super) fn run(cli: &Cli, models: bool) -> Result<ExitCode> {
    cli.print(&cli.call(&ListHarnesses { models })?, |listed| {
        let reported = listed.harnesses.iter().filter_map(|harness| {
            harness.models.as_ref().map(|models| format!("\n\n{} reports:\n  {}", harness.name, models.join("\n  ")))
        });
        table(listed.harnesses.iter().map(row)) + reported.collect::<String>().as_str()
    })
}

fn row(harness: &Harness) -> [String; 4] {
    let mark = if harness.available { "found" } else { "missing" };
    let notes = [(harness.active, "active"), (harness.local, "local"), (harness.detect_only, "detected only")];
    let notes: Vec<&str> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
    [mark.into(), harness.name.clone(), harness.description.clone(), notes.join(", ")]
}
