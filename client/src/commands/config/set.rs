use std::process::ExitCode;

use tommy_proto::{Code, Error, Result, ops::config::Set};

use super::plain;
use crate::cli::{Cli, text_or_stdin};

/// Change one setting in tommy.conf, and keep the rest of the file
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy config set HARNESS codex\n  tommy config set RUN_TIMEOUT=20m\n  \
                        pass show memnos | tommy config set MEMNOS_TOKEN -")]
pub(crate) struct Args {
    /// A key that `tommy config show` lists, or KEY=VALUE
    key: String,
    /// The value, or - to read it from standard input
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let (key, value) = match (args.key.split_once('='), args.value) {
        (None, Some(value)) => (args.key.as_str(), value),
        (Some((key, value)), None) => (key, value.to_owned()),
        _ => return Err(Error::new(Code::Usage, "give one key and one value").next("`tommy config set KEY VALUE`")),
    };
    let saved = cli.call(&Set { key: key.to_owned(), value: text_or_stdin(value)? })?;
    cli.print(&saved, |saved| format!("{} is {} in {}", saved.key, plain(&saved.value), saved.path.display()))
}
