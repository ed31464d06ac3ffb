use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::corpus::{List, RuleStore, Source},
};

use super::{Namespace, report};
use crate::{
    cli::{Cli, counted},
    output,
};

/// Show the rules, by source
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy corpus list")]
pub struct Args {
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let listed = cli.call(&List { namespace: args.namespace.namespace })?;
    if listed.sources.is_empty() {
        output::remark("There are no rules yet. `tommy corpus add FILE` takes them from a document.");
    }
    let describe = |source: &Source| match source.store {
        RuleStore::Local => report::source(&source.name, &source.rules),
        RuleStore::Memnos => {
            format!("{}: {}, on memnos\n", source.name, counted(source.constraint_count, "rule"))
        }
    };
    cli.print(&listed, |listed| listed.sources.iter().map(describe).collect::<Vec<_>>().join("\n"))
}
