//! Runs a session's attempts. Each is one run of a harness, from its start to the check of its work.

use std::{io, process::Command, time::Duration};

use jiff::Timestamp;
use nix::sys::signal::Signal;
use tokio::{
    net::UnixListener,
    task::{JoinSet, spawn_local},
    time::{sleep, timeout},
};
use tommy_proto::{
    ops::session::{Mode, State, Steering},
    socket,
};

use super::{
    Keeper,
    conversation::{Channels, Progress, claude_status, codex_relay, control, headless, screen_dialogs, without_hooks},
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
    harness::{Interface, driver},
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
    deadlines.start_clock();
    spawn_local(deadlines.enforce());
    let mut ending = Ending::new(State::Stopped, None);
    while let Some(attempt) = orders.next_attempt.take()
        && !state.is_interrupted()
    {
        let failure;
        (ending, failure) = run(keeper, &attempt).await;
        let is_limited = failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::UsageLimit);
        let may_wait = is_limited && work.added.waits_for_quota;
        let may_retry = (attempt.may_retry || may_wait) && !state.is_interrupted() && !deadlines.is_wrapping_up();
        match failure {
            Some(failure) if may_retry => {
                keeper.events.append(Event::AttemptFailed { attempt: attempt.number, failure });
                await_order(keeper).await;
            }
            None if may_retry && work.added.has_review => await_order(keeper).await,
            _ => {}
        }
    }
    let timed_out = deadlines.timeout.get().map(|reason| (State::Failed, reason.clone()));
    match state.interruption.get().cloned().or(timed_out) {
        Some((state, reason)) => Ending { state, reason: Some(reason), ..ending },
        None => ending,
    }
}

async fn await_order(Keeper { state, deadlines, orders, .. }: &Keeper) {
    state.needs_daemon.set(true);
    wake();
    deadlines
        .off_the_clock(until(|| orders.has_attempt() || orders.has_given_up.get() || state.is_interrupted()))
        .await;
    state.needs_daemon.set(false);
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
    let mut command = harness_command(keeper, attempt);
    command.args(&invocation.args);
    let socket = keeper.paths.control_socket(&keeper.id);
    let listeners = match invocation.control_channel {
        true => Some(control::listen(&socket, &mut command)?),
        false => None,
    };
    let mut relays = JoinSet::new();
    let codex = match &work.added.interface {
        Interface::Codex { server_args, .. } => Some((UnixListener::from_std(socket::listen(&socket)?)?, server_args)),
        _ => None,
    };
    let relay_codex = async {
        let Some((listener, server_args)) = &codex else { return std::future::pending().await };
        let _ = console.hidden.set(Interface::untrue_last_words(&socket));
        let server = || {
            let mut server = harness_command(keeper, attempt);
            server.args(*server_args);
            console.ssh_agent.give_to(&mut server);
            server
        };
        codex_relay::accept(conversation, children, listener, server, &mut relays).await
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
        spawn_local(without_hooks::watch(conversation));
    }
    keeper.events.append(Event::Started { harness: ProcessId::of(child.0.as_raw()), at: Timestamp::now() });
    conversation.open(channels);
    if matches!(work.added.interface, Interface::Claude { .. }) {
        spawn_local(claude_status::watch(conversation));
    }

    let exited_by_itself = tokio::select! {
        exited_by_itself = await_exit(keeper, child) => exited_by_itself,
        never = control::accept(conversation, console, listeners.as_ref()) => match never {},
        never = relay_codex => match never {},
    };
    if work.mode == Mode::Headless || state.is_interrupted() {
        process::end_all().await;
    } else {
        // A closing terminal sends the same signal, so what was started with nohup or setsid lives on.
        child.signal_group(Signal::SIGHUP);
    }
    relays.join_all().await;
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

/// The harness's program, in its folder and environment.
fn harness_command(keeper: &Keeper, attempt: &Attempt) -> Command {
    let mut command = keeper.children.command(&attempt.invocation.program);
    command.current_dir(&keeper.work.dir);
    command.envs(attempt.env.iter().chain(&attempt.invocation.env).map(|(name, value)| (name, value)));
    command.env_remove(driver::Extras::VARIABLE);
    command.envs(keeper.work.secrets.iter().cloned());
    command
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
