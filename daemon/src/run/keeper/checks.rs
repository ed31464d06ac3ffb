//! Runs checks and set-up commands in the caller's environment.

use std::{io, process::Stdio, time::Duration};

use nix::sys::signal::Signal;
use tommy_proto::{
    ops::keeper::{Exec, Executed},
    text,
};

use super::{
    events::{Event, EventLog},
    process::{self, Children, stream::Stream},
    record::output::{Channel, Recorder, keep_tail},
    state::{RunState, until},
};
use crate::{
    base::{
        agent::{Failure, FailureKind},
        platform, redact,
    },
    state::check,
};

/// A failing test run ends with what failed, and this much still fits a prompt.
/// Limit (checks): Bytes kept of a check's output. Its start is dropped.
const OUTPUT_TAIL: usize = 256 << 10;
/// How much of a failed check's output the next attempt is shown.
/// Limit (checks): Bytes of a check's output that a run's next attempt is shown. It gets the end.
const EVIDENCE: usize = 12 << 10;

pub(super) struct Checks {
    pub state: &'static RunState,
    pub events: &'static EventLog,
    pub output: &'static Recorder,
    pub children: &'static Children,
}

impl Checks {
    /// Runs an attempt's check, and records its result. `None` if it passed or the session was interrupted.
    pub(super) async fn check_work(&self, check: &Exec) -> Option<Failure> {
        let command =
            check.argv.last().map(|command| text::one_line(&command.0.to_string_lossy(), 200)).unwrap_or_default();
        self.output.record_line(&format!("[tommy] checking: {command}"));
        let executed = self.exec(check, std::future::pending()).await;
        process::end_all().await;
        if self.state.is_interrupted() {
            return None;
        }
        if let Some(why) = check::start::failure(&executed) {
            // This is no `CheckFailed`, since it says nothing of the work and a dearer model would fare no better.
            let reason = format!("the work is unverified, because the check `{command}` cannot start: {why}");
            self.output.record_line(&format!("[tommy] {reason}"));
            return Some(Failure::new(FailureKind::Other, reason));
        }
        self.events.append(Event::Checked { passed: executed.passed() });
        if executed.passed() {
            self.output.record_line("[tommy] the check passed");
            return None;
        }
        let verdict = match executed.timed_out {
            true => format!("the check `{command}` did not finish in {} s", check.timeout_seconds),
            false => format!("the check `{command}` failed with exit code {}", executed.exit_code),
        };
        let mut evidence = String::new();
        keep_tail(&mut evidence, &executed.output, EVIDENCE);
        let shown = format!("{}\n[tommy] {verdict}\n", evidence.trim_end());
        self.output.record(Channel::Output, shown.trim_start().as_bytes());
        Some(Failure::new(FailureKind::CheckFailed, format!("{verdict}\n{evidence}")))
    }

    /// The command is ended early if `cancelled` completes.
    pub(super) async fn exec(&self, exec: &Exec, cancelled: impl Future<Output = ()>) -> Executed {
        self.try_exec(exec, cancelled).await.unwrap_or_else(|error| {
            let program = exec.argv.first().map(|program| program.0.display().to_string()).unwrap_or_default();
            let output = format!("cannot run {program} in {}: {error}", exec.dir.display());
            Executed { exit_code: 127, timed_out: false, output }
        })
    }

    async fn try_exec(&self, exec: &Exec, cancelled: impl Future<Output = ()>) -> io::Result<Executed> {
        let (program, args) = exec.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (stream, write_end) = Stream::from_child()?;
        let mut command = self.children.command(program);
        command.args(args).current_dir(&exec.dir).env("PWD", &exec.dir);
        command.stdin(Stdio::null()).stderr(write_end.try_clone()?).stdout(write_end);
        let child = self.children.spawn(command)?;
        let has_exited = || self.children.exit(child).is_some();

        let read_output = async {
            let mut redacting = redact::Stream::new(self.output.redactor.clone());
            let mut output = String::new();
            while let Some(bytes) = stream.read(has_exited).await {
                keep_tail(&mut output, &redacting.push(&bytes), OUTPUT_TAIL);
            }
            output + redacting.finish().as_str()
        };
        let supervise = async {
            let timed_out = tokio::select! {
                () = until(|| has_exited() || self.state.is_interrupted()) => false,
                () = cancelled => false,
                () = tokio::time::sleep(Duration::from_secs(exec.timeout_seconds)) => true,
            };
            if !has_exited() {
                let pid = child.0.as_raw();
                let tree = || platform::ProcessId::of(pid).into_iter().chain(platform::descendants(pid)).collect();
                platform::end_all(Duration::from_secs(1), tree).await;
                until(has_exited).await;
            }
            child.signal_group(Signal::SIGKILL);
            timed_out
        };
        let (output, timed_out) = tokio::join!(read_output, supervise);
        let exit_code = self.children.exit(child).map_or(1, |exit| exit.code);
        self.children.forget(child);
        Ok(Executed { exit_code, timed_out, output })
    }
}
