//! `tommyd`: the daemon, and the keeper that it starts for each session.
//!
//! The folders are layers, and each uses only those before it: `base`, `state`, `team`, `knowledge`, `harness`,
//! `decide`, `run`, `setup`, `server`. An item is `pub` only if a release exported it.

mod base;
mod decide;
pub mod harness;
mod in_memory;
#[cfg(any(test, feature = "fuzzing"))]
pub mod invariants;
mod knowledge;
mod released;
mod run;
pub mod server;
pub mod setup;
mod state;
mod team;

use std::{
    io::{ErrorKind, Write, stdout},
    process::ExitCode,
};

pub use released::*;
use tommy_proto::{Code, Error, RELEASE};

const USAGE: &str = "\
Tommy's per-user daemon. Any `tommy` command starts it when needed.

Usage: tommyd [--detach | --service]

Options:
      --detach   Go to the background, and print one line of JSON when ready
      --service  Run for a service manager, in place of any daemon that is running
  -V, --version  Print the version
  -h, --help     Print this help

Example:
  tommyd         run in the foreground
";

pub fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => server::run_in_foreground(),
        ["--service"] => server::run_as_service(),
        ["--detach"] => server::run_detached(),
        ["keep", id] => run::keeper::run(id),
        ["-V" | "--version"] => show(&format!("tommyd, version {RELEASE}\n")),
        ["-h" | "--help"] => show(USAGE),
        _ => Err(Error::new(Code::Usage, format!("unexpected arguments: {}", args.join(" "))).next("tommyd --help")),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::from(error.exit_code())
        },
        |()| ExitCode::SUCCESS,
    )
}

/// A reader such as `head` may have had enough.
fn show(text: &str) -> Result<(), Error> {
    match stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
