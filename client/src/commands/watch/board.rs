//! The board's state, and the loop that draws it again after each event.

use std::{
    cell::Cell,
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    time::{Duration, Instant},
};

use tommy_proto::{
    Result, SessionId,
    ops::{board::Row, session::Terminal},
    sibling_binary,
};

use super::{
    actions::{Message, Outcome},
    draw,
    feeds::{self, Event, Preview},
    keys::Mode,
    overview::{self, Others, RECENT_SESSIONS},
    wording::{self, Status},
};
use crate::{attach::terminal, connection::Client, tui::FullScreen};

/// Ages are shown in whole minutes, and nothing else changes without an event.
const AGES_CHANGE: Duration = Duration::from_secs(60);
/// The feeds wait once this many events are unread, as they are while the user is attached to a session.
const UNREAD_EVENTS: usize = 16;

pub(super) struct Board {
    pub client: Client,
    pub events: SyncSender<Event>,
    /// This terminal as it was before the board took it over. A new session gets one like it.
    pub terminal: Terminal,
    managed: Vec<Row>,
    unmanaged: Vec<Row>,
    pub others: Others,
    /// Every session, in the order shown.
    pub rows: Vec<Row>,
    pub filter: String,
    /// It is an id and not a position, so that a key never lands on a session that has moved into the row.
    pub selected: Option<SessionId>,
    /// A session that has just been started, and is selected once it is listed.
    awaited: Option<SessionId>,
    pub preview: Option<Preview>,
    /// Whose preview is followed, and whether that session has ended. Dropping the sender ends the feed.
    preview_feed: Option<((SessionId, bool), Sender<()>)>,
    /// When the selected question last went away by itself. A key that was meant for it may still be on its way.
    pub question_left_at: Option<Instant>,
    pub mode: Mode,
    pub message: Option<Message>,
    pub is_connected: bool,
    pub drawn: Drawn,
}

/// What keys need to know of the latest drawing.
#[derive(Default)]
pub(super) struct Drawn {
    /// The columns and rows of the whole screen.
    pub size: Cell<(u16, u16)>,
    pub preview_width: Cell<u16>,
    pub first_list_line: Cell<usize>,
    /// The question that was on the screen from its first line to its last. Only that can be answered with one key.
    pub whole_question: Cell<Option<(SessionId, String)>>,
}

pub(super) enum Next {
    Stay,
    Attach(SessionId),
    Quit,
}

pub(super) fn run(client: &Client) -> Result<()> {
    let managed = overview::recent_sessions(&mut client.connect()?, &client.caller)?;
    let (sender, events) = mpsc::sync_channel(UNREAD_EVENTS);
    let mut board = Board::new(client, sender);
    board.apply(Event::Sessions(managed));
    let mut screen = FullScreen::enter()?;
    feeds::start(client, &board.events)?;
    loop {
        let (Next::Attach(id), _keyboard) = board.show(&mut screen, &events)? else { return Ok(()) };
        drop(screen);
        board.message = attach(&id)?;
        screen = FullScreen::enter()?;
    }
}

/// It takes a process of its own, since an attachment's threads hold on to the keyboard until they exit.
fn attach(id: &SessionId) -> Result<Option<Message>> {
    let mut attach = Command::new(sibling_binary("tommy")?);
    let ended = attach.args(["attach", id.as_str()]).stdin(Stdio::inherit()).stdout(Stdio::inherit()).output()?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    Ok((!ended.status.success() && !complaint.is_empty()).then(|| Message::problem(complaint)))
}

impl Board {
    fn new(client: &Client, events: SyncSender<Event>) -> Self {
        Self {
            client: client.clone(),
            events,
            terminal: terminal::describe(),
            managed: Vec::new(),
            unmanaged: Vec::new(),
            others: Others::default(),
            rows: Vec::new(),
            filter: String::new(),
            selected: None,
            awaited: None,
            preview: None,
            preview_feed: None,
            question_left_at: None,
            mode: Mode::Browsing,
            message: None,
            is_connected: true,
            drawn: Drawn::default(),
        }
    }

    /// Runs until the board has to give up the terminal. No key is read while the returned sender lives.
    fn show(&mut self, screen: &mut FullScreen, events: &Receiver<Event>) -> Result<(Next, Option<Sender<()>>)> {
        loop {
            self.follow_selection();
            screen.draw(|frame| draw::board(frame, self))?;
            let first = events.recv_timeout(AGES_CHANGE).ok();
            for event in first.into_iter().chain(events.try_iter()).take(UNREAD_EVENTS) {
                match event {
                    Event::Quit => return Ok((Next::Quit, None)),
                    Event::Terminal(input, keyboard) => match self.press(&input) {
                        Next::Stay => self.keep_selection_in_view(),
                        next => return Ok((next, Some(keyboard))),
                    },
                    other => self.apply(other),
                }
            }
        }
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Sessions(rows) => {
                self.managed = rows;
                self.is_connected = true;
            }
            Event::Unmanaged(rows) => self.unmanaged = rows,
            Event::Others(others) => self.others = others,
            Event::Outcome(outcome) => self.take_outcome(outcome),
            Event::DaemonGone => self.is_connected = false,
            Event::Preview(id, preview) if self.selected.as_ref() == Some(&id) => return self.preview = Some(preview),
            Event::Preview(..) | Event::Terminal(..) | Event::Quit => return,
        }
        let before = self.selected_question();
        self.arrange();
        if before.is_some() && before != self.selected_question() {
            self.question_left_at = Some(Instant::now());
        }
    }

    fn selected_question(&self) -> Option<(SessionId, String)> {
        let row = self.selected_row()?;
        Some((row.session.id.clone(), row.details.question.as_ref()?.id.clone()))
    }

    fn take_outcome(&mut self, Outcome { message, started, draft }: Outcome) {
        self.message = Some(message);
        self.awaited = started;
        if let (Some(draft), Mode::Browsing) = (draft, &self.mode) {
            self.mode = *draft;
        }
    }

    /// Puts what needs the user first. Otherwise rows keep the order in which their sessions began.
    fn arrange(&mut self) {
        let goes_on_in = |row: &Row, other: &Row| match row.details.managed || row.session.state.is_final() {
            true => row.session.state.is_final() && other.session.resumed_from.as_ref() == Some(&row.session.id),
            // A new session of Tommy's looks like an outside one until its harness has said which conversation it has.
            false => !other.session.state.is_final() && other.session.native_id == row.session.native_id,
        };
        let all = self.managed.iter().chain(&self.unmanaged);
        self.rows = all.filter(|row| !self.managed.iter().any(|other| goes_on_in(row, other))).cloned().collect();
        self.others.costs.fill_in(&mut self.rows);
        self.rows.sort_by_key(|row| {
            let rank = [wording::is_held_up(row), wording::needs_you(row), Status::of(row) == Status::Idle];
            let ended_ago = row.session.ended_at.map(std::cmp::Reverse);
            (ended_ago, rank.map(|comes_first| !comes_first), row.session.created_at)
        });
        let live = self.rows.iter().filter(|row| row.session.ended_at.is_none()).count();
        self.rows.truncate(live + RECENT_SESSIONS as usize);
        if let Some(started) = self.awaited.take_if(|id| self.rows.iter().any(|row| row.session.id == *id)) {
            self.selected = Some(started);
            self.filter.clear();
        }
        self.keep_selection_in_view();
    }

    fn keep_selection_in_view(&mut self) {
        let shown = self.shown_rows();
        let row = shown.iter().find(|row| self.is_selected(row)).or(shown.first());
        self.selected = row.map(|row| row.session.id.clone());
    }

    fn follow_selection(&mut self) {
        let row = self.selected_row().filter(|row| row.details.managed);
        let wanted = row.map(|row| (row.session.id.clone(), row.session.state.is_final()));
        if wanted.as_ref() != self.preview_feed.as_ref().map(|(followed, _)| followed) {
            self.preview = None;
            self.preview_feed = wanted.map(|(id, has_ended)| {
                ((id.clone(), has_ended), feeds::follow_preview(&self.client, id, &self.events))
            });
        }
    }

    /// The rows that have every word of the filter.
    pub(super) fn shown_rows(&self) -> Vec<&Row> {
        let filter = self.filter.to_lowercase();
        let matches = |row: &&Row| {
            let Row { session, details, .. } = row;
            let names = [&details.branch, &session.ticket].map(|name| name.as_deref().unwrap_or_default()).join(" ");
            let words = [wording::title(row), wording::folder(row), names].join(" ");
            let words = format!("{words} {} {} {}", session.id, session.harness, Status::of(row).word()).to_lowercase();
            filter.split_whitespace().all(|word| words.contains(word))
        };
        self.rows.iter().filter(|row| filter.is_empty() || matches(row)).collect()
    }

    pub(super) fn is_selected(&self, row: &Row) -> bool {
        self.selected.as_ref() == Some(&row.session.id)
    }

    pub(super) fn selected_row(&self) -> Option<&Row> {
        self.row(self.selected.as_ref()?)
    }

    pub(super) fn row(&self, id: &SessionId) -> Option<&Row> {
        self.rows.iter().find(|row| row.session.id == *id)
    }
}
