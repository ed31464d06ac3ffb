//! `tommy HARNESS ARGS…`: the harness as it is without Tommy, but with the project's memory.

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

use tommy_proto::{
    Code, Error, ErrorKind, Result,
    ops::harness::{DirectCommand, IsHarness, PlanDropIn},
};

use super::{attach, launch};
use crate::{attach::terminal, cli::Cli, connection::Client, output};

/// The built-in harnesses with their programs. They have to be known, and to start, even when the daemon cannot.
pub(crate) const BUILT_IN: [(&str, &str); 12] = [
    ("claude", "claude"),
    ("codex", "codex"),
    ("cursor-agent", "cursor-agent"),
    ("hermes", "hermes"),
    ("aider", "aider"),
    ("goose", "goose"),
    ("kiro", "kiro-cli"),
    ("opencode", "opencode"),
    ("gemini", "gemini"),
    ("copilot", "copilot"),
    ("vibe", "vibe"),
    ("junie", "junie"),
];

/// What a shell gives for a program that it cannot find.
const NOT_FOUND: u8 = 127;

pub(crate) fn is_harness(word: &str) -> bool {
    if built_in_program(word).is_some() {
        return true;
    }
    let Ok(client) = Client::from_env() else { return false };
    let ask = || client.call_quietly(&IsHarness { name: word.to_owned() });
    !word.contains(char::is_whitespace) && client.paths.harness_drop_ins().is_dir() && ask().unwrap_or(false)
}

pub(crate) fn run(cli: &Cli, args: launch::Args, harness: String, forwarded: Vec<OsString>) -> Result<ExitCode> {
    let record = args.record;
    let mut launch = args.into_launch(forwarded);
    if let Some(other) = launch.harness.as_ref().filter(|other| **other != harness) {
        return Err(Error::new(Code::Usage, format!("both {other} and {harness} are named as the harness"))
            .next("leave out --harness"));
    }
    let is_session_needed =
        record || launch.added.isolate == Some(true) || launch.ticket.is_some() || !launch.await_attach;
    launch.harness = Some(harness.clone());
    launch.added.lean = true;
    let request = PlanDropIn { launch, is_session_needed };
    // Whatever Tommy printed here would be mixed into the harness's own output.
    let plan = match cli.client.call_quietly(&request) {
        Ok(plan) => plan,
        Err(error) => return run_unplanned(cli, &harness, request, error),
    };
    let Some(launch) = plan.session else { return Ok(become_harness(&plan.direct)) };
    if let Some(id) = attach::instead_of(cli, &launch)? {
        return attach::join(cli, &id);
    }
    match launch::call(cli, &launch) {
        Ok(launched) => launch::join_or_print_id(cli, &launch, &launched),
        Err(error) if has_choices(&request) || error.kind() == Some(ErrorKind::NoWorktree) => Err(error),
        Err(error) => {
            mention_no_memory(&harness, &error);
            Ok(become_harness(&plan.direct))
        }
    }
}

/// Runs the bare harness after Tommy has failed, unless that would get around something that the user has asked for.
fn run_unplanned(cli: &Cli, harness: &str, request: PlanDropIn, error: Error) -> Result<ExitCode> {
    let caller = &cli.client.caller;
    let is_configured = caller.project.is_some() || caller.conf.is_some();
    let program = match built_in_program(harness) {
        Some(program) if !has_choices(&request) && !is_configured && error.code != Code::Refused => program,
        _ => return Err(error),
    };
    // A tommy.yaml may forbid this harness, and only the daemon can read it.
    if caller.cwd.as_path().ancestors().any(|dir| dir.join("tommy.yaml").exists()) {
        let way_out = format!("`command {program}` runs it without Tommy and this project's tommy.yaml");
        let next = error.next.as_ref().map_or(way_out.clone(), |next| format!("{next}; {way_out}"));
        return Err(error.next(next));
    }
    mention_no_memory(harness, &error);
    Ok(become_harness(&DirectCommand {
        program: program.into(),
        args: request.launch.released.args,
        ..DirectCommand::default()
    }))
}

/// Whether the user has asked for something that the bare harness would not do.
fn has_choices(request: &PlanDropIn) -> bool {
    let launch = &request.launch;
    request.is_session_needed || launch.sensitive || launch.tier.is_some() || launch.task.is_some()
}

fn built_in_program(word: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(name, program)| word == *name || word == *program).map(|(_, program)| *program)
}

/// Says nothing without a terminal, because a script expects exactly the harness's output.
fn mention_no_memory(harness: &str, cause: &Error) {
    if terminal::is_present() {
        output::remark(format!("tommy: starting {harness} without memory: {cause}"));
    }
}

/// Replaces this process, so that the streams, signals and exit code are the harness's own. Returns only on failure.
fn become_harness(direct: &DirectCommand) -> ExitCode {
    let mut command = Command::new(&direct.program);
    command.args(&direct.args).envs(direct.env.iter().map(|(name, value)| (name, value)));
    if let Some(dir) = &direct.dir {
        command.current_dir(dir.as_path()).env("PWD", dir);
    }
    let error = command.exec();
    output::remark(format!("error: cannot run {}: {error}", direct.program.0.display()));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_FOUND - 1 })
}
