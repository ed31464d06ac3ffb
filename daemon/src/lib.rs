//! `tommyd`: the daemon, and the keeper that it starts for each session. docs/architecture.md maps the folders.

pub mod agent;
mod check;
pub mod config;
pub mod corpus;
pub mod delegate;
mod disk;
pub mod git;
pub mod handoff;
pub mod harness;
mod http;
#[cfg(any(test, feature = "fuzzing"))]
pub mod invariants;
pub mod journal;
pub mod keeper;
pub mod kv;
pub mod launch;
pub mod learning;
pub mod lease;
pub mod memnos;
pub mod memory;
pub mod plan;
pub mod platform;
pub mod project;
pub mod prompt;
pub mod redact;
pub mod routing;
pub mod secret;
pub mod server;
pub mod service;
pub mod session;
pub mod setup;
pub mod spend;
pub mod store;
pub mod swarm;
pub mod wire;

use std::{
    io::{ErrorKind, Write, stdout},
    process::ExitCode,
};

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
        ["keep", id] => keeper::run(id),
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
