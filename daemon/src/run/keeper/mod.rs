//! `tommyd keep`: the process that runs one session, and goes on whatever happens to the daemon.
//!
//! It never opens the database. It has one thread, whose tasks wait for each other with `state::until`. Each job is a
//! type that owns its state and is given the other parts that it uses. Only `attempt` and `serve` see all of them.

mod attempt;
mod checks;
mod conversation;
mod daemon;
mod deadlines;
mod process;
mod record;
mod serve;
mod state;
mod terminal;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    time::Duration,
};

use checks::Checks;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use conversation::invariants;
use conversation::{Conversation, hooks::Hooks};
pub(crate) use daemon::protocol;
pub use daemon::start::Starting;
use daemon::{orders::Orders, watchdog::Watchdog};
use deadlines::Deadlines;
use events::{Ending, Event, EventLog};
use process::Children;
use protocol::{ExtendedWork, Spec};
use record::output::Recorder;
pub(crate) use record::{event_files, events};
use state::{RunState, until};
use terminal::{Console, ssh_agent::AgentLink};
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    task::{LocalSet, spawn_local},
    time::sleep,
};
use tommy_proto::{Caller, Code, Error, IoContext, Paths, Result, SessionId, ops::keeper::Parted, socket};

use crate::base::{
    platform::{self, ProcessId},
    redact::Redactor,
};

pub fn run(id: &str) -> Result<()> {
    let id: SessionId = id.parse().map_err(|why| Error::new(Code::Usage, why))?;
    let paths = Paths::from_env()?;
    let report = platform::detach()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, keep(paths, id, report))
}

struct Keeper {
    id: SessionId,
    paths: Paths,
    caller: Caller,
    work: &'static ExtendedWork,
    state: &'static RunState,
    events: &'static EventLog,
    output: &'static Recorder,
    children: &'static Children,
    console: &'static Console,
    conversation: &'static Conversation,
    hooks: Hooks,
    deadlines: Deadlines,
    checks: Checks,
    orders: Orders,
    watchdog: Watchdog,
}

/// The parts last as long as the process, so its tasks can share them by plain reference.
fn leak<T>(part: T) -> &'static T {
    Box::leak(Box::new(part))
}

async fn keep(paths: Paths, id: SessionId, mut report: File) -> Result<()> {
    let prepared = Keeper::prepare(paths, id);
    let readiness = prepared.as_ref().map(|_| ProcessId::of(std::process::id() as i32));
    report.write_all((serde_json::to_string(&readiness)? + "\n").as_bytes())?;
    drop(report);
    let (keeper, listener) = prepared?;
    let Keeper { id, paths, state, children, orders, watchdog, .. } = keeper;
    let mut terminate = signal(SignalKind::terminate())?;
    spawn_local(children.reap_on(signal(SignalKind::child())?));
    spawn_local(serve::accept(keeper, listener));
    spawn_local(watchdog.keep_daemon_alive(paths, id, orders, state));
    spawn_local(keeper.events.retry_refused_writes());
    spawn_local(async move {
        terminate.recv().await;
        state.stop("its keeper was terminated");
        watchdog.give_up();
    });

    if orders.has_attempt() {
        let ending = attempt::run_all(keeper).await;
        keeper.end(ending).await;
    } else {
        until(|| orders.is_released.get() || state.is_interrupted()).await;
        process::end_all().await;
    }
    children.reap();
    for socket in [paths.keeper_socket(id), paths.control_socket(id)] {
        let _ = fs::remove_file(socket);
    }
    Ok(())
}

impl Keeper {
    fn prepare(paths: Paths, id: SessionId) -> Result<(&'static Self, UnixListener)> {
        platform::adopt_orphans(true)?;
        platform::ignore_terminal_signals();
        let mut spec = Vec::new();
        io::stdin().read_to_end(&mut spec)?;
        let Spec { mut caller, work } = serde_json::from_slice::<Spec>(&spec)?;
        // A caller inside another session has that session's values, which must not reach this harness.
        for name in ["TOMMY_TIER", "TOMMY_TASK_FILE", "TOMMY_PROMPT_FILE", "TOMMY_CTRL_PORT", "TOMMY_CTRL_SOCKET"] {
            caller.process.env.remove(name);
        }
        let mut work = work.unwrap_or_default();
        let orders = Orders::new(work.first.take());
        let work = leak(ExtendedWork { released: work, added: serde_json::from_slice(&spec)? });
        let secrets = work.secrets.iter().map(|(_, value)| value.clone());
        let redactor = leak(Redactor::for_env(&caller.process.env).with(secrets));
        let dir = paths.session(&id);
        let events = leak(EventLog::create(&dir, redactor).doing("write to", &dir)?);
        let address = paths.keeper_socket(&id);
        let listener = socket::listen(&address).and_then(UnixListener::from_std).doing("listen on", &address)?;
        let state = leak(RunState::default());
        let output = leak(Recorder::new(&dir, redactor));
        let children = leak(Children::new(caller.process.clone()));
        let console = leak(Console::new(work, AgentLink::new(&paths, &id), state, events, output, children)?);
        let conversation = leak(Conversation::new(id.clone(), work, state, events, output, console));
        let keeper = Self {
            hooks: Hooks::new(conversation),
            deadlines: Deadlines::new(work, state, output, console, conversation),
            checks: Checks { state, events, output, children },
            watchdog: Watchdog::default(),
            id,
            paths,
            caller,
            work,
            state,
            events,
            output,
            children,
            console,
            conversation,
            orders,
        };
        Ok((leak(keeper), listener))
    }

    /// Records the end before any client hears of it, and then stays until the daemon has no more to ask.
    async fn end(&self, ending: Ending) {
        let is_own_exit = ending.exit_code.is_some() && !self.state.is_interrupted();
        let note = if is_own_exit { None } else { ending.reason.clone() };
        let parted = Parted::Exited { exit_code: ending.exit_code.unwrap_or(1), note };
        self.output.finish();
        self.state.has_ended.set(true);
        self.state.needs_daemon.set(true);
        self.events.append(Event::Ended(Ending { at: jiff::Timestamp::now(), ..ending }));
        self.console.close(parted).await;
        while !self.events.flush() && self.paths.state().exists() {
            sleep(Duration::from_secs(1)).await;
        }
        until(|| self.orders.is_released.get() || self.watchdog.may_exit(!self.work.secrets.is_empty())).await;
    }
}
