use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::corpus::{CheckTree, Match, Matched},
};

use super::{Namespace, report};
use crate::{
    cli::{Cli, success_if, text_or_stdin},
    output,
};

/// Check your uncommitted changes, or find the rules that bear on a text
///
/// It exits 1 if a machine check fails or something could not be checked. A match of words never fails it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy corpus check\n  tommy corpus check --base origin/main\n  \
                        tommy corpus check \"store the session token in a cookie\"")]
pub struct Args {
    /// Show the rules that share words with this; - reads standard input
    #[arg(conflicts_with_all = ["base", "all", "name"])]
    snippet: Option<String>,
    /// Check all that has changed since this branch left REV
    #[arg(long, value_name = "REV", conflicts_with = "all")]
    base: Option<String>,
    /// Check every file, changed or not
    #[arg(long)]
    all: bool,
    /// Use only this source's rules
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let namespace = args.namespace.namespace;
    if let Some(snippet) = args.snippet {
        let matched = cli.call(&Match { snippet: text_or_stdin(snippet)?, namespace })?;
        if let Some(error) = &matched.error {
            output::remark(format!("error: the rules on memnos were not searched: {error}"));
        }
        return cli.print(&matched, describe).map(|_| success_if(matched.ok));
    }
    let verdict =
        cli.call(&CheckTree { base: args.base, all: args.all, namespace, name: args.name.unwrap_or_default() })?;
    cli.print(&verdict, report::verdict)?;
    Ok(success_if(verdict.ok && !verdict.violated.iter().any(|entry| entry.checked)))
}

fn describe(matched: &Matched) -> String {
    if matched.constraints.is_empty() {
        return "No rule shares words with that.".into();
    }
    matched.constraints.iter().map(|rule| format!("{}\n", report::rule(rule))).collect()
}
