//! `tommyd keep`: the process that runs one session, and goes on whatever happens to the daemon.
//!
//! It never opens the database. It has one thread, whose tasks share a `Keeper` and wait on it with `until`.

mod allowed;
mod attempt;
mod background;
mod children;
mod console;
mod control;
mod conversation;
pub(crate) mod events;
mod exec;
mod hooks;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod limits;
mod links;
mod modes;
pub(crate) mod protocol;
mod pty;
mod recorder;
mod screen;
mod serve;
mod simple_lines;
mod ssh_agent;
mod start;
mod streams;
mod stuck;
mod tether;

use std::{
    cell::{Cell, RefCell},
    fs::{self, File},
    io::{self, Read, Write},
    rc::Rc,
    time::Duration,
};

use events::{Ending, Event, EventLog, Status};
use protocol::{Attempt, Spec, Work};
pub use start::Starting;
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    sync::Notify,
    task::{JoinHandle, LocalSet, spawn_local},
    time::{sleep, timeout},
};
use tommy_proto::{
    Caller, Code, Error, IoContext, Paths, Result, SessionId,
    ops::{keeper::Parted, session::State},
};

use crate::base::{
    agent::Failure,
    platform::{self, ProcessId},
    redact::Redactor,
};

/// A launching client attaches within milliseconds. One that has not after this long was killed.
const ATTACH_DEADLINE: Duration = Duration::from_secs(30);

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
    work: Work,
    redactor: Redactor,
    children: children::Children,
    console: console::Console,
    tether: tether::Tether,
    conversation: RefCell<conversation::Conversation>,
    output: RefCell<recorder::Recorder>,
    events: RefCell<EventLog>,
    published: RefCell<Status>,
    /// Has the transcript read again after the latest turn.
    later_looks: Cell<Option<JoinHandle<()>>>,
    orders: Orders,
    /// Why the session has to end, once it does.
    interruption: RefCell<Option<Interruption>>,
    /// The session cannot go on without the daemon, or has ended.
    needs_daemon: Cell<bool>,
    has_ended: Cell<bool>,
    changed: Notify,
}

/// What the daemon has said so far.
#[derive(Default)]
struct Orders {
    started: Cell<bool>,
    next: RefCell<Option<Attempt>>,
    latest_attempt: Cell<u32>,
    gave_up: Cell<bool>,
    released: Cell<bool>,
}

#[derive(Clone)]
enum Interruption {
    Stopped(String),
    Failed(Failure),
}

async fn keep(paths: Paths, id: SessionId, mut report: File) -> Result<()> {
    let prepared = Keeper::prepare(paths, id);
    let verdict = prepared.as_ref().map(|_| ProcessId::of(std::process::id() as i32));
    report.write_all(&serde_json::to_vec(&verdict)?)?;
    drop(report);
    let (keeper, listener) = prepared?;
    let mut terminate = signal(SignalKind::terminate())?;
    spawn_local(children::reap(Rc::clone(&keeper), signal(SignalKind::child())?));
    spawn_local(serve::accept(Rc::clone(&keeper), listener));
    spawn_local(tether::keep_daemon_alive(Rc::clone(&keeper)));
    spawn_local(write_refused_events(Rc::clone(&keeper)));
    let signalled = Rc::clone(&keeper);
    spawn_local(async move {
        terminate.recv().await;
        signalled.interrupt(Interruption::Stopped("its keeper was terminated".into()));
        signalled.tether.let_go();
    });

    if keeper.orders.next.borrow().is_some() {
        let ending = see_through(&keeper).await;
        keeper.end(ending).await;
    } else {
        keeper.until(|| keeper.orders.released.get() || keeper.is_interrupted()).await;
        attempt::end_process_tree().await;
    }
    keeper.children.collect();
    for socket in [keeper.paths.keeper_socket(&keeper.id), keeper.paths.control_socket(&keeper.id)] {
        let _ = fs::remove_file(socket);
    }
    Ok(())
}

/// The session may be waiting for the daemon's answer to an event that a full disk has refused.
async fn write_refused_events(keeper: Rc<Keeper>) {
    loop {
        keeper.until(|| !keeper.events.borrow().is_written()).await;
        sleep(Duration::from_secs(1)).await;
        keeper.events.borrow_mut().flush();
        keeper.wake();
    }
}

/// Waits for the session's turn, and runs its attempts until one decides it.
async fn see_through(keeper: &Rc<Keeper>) -> Ending {
    keeper.until(|| keeper.orders.started.get() || keeper.is_interrupted()).await;
    let attached =
        keeper.until(|| !keeper.work.await_attach || keeper.console.is_attached() || keeper.is_interrupted());
    if timeout(ATTACH_DEADLINE, attached).await.is_err() {
        keeper.interrupt(Interruption::Stopped("the client that launched it never attached".into()));
    }
    spawn_local(limits::enforce(Rc::clone(keeper)));
    let mut ending = Ending::new(State::Stopped, None);
    while let Some(attempt) = keeper.orders.next.take().filter(|_| !keeper.is_interrupted()) {
        let (number, may_retry) = (attempt.number, attempt.may_retry);
        let failure;
        (ending, failure) = attempt::run(keeper, attempt).await;
        if let Some(failure) = failure.filter(|_| may_retry && !keeper.is_interrupted() && !keeper.is_wrapping_up()) {
            keeper.needs_daemon.set(true);
            keeper.log(Event::AttemptFailed { attempt: number, failure });
            let orders = &keeper.orders;
            keeper.until(|| orders.next.borrow().is_some() || orders.gave_up.get() || keeper.is_interrupted()).await;
            keeper.needs_daemon.set(false);
        }
    }
    let overrun = keeper.conversation.borrow_mut().overrun.take().map(Interruption::Failed);
    match keeper.interruption.borrow().clone().or(overrun) {
        Some(Interruption::Stopped(reason)) => Ending { state: State::Stopped, reason: Some(reason), ..ending },
        Some(Interruption::Failed(failure)) => Ending { state: State::Failed, reason: Some(failure.reason), ..ending },
        None => ending,
    }
}

impl Keeper {
    fn prepare(paths: Paths, id: SessionId) -> Result<(Rc<Self>, UnixListener)> {
        platform::adopt_orphans(true)?;
        platform::ignore_terminal_signals();
        let mut spec = Vec::new();
        io::stdin().read_to_end(&mut spec)?;
        let Spec { mut caller, work } = serde_json::from_slice::<Spec>(&spec)?;
        // A caller inside another session has that one's.
        for name in ["TOMMY_TIER", "TOMMY_TASK_FILE", "TOMMY_PROMPT_FILE", "TOMMY_CTRL_PORT", "TOMMY_CTRL_SOCKET"] {
            caller.process.env.remove(name);
        }
        let mut work = work.unwrap_or_default();
        let redactor = Redactor::for_env(&caller.process.env).with(work.secrets.iter().map(|(_, value)| value.clone()));
        let (dir, socket) = (paths.session(&id), paths.keeper_socket(&id));
        let events = EventLog::create(&dir).doing("write to", &dir)?;
        let _ = fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).doing("listen on", &socket)?;
        let keeper = Self {
            orders: Orders { next: work.first.take().into(), latest_attempt: 1.into(), ..Orders::default() },
            console: console::Console::new(work.terminal.as_ref())?,
            output: recorder::Recorder::new(&dir, &redactor).into(),
            events: events.into(),
            id,
            paths,
            caller,
            work,
            redactor,
            children: Default::default(),
            tether: Default::default(),
            conversation: Default::default(),
            published: Default::default(),
            later_looks: Default::default(),
            interruption: Default::default(),
            needs_daemon: Default::default(),
            has_ended: Default::default(),
            changed: Notify::new(),
        };
        Ok((Rc::new(keeper), listener))
    }

    /// Waits until `holds`, which is tried again after every `wake`.
    async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.changed.notified().await;
        }
    }

    fn wake(&self) {
        self.changed.notify_waiters();
    }

    fn log(&self, event: Event) {
        self.events.borrow_mut().append(&event, &self.redactor);
        self.wake();
    }

    /// Tells the daemon if what `ps` shows has changed.
    fn publish_status(&self) {
        let (blocked_on, queued_messages) = self.conversation.borrow().status();
        let own_model = self.conversation.borrow().own_model();
        let status = Status { blocked_on, queued_messages, own_model, attached: self.console.is_attached() };
        if self.published.replace(status.clone()) != status && !self.has_ended.get() {
            self.log(Event::Status(status));
        }
        self.wake();
    }

    /// The first reason stands.
    fn interrupt(&self, why: Interruption) {
        self.interruption.borrow_mut().get_or_insert(why);
        self.wake();
    }

    fn is_interrupted(&self) -> bool {
        self.interruption.borrow().is_some()
    }

    /// Records the end before any client hears of it, and stays for as long as the daemon needs its memory.
    async fn end(&self, ending: Ending) {
        let note = ending.reason.clone().filter(|_| ending.exit_code.is_none() || self.is_interrupted());
        let parted = Parted::Exited { exit_code: ending.exit_code.unwrap_or(1), note };
        self.output.borrow_mut().finish();
        self.has_ended.set(true);
        self.needs_daemon.set(true);
        self.log(Event::Ended(Ending { at: jiff::Timestamp::now(), ..ending }));
        console::part(self, parted).await;
        while !self.events.borrow_mut().flush() && self.paths.state().exists() {
            sleep(Duration::from_secs(1)).await;
        }
        self.wake();
        self.until(|| self.orders.released.get() || self.tether.may_leave(!self.work.secrets.is_empty())).await;
    }
}
