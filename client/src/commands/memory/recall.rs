use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::memory::{Hit, Recall},
    text,
};

use super::Namespace;
use crate::{
    cli::{Cli, text_or_stdin},
    output,
};

/// Limit (command line): Bytes of a hit that `tommy recall` prints. `--json` has all of it.
const SHOWN_BYTES: usize = 2000;

/// Search this project's notes and past sessions, best first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy recall why is the queue in SQLite\n  \
                        tommy recall --limit 3 \"connection refused (os error 111)\"")]
pub struct Args {
    /// Any text, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[arg(hide = true)]
    more_words: Vec<String>,
    /// The most hits to show
    #[arg(long, default_value_t = 10, value_name = "N")]
    limit: i64,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let query = text_or_stdin([vec![args.query], args.more_words].concat().join(" "))?;
    let hits = cli.call(&Recall { query, namespace: args.namespace.name, limit: args.limit })?.hits;
    if hits.is_empty() && !cli.json {
        output::remark("Nothing relevant is remembered.");
    }
    cli.print(&hits, |hits| hits.iter().map(describe).collect::<Vec<_>>().join("\n"))
}

fn describe(hit: &Hit) -> String {
    let mut about = vec![hit.id.clone(), hit.speaker.clone().unwrap_or_else(|| hit.kind.clone())];
    about.extend(hit.created_at.map(|time| time.strftime("%F").to_string()));
    about.push(format!("from {}", hit.source));
    about.extend(hit.session.as_ref().map(|session| format!("session {session}")));
    let mut lines = vec![about.iter().map(|part| text::one_line(part, 200)).collect::<Vec<_>>().join("  ")];
    lines.extend(text::clip(&hit.text, SHOWN_BYTES).lines().map(|line| format!("  {line}")));
    if hit.stale {
        lines.push(format!("  (stale: {} no longer there)", hit.missing_files.join(", ")));
    }
    for sequel in &hit.followed_by {
        let speaker = sequel.speaker.as_ref().map(|speaker| format!(" {speaker}")).unwrap_or_default();
        lines.push(format!("    then{speaker}: {}", text::one_line(&sequel.text, SHOWN_BYTES)));
    }
    lines.join("\n") + "\n"
}
