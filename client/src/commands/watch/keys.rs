//! What each key does, in each of the board's modes.

use std::{cell::Cell, path::PathBuf, time::Duration};

use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};
use tommy_proto::{
    SessionId,
    ops::{board::Row, details::Question, session},
};

use super::{
    actions::{Action, Message},
    board::{Board, Next},
    wording,
};
use crate::tui::Input;

/// A person who presses a key this soon after a question has changed had decided on the one before.
const REACTION_TIME: Duration = Duration::from_millis(600);

/// What `?` shows.
pub(super) const HELP: [(&str, &str); 17] = [
    ("up down j k", "Select a session. g and G go to the first and the last"),
    ("tab", "Select the next session that needs you"),
    ("enter", "Attach to it. Detaching (ctrl-]) returns to the board"),
    ("1 to 9, y", "Answer its question with that option, or allow its request"),
    ("a", "Read its whole question, and answer in your own words"),
    ("m", "Send it a message, which wakes it if it is idle"),
    ("n", "Start a new session"),
    ("r", "Resume it, once it has ended"),
    ("h", "Hand it to another harness, when it is at a usage limit"),
    ("s", "Stop it"),
    ("l", "Read its log"),
    ("d", "Read its diff. The left and right arrows go through its turns"),
    ("u", "Undo its last turn"),
    ("L", "Land its work"),
    ("/", "Filter by title, branch, folder, harness or state. esc clears it"),
    ("?", "Show these keys"),
    ("q", "Quit. The sessions go on"),
];

/// Each names its session, so that what is typed goes to that one however the list changes meanwhile.
#[derive(Clone)]
pub(super) enum Mode {
    Browsing,
    Filtering(Input),
    Answering {
        id: SessionId,
        question: Question,
        input: Input,
        scroll: Scroll,
    },
    Sending {
        id: SessionId,
        input: Input,
    },
    /// A headless session needs a task to go on with.
    Resuming {
        id: SessionId,
        input: Input,
    },
    Starting(NewSession),
    Confirming {
        id: SessionId,
        action: Action,
    },
    Reading {
        page: Page,
        scroll: Scroll,
    },
}

/// The first of each list is the one that is chosen.
#[derive(Clone)]
pub(super) struct NewSession {
    pub harnesses: Vec<String>,
    pub folders: Vec<PathBuf>,
    pub isolate: bool,
    pub input: Input,
}

#[derive(Clone)]
pub(super) enum Page {
    Help,
    Text { title: String, lines: Vec<String> },
    Diff(DiffPage),
}

#[derive(Clone)]
pub(super) struct DiffPage {
    pub id: SessionId,
    pub title: String,
    pub lines: Vec<String>,
    /// `None` for all of them together.
    pub turn: Option<u32>,
    /// Those that changed files.
    pub turns: Vec<u32>,
}

impl DiffPage {
    /// The whole diff comes before the first turn and after the last.
    fn turn_beside(&self, arrow: KeyCode) -> Option<u32> {
        let mut turns = self.turns.iter().copied();
        match arrow {
            KeyCode::Right => turns.find(|&turn| Some(turn) > self.turn),
            _ => turns.rfind(|&turn| self.turn.is_none_or(|shown| turn < shown)),
        }
    }
}

/// The first line in view. Drawing keeps it within the text.
pub(super) type Scroll = Cell<usize>;

impl Board {
    pub(super) fn press(&mut self, event: &Event) -> Next {
        let key = match event {
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => match key.code {
                KeyCode::Char('c') => return Next::Quit,
                KeyCode::Char('t') => KeyCode::BackTab,
                // Only a line of input has a use for the others.
                _ => KeyCode::Null,
            },
            Event::Key(key) => key.code,
            Event::Paste(_) => KeyCode::Null,
            _ => return Next::Stay,
        };
        self.message = None;
        let page = usize::from(self.drawn.size.get().1.saturating_sub(5));
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key) {
            (Mode::Browsing, key) => return self.browse(key),
            (Mode::Filtering(_), KeyCode::Esc) => self.filter.clear(),
            // The user has picked a session, so no key is on its way to an earlier question.
            (Mode::Filtering(_), KeyCode::Enter) => self.question_left_at = None,
            (_, KeyCode::Esc) => {}
            (Mode::Confirming { id, action }, KeyCode::Char('y')) => self.carry_out(action, id),
            (Mode::Confirming { .. }, _) => {}
            (Mode::Reading { page: Page::Diff(diff), .. }, KeyCode::Left | KeyCode::Right) => {
                self.read_diff(&diff.id, diff.turn_beside(key));
            }
            (Mode::Reading { page: text, scroll }, key) => {
                if scroll_by_arrows(&scroll, as_arrow(key), page) {
                    self.mode = Mode::Reading { page: text, scroll };
                }
            }
            (mode, KeyCode::Enter) => self.submit(mode),
            (mode, key) => self.mode = self.edited(mode, key, event, page),
        }
        Next::Stay
    }

    fn edited(&mut self, mut mode: Mode, key: KeyCode, event: &Event, page: usize) -> Mode {
        match (&mut mode, key) {
            (Mode::Filtering(_), KeyCode::Up | KeyCode::Down) => self.move_selection(key),
            (Mode::Filtering(input), _) => {
                input.edit(event);
                self.filter = input.text();
            }
            (Mode::Answering { scroll, .. }, KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown) => {
                scroll_by_arrows(scroll, key, page);
            }
            (Mode::Starting(new), KeyCode::Tab) => new.harnesses.rotate_left(1),
            (Mode::Starting(new), KeyCode::BackTab) => new.isolate = !new.isolate,
            (Mode::Starting(new), KeyCode::Down) => new.folders.rotate_left(1),
            (Mode::Starting(new), KeyCode::Up) => new.folders.rotate_right(1),
            (
                Mode::Starting(NewSession { input, .. })
                | Mode::Answering { input, .. }
                | Mode::Sending { input, .. }
                | Mode::Resuming { input, .. },
                _,
            ) => input.edit(event),
            (Mode::Browsing | Mode::Confirming { .. } | Mode::Reading { .. }, _) => {}
        }
        mode
    }

    fn browse(&mut self, key: KeyCode) -> Next {
        match as_arrow(key) {
            // If it quit, one Esc too many would send the next keys to the shell.
            KeyCode::Esc => self.filter.clear(),
            KeyCode::Char('q') => return Next::Quit,
            KeyCode::Char('?') => self.mode = Mode::Reading { page: Page::Help, scroll: Scroll::default() },
            KeyCode::Char('/') => self.mode = Mode::Filtering(Input::with(&self.filter)),
            KeyCode::Char('n') => self.offer_new_session(),
            key @ (KeyCode::Enter | KeyCode::Char(_)) => {
                if let Some(row) = self.selected_row().cloned() {
                    return self.act_on(&row, key);
                }
            }
            key => self.move_selection(key),
        }
        Next::Stay
    }

    fn move_selection(&mut self, key: KeyCode) {
        const PAGE: usize = 10;
        let rows = self.shown_rows();
        let Some(at) = rows.iter().position(|row| self.is_selected(row)) else { return };
        let mut round_from_next = (at + 1..rows.len()).chain(0..at);
        let to = match key {
            KeyCode::Up => at.saturating_sub(1),
            KeyCode::Down => at + 1,
            KeyCode::PageUp => at.saturating_sub(PAGE),
            KeyCode::PageDown => at + PAGE,
            KeyCode::Home => 0,
            KeyCode::End => rows.len(),
            KeyCode::Tab => round_from_next.find(|&next| wording::needs_you(rows[next])).unwrap_or(at),
            _ => at,
        };
        self.selected = Some(rows[to.min(rows.len() - 1)].session.id.clone());
        self.question_left_at = None;
    }

    fn act_on(&mut self, row: &Row, key: KeyCode) -> Next {
        let id = row.session.id.clone();
        let has_ended = row.session.state.is_final();
        let is_headless = row.session.mode == session::Mode::Headless;
        let confirming = |action| Mode::Confirming { id: id.clone(), action };
        match key.as_char().unwrap_or('\n') {
            'r' if !has_ended => self.refuse("it has not ended yet"),
            'r' if is_headless => self.mode = Mode::Resuming { id, input: Input::default() },
            'r' => self.resume(row, None, None),
            '\n' | 'l' if !row.details.managed => self.read_from_end(wording::title(row), &row.excerpt),
            'a' | 'y' | '1'..='9' | 'm' | 's' | 'h' | 'd' | 'u' | 'L' if !row.details.managed => {
                self.refuse("Tommy did not start this session, so it can only be looked at; r resumes it once it ends")
            }
            '\n' if row.session.can_attach() => return Next::Attach(id),
            '\n' | 'l' => self.read_log(row),
            key @ ('a' | 'y' | '1'..='9') => self.begin_answer(row, key),
            'm' | 's' if has_ended => self.refuse("it has ended; r resumes it"),
            'm' => self.mode = Mode::Sending { id, input: Input::default() },
            's' => self.mode = confirming(Action::Stop),
            'u' => self.mode = confirming(Action::Undo),
            'L' => self.mode = confirming(Action::Land),
            'd' => self.read_diff(&id, None),
            'h' if row.details.usage_limit.is_some() => self.carry_out(Action::HandOver, id),
            'h' => self.refuse("only a session at its usage limit is handed over"),
            _ => {}
        }
        Next::Stay
    }

    /// One key answers only a question that the user has had on the screen whole. Any other is opened to be read.
    fn begin_answer(&mut self, row: &Row, key: char) {
        let Some(question) = wording::answerable(row) else {
            return self.refuse(match wording::is_held_up(row) {
                true => "only its own terminal can answer this; enter attaches to it",
                false => "it is not asking anything; m sends it a message",
            });
        };
        if key != 'a' && self.question_left_at.is_some_and(|left| left.elapsed() < REACTION_TIME) {
            return self.refuse("the question has just changed, so that key was not taken as its answer");
        }
        let id = row.session.id.clone();
        let option = match key {
            'y' if question.is_permission => question.options.first(),
            _ => numbered_option(question, &key.to_string()),
        };
        let was_read = self.drawn.whole_question.take() == Some((id.clone(), question.id.clone()));
        match option {
            Some(option) if was_read => self.answer(id, question, option, None),
            _ => {
                let question = question.clone();
                self.mode = Mode::Answering { id, question, input: Input::default(), scroll: Scroll::default() };
            }
        }
    }

    fn submit(&mut self, mode: Mode) {
        match &mode {
            Mode::Answering { input, .. } | Mode::Sending { input, .. } if input.text().trim().is_empty() => {
                self.mode = mode;
            }
            Mode::Answering { id, question, input, .. } => {
                let typed = input.text();
                let answer = numbered_option(question, typed.trim()).unwrap_or(&typed);
                self.answer(id.clone(), question, answer, Some(mode.clone()));
            }
            Mode::Sending { id, input } => self.send(id.clone(), input.text(), mode.clone()),
            Mode::Resuming { id, input } => {
                if let Some(row) = self.row(id).cloned() {
                    self.resume(&row, Some(input.text()), Some(mode.clone()));
                }
            }
            Mode::Starting(new) => self.start(new, mode.clone()),
            Mode::Browsing | Mode::Filtering(_) | Mode::Confirming { .. } | Mode::Reading { .. } => {}
        }
    }

    fn refuse(&mut self, why: &str) {
        self.message = Some(Message::problem(why));
    }
}

fn numbered_option<'a>(question: &'a Question, typed: &str) -> Option<&'a String> {
    question.options.get(typed.parse::<usize>().ok()?.checked_sub(1)?)
}

fn as_arrow(key: KeyCode) -> KeyCode {
    match key {
        KeyCode::Char('k') => KeyCode::Up,
        KeyCode::Char('j') => KeyCode::Down,
        KeyCode::Char('g') => KeyCode::Home,
        KeyCode::Char('G') => KeyCode::End,
        other => other,
    }
}

/// Returns whether the key is one that scrolls.
fn scroll_by_arrows(scroll: &Scroll, key: KeyCode, page: usize) -> bool {
    scroll.set(match key {
        KeyCode::Up => scroll.get().saturating_sub(1),
        KeyCode::Down => scroll.get().saturating_add(1),
        KeyCode::PageUp => scroll.get().saturating_sub(page),
        KeyCode::PageDown => scroll.get().saturating_add(page),
        KeyCode::Home => 0,
        KeyCode::End => usize::MAX,
        _ => return false,
    });
    true
}
