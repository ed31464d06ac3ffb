//! The threads that bring the board its events. Each sleeps until it is told of a change, and none starts a daemon.

use std::{
    io::{self, Write},
    net::Shutdown,
    sync::mpsc::{self, Sender, SyncSender},
    thread,
    time::Duration,
};

use ratatui::crossterm::event;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};
use tommy_proto::{
    Caller, Op, Result, SessionId,
    frame::{Frame, Kind},
    ops::{
        board::{FollowNotifications, FollowScreen, FollowUnmanaged, Notification, Row, Screen, StyledText},
        daemon::Changes,
        quota::RefreshQuota,
        session::Tail,
    },
};

use super::{
    actions::{Outcome, call},
    overview::{self, Others},
};
use crate::{
    connection::{Client, Connection},
    output::Decoder,
};

/// A burst of changes is read this often, which still shows each well within a tenth of a second.
const SESSIONS_PAUSE: Duration = Duration::from_millis(15);
const OTHERS_PAUSE: Duration = Duration::from_millis(700);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const GREETING_DEADLINE: Duration = Duration::from_secs(5);
/// More than a tall preview has room for.
const PREVIEW_LINES: usize = 100;

pub(super) enum Event {
    /// The next one is read only once the sender is dropped, so that a program which a key starts gets all later keys.
    Terminal(event::Event, Sender<()>),
    Sessions(Vec<Row>),
    Unmanaged(Vec<Row>),
    Others(Others),
    Preview(SessionId, Preview),
    Outcome(Outcome),
    DaemonGone,
    Quit,
}

pub(super) enum Preview {
    Screen(Vec<Vec<StyledText>>),
    Log(String),
}

pub(super) fn start(client: &Client, events: &SyncSender<Event>) -> Result<()> {
    read_terminal(events.clone());
    quit_when_terminated(events.clone())?;
    let sessions = reader(client, events, SESSIONS_PAUSE, |daemon, caller| {
        overview::recent_sessions(daemon, caller).map(Event::Sessions)
    });
    let others = reader(client, events, OTHERS_PAUSE, |daemon, caller| Others::read(daemon, caller).map(Event::Others));
    // A new reading comes back as a change like any other.
    let asker = client.clone();
    thread::spawn(move || drop(call(&asker, &RefreshQuota {})));
    let gone = events.clone();
    follow(client, Changes {}, move |frame| match frame {
        Some(_) => [&sessions, &others].into_iter().for_each(|reader| reader.try_send(()).unwrap_or(())),
        None => drop(gone.send(Event::DaemonGone)),
    });
    let unmanaged = events.clone();
    follow(client, FollowUnmanaged {}, move |frame| {
        if let Some(Ok(rows)) = frame.map(|frame| frame.parse()) {
            let _ = unmanaged.send(Event::Unmanaged(rows));
        }
    });
    // These go straight to the terminal, so that they also arrive while the board has handed that to a session.
    follow(client, FollowNotifications {}, |frame| {
        if let Some(Ok(notification)) = frame.map(|frame| frame.parse::<Notification>()) {
            let mut terminal = io::stdout().lock();
            let _ = terminal.write_all(notification.terminal_codes().as_bytes()).and_then(|()| terminal.flush());
        }
    });
    Ok(())
}

fn read_terminal(events: SyncSender<Event>) {
    thread::spawn(move || {
        while let Ok(event) = event::read() {
            let (handling, handled) = mpsc::channel();
            let _ = events.send(Event::Terminal(event, handling));
            let _ = handled.recv();
        }
        let _ = events.send(Event::Quit);
    });
}

/// An interrupt is passed over. It can only be meant for a program that the board has started.
fn quit_when_terminated(events: SyncSender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        signals.forever().find(|&signal| signal == SIGTERM).map(|_| events.send(Event::Quit).is_ok())
    });
    Ok(())
}

/// Reads whenever it is woken. Any number of wake-ups during one reading lead to one more.
fn reader(
    client: &Client,
    events: &SyncSender<Event>,
    pause: Duration,
    read: fn(&mut Connection, &Caller) -> Result<Event>,
) -> SyncSender<()> {
    let (waker, wake_ups) = mpsc::sync_channel(1);
    let client = client.clone();
    let events = events.clone();
    thread::spawn(move || {
        for () in wake_ups {
            if let Ok(Some(mut daemon)) = client.connect_if_running() {
                let failed = |error| Event::Outcome(Outcome::failed(error));
                let _ = events.send(read(&mut daemon, &client.caller).unwrap_or_else(failed));
            }
            thread::sleep(pause);
        }
    });
    waker
}

/// Passes on each event of a call that never ends, and `None` whenever the daemon has gone.
fn follow<O: Op>(client: &Client, op: O, mut on_event: impl FnMut(Option<Frame>) + Send + 'static) {
    let client = client.clone();
    thread::spawn(move || {
        loop {
            if let Ok(Some(mut daemon)) = client.connect_if_running() {
                let _ = daemon.call_with(&client.caller, &op, &mut |frame| {
                    on_event(Some(frame));
                    Ok(())
                });
                on_event(None);
            }
            thread::sleep(RECONNECT_PAUSE);
        }
    });
}

/// Sends a session's screen or the end of its log, whenever that changes, until the returned sender is dropped.
pub(super) fn follow_preview(client: &Client, id: SessionId, events: &SyncSender<Event>) -> Sender<()> {
    let (wanted, unwanted) = mpsc::channel();
    let client = client.clone();
    let events = events.clone();
    thread::spawn(move || {
        let show = |preview| drop(events.send(Event::Preview(id.clone(), preview)));
        let show_log = || log(&client, &id, PREVIEW_LINES).map(|text| show(Preview::Log(text))).unwrap_or(());
        let mut has_shown = false;
        if let Ok(Some(mut keeper)) = Connection::open(&client.paths.keeper_socket(&id), GREETING_DEADLINE)
            && let Ok(socket) = keeper.stream().try_clone()
        {
            thread::spawn(move || unwanted.recv().or_else(|_| socket.shutdown(Shutdown::Read)));
            let _ = keeper.call_with(&Caller::default(), &FollowScreen {}, &mut |frame| {
                has_shown |= frame.kind == Kind::Event;
                frame.parse::<Screen>()?.rows.map_or_else(show_log, |rows| show(Preview::Screen(rows)));
                Ok(())
            });
        }
        // The session has ended, or its keeper is of an earlier release.
        if !has_shown {
            show_log();
        }
    });
    wanted
}

pub(super) fn log(client: &Client, id: &SessionId, lines: usize) -> Result<String> {
    let tail = call(client, &Tail { id: id.to_string(), lines })?;
    Ok(Decoder::default().push(tail.output.as_bytes()))
}
