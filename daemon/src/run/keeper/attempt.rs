//! Runs a session's attempts. Each is one run of a harness, from its start to the check of its work.

use std::{io, time::Duration};

use jiff::Timestamp;
use nix::sys::signal::Signal;
use tokio::{
    task::{JoinSet, spawn_local},
    time::{sleep, timeout},
};
use tommy_proto::ops::session::{Mode, State, Steering};

use super::{
    Keeper,
    conversation::{Channels, Progress, control, headless, screen_dialogs},
    events::{Ending, Event},
    process::{self, Child, Exit},
    protocol::Attempt,
    state::{until, wake},
};
use crate::{
    base::{
        agent::{Failure, FailureKind},
        platform::ProcessId,
    },
    harness::driver,
};

/// A launching client attaches within milliseconds. One that has not after this long was killed.
const ATTACH_DEADLINE: Duration = Duration::from_secs(30);
/// Time to exit unprompted once the work is over. Gemini never does while an MCP server runs.
const EXIT_GRACE: Duration = Duration::from_secs(3);
/// Time for a harness on the control channel to obey `abort` in its own way.
const ABORT_GRACE: Duration = Duration::from_secs(2);

/// Waits for the session's turn, and runs its attempts until one succeeds or the daemon orders no more.
pub(super) async fn run_all(keeper: &'static Keeper) -> Ending {
    let Keeper { work, state, console, deadlines, orders, .. } = keeper;
    until(|| orders.has_started.get() || state.is_interrupted()).await;
    let attached = until(|| !work.await_attach || console.is_attached() || state.is_interrupted());
    if timeout(ATTACH_DEADLINE, attached).await.is_err() {
        state.stop("the client that launched it never attached");
    }
    spawn_local(deadlines.enforce());
    let mut ending = Ending::new(State::Stopped, None);
    while let Some(attempt) = orders.next_attempt.take()
        && !state.is_interrupted()
    {
        let failure;
        (ending, failure) = run(keeper, &attempt).await;
        let may_retry = attempt.may_retry && !state.is_interrupted() && !deadlines.is_wrapping_up();
        if may_retry && let Some(failure) = failure {
            state.needs_daemon.set(true);
            keeper.events.append(Event::AttemptFailed { attempt: attempt.number, failure });
            until(|| orders.has_attempt() || orders.has_given_up.get() || state.is_interrupted()).await;
            state.needs_daemon.set(false);
        }
    }
    let timed_out = deadlines.timeout.get().map(|reason| (State::Failed, reason.clone()));
    match state.interruption.get().cloned().or(timed_out) {
        Some((state, reason)) => Ending { state, reason: Some(reason), ..ending },
        None => ending,
    }
}

async fn run(keeper: &Keeper, attempt: &Attempt) -> (Ending, Option<Failure>) {
    if let Some(announcement) = &attempt.announcement {
        keeper.output.record_line(&format!("[tommy] {announcement}"));
    }
    let (exit, mut failure) = run_harness(keeper, attempt).await.unwrap_or_else(|error| {
        let reason = format!("cannot start {}: {error}", attempt.invocation.program.display());
        keeper.output.record_line(&format!("[tommy] {reason}"));
        (None, Some(Failure::new(FailureKind::Other, reason)))
    });
    if let Some(check) = &attempt.check
        && failure.is_none()
        && !keeper.state.is_interrupted()
    {
        failure = keeper.checks.check_work(check).await;
    }
    let state = if failure.is_some() { State::Failed } else { State::Done };
    let reason = failure.as_ref().and_then(|failure| failure.reason.lines().next()).map(str::to_owned);
    let exit_code = exit.map(|exit| exit.code);
    let signal = exit.and_then(|exit| exit.signal);
    (Ending { exit_code, signal, ..Ending::new(state, reason) }, failure)
}

async fn run_harness(keeper: &Keeper, attempt: &Attempt) -> io::Result<(Option<Exit>, Option<Failure>)> {
    let Keeper { work, state, output, children, console, conversation, .. } = *keeper;
    let invocation = &attempt.invocation;
    let mut command = children.command(&invocation.program);
    command.args(&invocation.args).current_dir(&work.dir);
    command.envs(attempt.env.iter().chain(&invocation.env).map(|(name, value)| (name, value)));
    command.env_remove(driver::Extras::VARIABLE);
    command.envs(work.secrets.iter().cloned());
    let listeners = match invocation.control_channel {
        true => Some(control::listen(&keeper.paths.control_socket(&keeper.id), &mut command)?),
        false => None,
    };

    state.is_harness_gone.set(false);
    let mut readers = JoinSet::new();
    let mut channels = Channels::new(invocation);
    let child = match (&invocation.driver, work.mode) {
        (Some(spec), Mode::Headless) => {
            let driver = driver::with_extras(spec.clone(), driver::Extras::from_variables(&attempt.env)?);
            headless::spawn(conversation, children, command, driver, &mut channels, &mut readers)?
        }
        _ => console.spawn(command, &mut readers)?,
    };
    if work.terminal.is_some() {
        spawn_local(screen_dialogs::watch(conversation, console));
    }
    keeper.events.append(Event::Started { harness: ProcessId::of(child.0.as_raw()), at: Timestamp::now() });
    conversation.open(channels);

    let exited_by_itself = tokio::select! {
        exited_by_itself = await_exit(keeper, child) => exited_by_itself,
        never = control::accept(conversation, console, listeners.as_ref()) => match never {},
    };
    if work.mode == Mode::Headless || state.is_interrupted() {
        process::end_all().await;
    } else {
        // A closing terminal sends the same signal, so what was started with nohup or setsid lives on.
        child.signal_group(Signal::SIGHUP);
    }
    children.reap();
    control::drain(conversation, console, listeners).await;
    state.is_harness_gone.set(true);
    wake();
    readers.join_all().await;

    let exit = children.exit(child);
    output.finish();
    let own_code = if exited_by_itself { exit.map(|exit| exit.code) } else { None };
    Ok((exit, conversation.close(own_code, &output.error_tail.take())))
}

/// Returns when the harness has exited (true), or has to be ended (false).
async fn await_exit(keeper: &Keeper, child: Child) -> bool {
    let Keeper { state, children, conversation, .. } = keeper;
    let has_exited = || children.exit(child).is_some();
    tokio::select! {
        () = until(|| has_exited() || state.is_interrupted() || conversation.progress() == Progress::GaveUp) => {}
        () = async { until(|| conversation.progress() == Progress::Done).await; sleep(EXIT_GRACE).await } => {}
    }
    if !has_exited() && state.is_interrupted() && conversation.send_on_control_channel(&Steering::Abort) {
        let _ = timeout(ABORT_GRACE, until(has_exited)).await;
    }
    has_exited()
}
