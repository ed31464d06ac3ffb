//! One run of a harness, from its start to the check of its work.

use std::{cell::Cell, io, process::Command, rc::Rc, time::Duration};

use jiff::Timestamp;
use nix::sys::signal::Signal;
use tokio::{
    sync::mpsc,
    task::{JoinSet, spawn_local},
    time::{sleep, timeout},
};
use tommy_proto::{
    ops::{
        keeper::Exec,
        session::{Mode, State},
    },
    text,
};

use super::{
    Keeper,
    children::{Child, Exit},
    console, control,
    conversation::{Channels, Progress},
    events::{Ending, Event},
    exec,
    protocol::Attempt,
    recorder::{Channel, keep_tail},
    streams::{Lines, Stream},
};
use crate::{
    base::{
        agent::{Failure, FailureKind},
        platform::{self, ProcessId},
    },
    harness::driver,
    state::check,
};

/// Time to save a transcript after SIGTERM. Codex, the slowest, takes two seconds.
const TERMINATION_GRACE: Duration = Duration::from_secs(3);
/// Time to exit unprompted once the work is over. Gemini never does while an MCP server runs.
const LINGER: Duration = Duration::from_secs(3);
/// Time for a harness on the control channel to obey `abort` in its own way.
const ABORT_GRACE: Duration = Duration::from_secs(2);
/// Limit (sessions): Bytes in a message from a headless harness. It is skipped, with a line in the output.
const LONGEST_PROTOCOL_LINE: usize = 32 << 20;
/// How much of a failed check's output the next attempt is shown.
/// Limit (checks): Bytes of a check's output that a run's next attempt is shown. It gets the end.
const EVIDENCE: usize = 12 << 10;

/// Tells the tasks that read a harness's output that no more is coming.
pub(super) type IsOver = Rc<Cell<bool>>;

pub(super) async fn run(keeper: &Rc<Keeper>, attempt: Attempt) -> (Ending, Option<Failure>) {
    if let Some(announcement) = &attempt.announcement {
        keeper.record_line(&format!("[tommy] {announcement}"));
    }
    let (exit, mut failure) = run_harness(keeper, &attempt).await.unwrap_or_else(|error| {
        let reason = format!("cannot start {}: {error}", attempt.invocation.program.display());
        keeper.record_line(&format!("[tommy] {reason}"));
        (None, Some(Failure::new(FailureKind::Other, reason)))
    });
    if let Some(check) = attempt.check.filter(|_| failure.is_none() && !keeper.is_interrupted()) {
        failure = run_check(keeper, &check).await;
    }
    let state = if failure.is_some() { State::Failed } else { State::Done };
    let reason = failure.as_ref().and_then(|failure| failure.reason.lines().next()).map(str::to_owned);
    let (exit_code, signal) = (exit.map(|exit| exit.code), exit.and_then(|exit| exit.signal));
    (Ending { exit_code, signal, ..Ending::new(state, reason) }, failure)
}

async fn run_harness(keeper: &Rc<Keeper>, attempt: &Attempt) -> io::Result<(Option<Exit>, Option<Failure>)> {
    let invocation = &attempt.invocation;
    let mut command = keeper.command(&invocation.program);
    command.args(&invocation.args).current_dir(&keeper.work.dir);
    command.envs(attempt.env.iter().chain(&invocation.env).map(|(name, value)| (name, value)));
    command.envs(keeper.work.secrets.iter().cloned());
    let listeners = control::open(keeper, invocation.control_channel, &mut command)?;

    let (is_over, mut readers) = (IsOver::default(), JoinSet::new());
    let mut channels =
        Channels { has_hooks: invocation.has_hooks, has_control: listeners.is_some(), ..Channels::default() };
    let child = match (&invocation.driver, keeper.work.mode) {
        (Some(spec), Mode::Headless) => {
            channels.driver = Some(driver::new(spec.clone()));
            spawn_driven(keeper, command, &mut channels, &is_over, &mut readers)?
        }
        _ => console::spawn(keeper, command, &is_over, &mut readers)?,
    };
    keeper.log(Event::Started { harness: ProcessId::of(child.0.as_raw()), at: Timestamp::now() });
    keeper.open_conversation(channels);

    let exited_unaided = tokio::select! {
        exited_unaided = await_exit(keeper, child) => exited_unaided,
        never = control::accept(keeper, listeners.as_ref()) => match never {},
    };
    if keeper.work.mode == Mode::Headless || keeper.is_interrupted() {
        end_process_tree().await;
    } else {
        // As when a terminal closes: what was started with nohup or setsid lives on.
        child.signal_group(Signal::SIGHUP);
    }
    keeper.children.collect();
    control::drain(keeper, listeners).await;
    is_over.set(true);
    keeper.wake();
    readers.join_all().await;

    let exit = keeper.children.exit(child);
    keeper.output.borrow_mut().finish();
    let error_tail = keeper.output.borrow_mut().take_error_tail();
    let code = exit.map(|exit| exit.code).filter(|_| exited_unaided);
    let by_code = || code.filter(|&code| code != 0).map(|code| format!("the harness exited with code {code}"));
    let failure = match keeper.drive(|driver, actions| driver.finish(code, &error_tail, actions)) {
        Some(verdict) => verdict,
        None => by_code().map(|reason| Failure::new(FailureKind::Other, reason)),
    };
    keeper.close_conversation();
    Ok((exit, failure))
}

/// Returns when the harness has exited (true), or has to be ended (false).
async fn await_exit(keeper: &Keeper, child: Child) -> bool {
    let has_exited = || keeper.children.exit(child).is_some();
    let progress = || keeper.conversation.borrow().progress;
    let must_end = || has_exited() || keeper.is_interrupted() || progress() == Progress::GaveUp;
    tokio::select! {
        () = keeper.until(must_end) => {}
        () = async { keeper.until(|| progress() == Progress::Done).await; sleep(LINGER).await } => {}
    }
    if !has_exited() && keeper.is_interrupted() && control::send_abort(keeper) {
        let _ = timeout(ABORT_GRACE, keeper.until(has_exited)).await;
    }
    has_exited()
}

/// Ends everything that the keeper has started or adopted.
pub(super) async fn end_process_tree() {
    let Some(keeper) = ProcessId::of(std::process::id() as i32) else { return };
    platform::end_all(TERMINATION_GRACE, || platform::started_by_keeper(keeper)).await;
}

fn spawn_driven(
    keeper: &Rc<Keeper>,
    mut command: Command,
    channels: &mut Channels,
    is_over: &IsOver,
    readers: &mut JoinSet<()>,
) -> io::Result<Child> {
    let is_protocol = channels.driver.as_ref().is_some_and(|driver| driver.stdout_is_protocol());
    let ((stdin, their_stdin), (stdout, their_stdout)) = (Stream::to_child()?, Stream::from_child()?);
    // Plain output shares one pipe, which keeps its lines in order.
    let (stderr, their_stderr) = match is_protocol {
        true => Stream::from_child().map(|(ours, theirs)| (Some(ours), theirs))?,
        false => (None, their_stdout.try_clone()?),
    };
    command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
    let child = keeper.spawn(command)?;

    let (input, queue) = mpsc::unbounded_channel();
    channels.stdin = Some(input);
    spawn_local(async move { stdin.feed(queue, drop).await });
    if let Some(stderr) = stderr {
        let (keeper, is_over) = (Rc::clone(keeper), Rc::clone(is_over));
        readers.spawn_local(async move {
            while let Some(bytes) = stderr.read(&keeper, || is_over.get()).await {
                keeper.record(Channel::Errors, &bytes);
            }
        });
    }
    let (keeper, is_over) = (Rc::clone(keeper), Rc::clone(is_over));
    readers.spawn_local(async move {
        let mut lines = Lines::new(if is_protocol { LONGEST_PROTOCOL_LINE } else { 64 << 10 });
        let on_line = |line: Option<&str>| match line {
            Some(line) => keeper.drive(|driver, actions| driver.on_line(line, actions)).unwrap_or(()),
            None if is_protocol => keeper.record_line("[tommy] skipped a message of over 32 MiB"),
            None => {}
        };
        while let Some(bytes) = stdout.read(&keeper, || is_over.get()).await {
            keeper.note_activity();
            if !is_protocol {
                keeper.record(Channel::Errors, &bytes);
            }
            lines.push(&bytes, on_line);
        }
        lines.finish(on_line);
    });
    Ok(child)
}

async fn run_check(keeper: &Keeper, check: &Exec) -> Option<Failure> {
    let command =
        check.argv.last().map(|command| text::one_line(&command.0.to_string_lossy(), 200)).unwrap_or_default();
    keeper.record_line(&format!("[tommy] checking: {command}"));
    let executed = exec::run(keeper, check, std::future::pending()).await;
    end_process_tree().await;
    if keeper.is_interrupted() {
        return None;
    }
    if let Some(why) = check::start::failure(&executed) {
        // It says nothing of the work, and a dearer model would fare no better.
        let reason = format!("the work is unverified, because the check `{command}` cannot start: {why}");
        keeper.record_line(&format!("[tommy] {reason}"));
        return Some(Failure::new(FailureKind::Other, reason));
    }
    keeper.log(Event::Checked { passed: executed.passed() });
    if executed.passed() {
        keeper.record_line("[tommy] the check passed");
        return None;
    }
    let verdict = match executed.timed_out {
        true => format!("the check `{command}` did not finish in {} s", check.timeout_seconds),
        false => format!("the check `{command}` failed with exit code {}", executed.exit_code),
    };
    let mut evidence = String::new();
    keep_tail(&mut evidence, &executed.output, EVIDENCE);
    keeper.record(Channel::Output, format!("{}\n[tommy] {verdict}\n", evidence.trim_end()).trim_start().as_bytes());
    Some(Failure::new(FailureKind::CheckFailed, format!("{verdict}\n{evidence}")))
}
