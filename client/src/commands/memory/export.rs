use std::process::ExitCode;

use serde::Serialize;
use tommy_proto::{
    Result,
    ops::{kv::ExportKeys, memory::Export},
};

use super::Namespace;
use crate::{cli::Cli, output};

/// Print this project's memories as JSON Lines, oldest first. With --json, as one array
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy export > memories.jsonl")]
pub struct Args {
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let mut listing = Listing { is_array: cli.json, is_empty: true };
    let mut next = Some(0);
    while let Some(after) = next {
        let page = cli.call(&Export { namespace: args.namespace.name.clone(), after })?;
        listing.print(&page.records)?;
        next = page.next;
    }
    // Keys belong to the project, and to no namespace.
    let mut next = if args.namespace.name.is_empty() { Some(0) } else { None };
    while let Some(after) = next {
        let page = cli.call(&ExportKeys { after })?;
        listing.print(&page.records)?;
        next = page.next;
    }
    if listing.is_array {
        output::data(if listing.is_empty { "[]\n" } else { "]\n" })?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Listing {
    is_array: bool,
    is_empty: bool,
}

impl Listing {
    fn print(&mut self, records: &[impl Serialize]) -> Result<()> {
        let mut page = String::new();
        for record in records {
            let opening = if self.is_empty { "[" } else { ",\n" };
            let json = output::json(record)?;
            page.extend(if self.is_array { [opening, &json] } else { [&json, "\n"] });
            self.is_empty = false;
        }
        output::data(&page)
    }
}
