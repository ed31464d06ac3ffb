use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::memory::{Remember, Remembered, kind},
};

use super::Namespace;
use crate::cli::{Cli, text_or_stdin};

/// Save a note for later sessions in this project
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tommy remember --kind decision \"The queue lives in SQLite, to need no server\"\n  \
                        tommy remember --kind constraint --subject node \"Use Node 22\""
)]
pub struct Args {
    /// The note, or - to read it from standard input
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
    /// fact, decision, learning, or constraint (pinned in every briefing)
    #[arg(long, default_value = kind::FACT)]
    kind: String,
    /// A short topic. The note supersedes any other with the same one
    #[arg(long)]
    subject: Option<String>,
    /// A note that this one supersedes
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, Args { words, kind, subject, replaces, namespace }: Args) -> Result<ExitCode> {
    let content = text_or_stdin(words.join(" "))?;
    cli.print(&cli.call(&Remember { content, namespace: namespace.name, kind, subject, replaces })?, describe)
}

fn describe(saved: &Remembered) -> String {
    let verb = if saved.already_known { "Already remembered as" } else { "Remembered as" };
    match &saved.replaced[..] {
        [] => format!("{verb} {}", saved.id),
        replaced => format!("{verb} {}, which supersedes {}", saved.id, replaced.join(", ")),
    }
}
