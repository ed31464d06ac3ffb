//! `tommy` and `tommy-mcp`. They parse, call and print; every decision is the daemon's.

// Everything goes through `output`.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod args;
pub mod attach;
mod autostart;
pub mod cli;
pub mod commands;
pub mod connection;
pub mod mcp;
mod output;
mod unknown_command;

use std::process::ExitCode;

use nix::sys::signal::{SigHandler, Signal, signal};

pub fn main() -> ExitCode {
    // SAFETY: the default action installs no handler. With it, `tommy ps | head -1` ends quietly.
    let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) };
    commands::run(std::env::args_os().skip(1).collect())
}
