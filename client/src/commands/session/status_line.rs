//! `tommy hook StatusLine FILE...`: runs the user's own status line, and tells the daemon the quota in its input.

use std::{
    ffi::OsString,
    fs,
    io::{self, Read, Write},
    process::{Command, ExitCode, Stdio},
    time::Duration,
};

use nix::sys::signal::{SigHandler, Signal, signal};
use serde_json::Value;
use tommy_proto::{
    ops::quota::{ReportQuota, Window},
    text,
};

use crate::connection::{Client, Connection, set_deadline};

/// The status line is not shown until this program has ended.
const DEADLINE: Duration = Duration::from_millis(300);

/// The files are Claude Code's settings, the strongest first. They are read each time, so an edit applies at once.
pub(crate) fn run(settings: &[OsString]) -> ExitCode {
    let mut input = Vec::new();
    let _ = io::stdin().read_to_end(&mut input);
    let start = |command| Command::new("/bin/sh").arg("-c").arg(command).stdin(Stdio::piped()).spawn().ok();
    let mut own = settings.iter().find_map(command_in).and_then(start);
    if let Some(mut pipe) = own.as_mut().and_then(|child| child.stdin.take()) {
        // SAFETY: ignoring a signal installs no handler. A status line need not read its input, and may have ended.
        let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
        let _ = pipe.write_all(&input);
    }
    report(&serde_json::from_slice(&input).unwrap_or_default());
    let has_failed = own.is_some_and(|mut child| !child.wait().is_ok_and(|status| status.success()));
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn command_in(file: &OsString) -> Option<String> {
    let settings: Value = text::decode(&fs::read(file).ok()?).parse().ok()?;
    settings["statusLine"]["command"].as_str().map(str::to_owned)
}

fn report(status: &Value) -> Option<()> {
    let windows = Window::of_claude(&status["rate_limits"], |window| window["used_percentage"].as_f64());
    if windows.is_empty() {
        return None;
    }
    let client = Client::from_env().ok()?;
    // An idle session draws its line again with the figures of its last request, which would then pass for new.
    let reading = format!("{} {}", status["cost"]["total_api_duration_ms"], status["rate_limits"]);
    let last_told = client.caller.session().map(|id| client.paths.run_files(&id).join("quota-told"));
    if last_told.as_ref().is_some_and(|file| fs::read_to_string(file).is_ok_and(|told| told == reading)) {
        return None;
    }
    let mut daemon = Connection::open(&client.paths.socket(), DEADLINE).ok()??;
    set_deadline(daemon.stream(), Some(DEADLINE)).ok()?;
    daemon.call(&client.caller, &ReportQuota { windows }).ok()?;
    fs::write(last_told?, reading).ok()
}
