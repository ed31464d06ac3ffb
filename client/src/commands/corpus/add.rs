use std::{ffi::OsString, path::Path, process::ExitCode};

use tommy_proto::{
    IoContext, Result,
    ops::corpus::{Add, Check},
};

use super::{Namespace, report};
use crate::cli::{Cli, text_or_stdin};

/// Add the rules of a document, or one rule. A name that is in use is replaced
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy corpus add docs/design.md\n  \
                        tommy corpus add \"Never call unwrap in handlers\" --forbid '\\.unwrap\\(\\)' --in 'src/api/*.rs'\n  \
                        tommy corpus add \"The code must pass the linter\" --run lint")]
pub struct Args {
    /// A document, a sentence, or - for standard input
    #[arg(value_name = "FILE|TEXT", required_unless_present = "text")]
    input: Option<OsString>,
    /// The rules as text, even if a file has that name
    #[arg(long, conflicts_with = "input")]
    text: Option<String>,
    /// What to call this source [default: the file's path, or one made from the text]
    #[arg(long)]
    name: Option<String>,
    /// No added line may match
    #[arg(long, value_name = "REGEX", group = "check", allow_hyphen_values = true)]
    forbid: Option<String>,
    /// Every changed file must have a line that matches
    #[arg(long, value_name = "REGEX", group = "check", allow_hyphen_values = true)]
    require: Option<String>,
    /// This check from tommy.verify must pass (`default`, if it is a single command)
    #[arg(long, value_name = "CHECK", group = "check")]
    run: Option<String>,
    /// Limit the check to these paths; may be repeated, and !GLOB excludes
    #[arg(long = "in", value_name = "GLOB", requires = "check")]
    paths: Vec<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let paths = args.paths;
    let check = match (args.forbid, args.require, args.run) {
        (Some(pattern), ..) => Some(Check::Forbid { pattern, paths }),
        (_, Some(pattern), _) => Some(Check::Require { pattern, paths }),
        (.., name) => name.map(|name| Check::Run { name, paths }),
    };
    let mut op =
        Add { name: args.name.unwrap_or_default(), namespace: args.namespace.namespace, check, ..Add::default() };
    match args.input {
        Some(input) if is_a_path(Path::new(&input)) => {
            op.file = Some(std::path::absolute(&input).doing("find", &input)?.into());
        }
        Some(input) => op.text = text_or_stdin(input.to_string_lossy().into_owned())?,
        None => op.text = args.text.unwrap_or_default(),
    }
    cli.print(&cli.call(&op)?, |added| report::source(&added.source, &added.rules))
}

/// A mistyped file name must give an error, and not become a rule.
fn is_a_path(input: &Path) -> bool {
    let text = input.to_string_lossy();
    let is_document =
        input.extension().is_some_and(|kind| ["md", "txt", "rst", "adoc"].iter().any(|known| kind == *known));
    let is_one_word = text.is_ascii() && !text.contains(char::is_whitespace);
    text != "-" && (input.exists() || is_one_word || is_document && text.split_whitespace().count() <= 3)
}
