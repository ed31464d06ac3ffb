//! `tommy` and `tommy-mcp`. They parse, call and print; every decision is the daemon's.

// All printing goes through `output`.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod attach;
mod autostart;
pub mod cli;
pub mod commands;
pub mod connection;
mod global;
pub mod mcp;
mod output;
mod threnody;
mod tui;
mod wording;

use std::process::ExitCode;

use nix::sys::signal::{SigHandler, Signal, signal};

pub fn main() -> ExitCode {
    // SAFETY: the default action installs no handler. With it, `tommy ps | head -1` ends quietly.
    let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) };
    commands::run(std::env::args_os().skip(1).collect())
}
