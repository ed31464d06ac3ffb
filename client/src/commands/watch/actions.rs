//! What the board asks of the daemon. A call that changes something runs on a thread, so the board never waits for it.

use std::{path::PathBuf, thread};

use tommy_proto::{
    Code, Error, Op, Result, SessionId,
    ops::{
        board::{Adopt, Row},
        details::Question,
        harness::ListHarnesses,
        land::Land,
        message::{AnswerQuestion, Arrival, Receipt, SendMessage},
        quota::MoveSession,
        session::{self, ExtendedLaunch, Stop, Terminal},
        workspace::{Diff, Undo},
    },
};

use super::{
    board::Board,
    feeds::{self, Event},
    keys::{DiffPage, Mode, NewSession, Page, Scroll},
    wording,
};
use crate::{
    cli::counted,
    connection::Client,
    tui::{self, Input},
};

/// Limit (command line): Lines of output in `tommy watch`. Earlier ones are in `tommy logs`.
const LOG_LINES: usize = 2000;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Stop,
    Undo,
    Land,
    HandOver,
}

impl Action {
    /// It reads on with the session's name.
    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Stop => "Stop",
            Self::Undo => "Undo the last turn of",
            Self::Land => "Land the work of",
            Self::HandOver => "Hand over",
        }
    }
}

pub(super) struct Message {
    pub text: String,
    pub is_problem: bool,
}

impl Message {
    pub(super) fn problem(text: impl ToString) -> Self {
        Self { text: text.to_string(), is_problem: true }
    }
}

pub(super) struct Outcome {
    pub message: Message,
    pub started: Option<SessionId>,
    /// What the user had typed, to be given back after a failure.
    pub draft: Option<Box<Mode>>,
}

impl Outcome {
    fn done(text: impl ToString) -> Self {
        Self { message: Message { text: text.to_string(), is_problem: false }, started: None, draft: None }
    }

    pub(super) fn failed(why: impl ToString) -> Self {
        Self { message: Message::problem(why), started: None, draft: None }
    }

    fn of_receipt(receipt: &Receipt) -> Self {
        if receipt.delivery == Arrival::NotDelivered { Self::failed(receipt) } else { Self::done(receipt) }
    }

    fn started(session: session::Session) -> Self {
        let text = format!("started {} as {}", session.harness, session.id);
        Self { started: Some(session.id), ..Self::done(text) }
    }
}

/// It starts no daemon, which would undo a `tommy daemon stop`.
pub(super) fn call<O: Op>(client: &Client, op: &O) -> Result<O::Reply> {
    let daemon = client.connect_if_running()?;
    daemon.ok_or_else(|| Error::new(Code::Unavailable, "tommyd is not running"))?.call(&client.caller, op)
}

impl Board {
    pub(super) fn answer(&mut self, id: SessionId, question: &Question, answer: &str, draft: Option<Mode>) {
        let op = AnswerQuestion { id: id.to_string(), question: question.id.clone(), answer: answer.to_owned() };
        self.in_background("answering", draft, move |client| Ok(Outcome::of_receipt(&call(client, &op)?)));
    }

    pub(super) fn send(&mut self, id: SessionId, text: String, draft: Mode) {
        let op = SendMessage { id: id.to_string(), text };
        self.in_background("sending", Some(draft), move |client| Ok(Outcome::of_receipt(&call(client, &op)?)));
    }

    pub(super) fn carry_out(&mut self, action: Action, id: SessionId) {
        let id = id.to_string();
        let terminal = Some(self.new_terminal());
        match action {
            Action::Stop => self.in_background("stopping", None, |client| {
                Ok(Outcome::done(format!("stopped {}", call(client, &Stop { id })?.id)))
            }),
            Action::Undo => self.in_background("undoing", None, |client| {
                let undone = call(client, &Undo { id, turn: None })?;
                Ok(Outcome::done(format!("undid the turn's changes to {}", counted(undone.files.len(), "file"))))
            }),
            Action::Land => self.in_background("landing, once the merged work passes the check", None, |client| {
                let landed = call(client, &Land { id, ..Land::default() })?;
                Ok(match landed.reason {
                    Some(why) if !landed.landed => {
                        Outcome::failed(format!("{why}\n{}", landed.next.unwrap_or_default()))
                    }
                    _ => Outcome::done(format!(
                        "landed on {} as {:.12}{}",
                        landed.branch.unwrap_or_default(),
                        landed.commit.unwrap_or_default(),
                        if landed.check.is_some() { "" } else { ", unchecked" }
                    )),
                })
            }),
            Action::HandOver => self.in_background("handing over", None, |client| {
                Ok(Outcome::started(call(client, &MoveSession { id, harness: None, terminal })?.session))
            }),
        }
    }

    pub(super) fn resume(&mut self, row: &Row, task: Option<String>, draft: Option<Mode>) {
        let id = row.session.id.clone();
        let mut launch = self.new_launch(row.session.mode);
        launch.task = task;
        launch.resume = Some(id.clone());
        let adopt = (!row.details.managed).then(|| Adopt { id: id.to_string(), harness: None });
        self.in_background("resuming", draft, move |client| {
            adopt.map(|adopt| call(client, &adopt)).transpose()?;
            Ok(Outcome::started(call(client, &launch)?.session))
        });
    }

    /// Offers the installed harnesses, the usual one first, and this folder and those of the sessions on the board.
    pub(super) fn offer_new_session(&mut self) {
        let mut installed = match call(&self.client, &ListHarnesses::default()) {
            Ok(known) => known.harnesses,
            Err(error) => return self.message = Some(Message::problem(error)),
        };
        installed.retain(|harness| harness.available && !harness.detect_only);
        installed.sort_by_key(|harness| !harness.active);
        if installed.is_empty() {
            return self.message =
                Some(Message::problem("no harness is installed; `tommy --list-harnesses` names them"));
        }
        let mut folders: Vec<PathBuf> = vec![self.client.caller.cwd.as_path().to_owned()];
        for folder in self.rows.iter().map(|row| &row.session.workspace) {
            if !folders.contains(folder) && !folder.starts_with(self.client.paths.home()) {
                folders.push(folder.clone());
            }
        }
        let harnesses = installed.into_iter().map(|harness| harness.name).collect();
        self.mode = Mode::Starting(NewSession { harnesses, folders, isolate: false, input: Input::default() });
    }

    /// Starts it as `tommy HARNESS` does, and leaves it detached.
    pub(super) fn start(&mut self, new: &NewSession, draft: Mode) {
        let mut launch = self.new_launch(session::Mode::Interactive);
        launch.harness = Some(new.harnesses[0].clone());
        launch.workspace = Some(new.folders[0].display().to_string());
        launch.added.lean = true;
        launch.added.isolate = new.isolate.then_some(true);
        let text = new.input.text();
        self.in_background("starting", Some(draft), move |client| {
            let session = call(client, &launch)?.session;
            if text.trim().is_empty() {
                return Ok(Outcome::started(session));
            }
            let sent = call(client, &SendMessage { id: session.id.to_string(), text: text.clone() });
            let outcome = sent.map_or_else(Outcome::failed, |receipt| Outcome::of_receipt(&receipt));
            if !outcome.message.is_problem {
                return Ok(Outcome::started(session));
            }
            // Trying again must not start a second session.
            let draft = Mode::Sending { id: session.id.clone(), input: Input::with(&text) };
            Ok(Outcome { started: Some(session.id), draft: Some(draft.into()), ..outcome })
        });
    }

    pub(super) fn read_log(&mut self, row: &Row) {
        match feeds::log(&self.client, &row.session.id, LOG_LINES) {
            Ok(log) => self.read_from_end(format!("Log of {}", wording::title(row)), &log),
            Err(error) => self.message = Some(Message::problem(error)),
        }
    }

    pub(super) fn read_from_end(&mut self, title: String, text: &str) {
        let page = Page::Text { title, lines: self.wrapped(text) };
        self.mode = Mode::Reading { page, scroll: Scroll::new(usize::MAX) };
    }

    pub(super) fn read_diff(&mut self, id: &SessionId, turn: Option<u32>) {
        match call(&self.client, &Diff { id: id.to_string(), turn }) {
            Ok(changes) if changes.files.is_empty() && changes.turns.is_empty() => {
                self.message = Some(Outcome::done("it has changed no file").message);
            }
            Ok(changes) => {
                let part = turn.map_or("Changes".into(), |turn| format!("Turn {turn}"));
                let title = format!("{part} of {}", self.row(id).map_or(id.to_string(), wording::title));
                let patch = if changes.files.is_empty() { "Its turns cancel each other out." } else { &changes.patch };
                let diff = DiffPage { id: id.clone(), title, lines: self.wrapped(patch), turn, turns: changes.turns };
                self.mode = Mode::Reading { page: Page::Diff(diff), scroll: Scroll::default() };
            }
            Err(error) => self.message = Some(Message::problem(error)),
        }
    }

    fn wrapped(&self, text: &str) -> Vec<String> {
        tui::wrap(text, self.drawn.size.get().0.into())
    }

    fn new_launch(&self, mode: session::Mode) -> ExtendedLaunch {
        let terminal = (mode == session::Mode::Interactive).then(|| self.new_terminal());
        ExtendedLaunch { released: session::Launch { mode, terminal, ..Default::default() }, added: Default::default() }
    }

    /// As wide as the preview, until the user attaches.
    fn new_terminal(&self) -> Terminal {
        let mut terminal = self.terminal.clone();
        terminal.size.cols = self.drawn.preview_width.get();
        terminal
    }

    fn in_background(
        &mut self,
        doing: &str,
        draft: Option<Mode>,
        work: impl FnOnce(&Client) -> Result<Outcome> + Send + 'static,
    ) {
        self.message = Some(Outcome::done(format!("{doing}…")).message);
        let client = self.client.clone();
        let events = self.events.clone();
        thread::spawn(move || {
            let mut outcome = work(&client).unwrap_or_else(Outcome::failed);
            if outcome.message.is_problem {
                outcome.draft = outcome.draft.or(draft.map(Box::new));
            }
            let _ = events.send(Event::Outcome(outcome));
        });
    }
}
