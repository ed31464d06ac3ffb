//! Launching harnesses, and looking after their sessions.

mod attach;
pub(crate) mod drop_in;
pub mod hook;
pub mod launch;
mod logs;
mod outcome;
pub(super) mod ps;
mod questions;
mod resume;
mod run;
pub(super) mod send;
pub(super) mod status_line;
mod steer;
mod stop;
mod wait;

use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::session::{Get, Latest, Session, State},
};

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Ps(ps::Args),
    Attach(attach::Args),
    Logs(logs::Args),
    Wait(wait::Args),
    Steer(steer::Args),
    Stop(stop::Args),
    Resume(resume::Args),
    Hook(hook::Args),
}

pub fn run(cli: &Cli, command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(cli, args),
        Command::Ps(args) => ps::run(cli, args),
        Command::Attach(args) => attach::run(cli, args),
        Command::Logs(args) => logs::run(cli, args),
        Command::Wait(args) => wait::run(cli, args),
        Command::Steer(args) => steer::run(cli, args),
        Command::Stop(args) => stop::run(cli, args),
        Command::Resume(args) => resume::run(cli, args),
        Command::Hook(args) => Ok(hook::run(&args.event)),
    }
}

/// The session with this id, or else the project's latest.
fn named_or_latest(cli: &Cli, id: Option<String>) -> Result<Session> {
    match id {
        Some(id) => cli.call(&Get { id }),
        None => cli.call(&Latest::default()),
    }
}

/// One line, such as `3fa1c2d9 failed: timed out after 60 s`.
fn summary(session: &Session) -> String {
    let reason = session.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{} {}{reason}", session.id, session.state.as_str())
}

/// The harness's own code, except that only `done` gives 0.
fn exit_code(session: &Session) -> ExitCode {
    match (session.state, session.exit_code) {
        (State::Done, _) => ExitCode::SUCCESS,
        (_, Some(code @ 1..=255)) => ExitCode::from(code as u8),
        _ => ExitCode::FAILURE,
    }
}
