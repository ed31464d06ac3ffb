//! The full-screen browser of `tommy memory`: its state, and what each key does.

mod draw;

use std::{cell::Cell, collections::HashSet, time::Duration};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use tommy_proto::{
    Op, Result,
    frame::Kind,
    ops::{
        curate::{ConfirmMemory, ForgetSession, ListMemories, Memory, PinMemory, ShowMemory},
        daemon::Notice,
        memory::Forget,
    },
};

use super::{Listing, describe, editor};
use crate::{
    cli::Cli,
    commands::memory::forget::describe_session,
    tui::{self, FullScreen, Input},
    wording::describe_forgotten,
};

/// How many of recall's hits follow the listed memories that have the typed words.
const HITS: usize = 50;

struct Browser<'a> {
    cli: &'a Cli,
    listing: Listing,
    listed: Vec<Memory>,
    has_more: bool,
    search: Input,
    only_inferred: bool,
    /// What the search and the filter leave.
    rows: Vec<Memory>,
    selected: usize,
    /// The selected memory, and then the turns around it.
    context: Vec<Memory>,
    mode: Mode,
    message: String,
    /// Drawing keeps these within the list and the text.
    first_row: Cell<usize>,
    first_line: Cell<usize>,
    page: Cell<usize>,
}

#[derive(Clone, PartialEq)]
enum Mode {
    Browsing,
    Searching,
    Reading,
    Help,
    ForgettingMemory(String),
    ForgettingSession(String),
}

enum Next {
    Stay,
    Edit(String),
    Quit,
}

pub(super) fn run(cli: &Cli, listing: Listing) -> Result<()> {
    let mut browser = Browser::new(cli, listing);
    browser.reload()?;
    tui::restore_when_terminated()?;
    let mut screen = FullScreen::enter()?;
    loop {
        // A burst of keys is drawn once.
        if !event::poll(Duration::ZERO)? {
            browser.read_context();
            screen.draw(|frame| draw::browser(frame, &browser))?;
        }
        let next = match browser.press(&event::read()?) {
            Ok(Next::Stay) => Ok(()),
            Ok(Next::Quit) => return Ok(()),
            Ok(Next::Edit(id)) => {
                drop(screen);
                let edited = browser.edit(id);
                screen = FullScreen::enter()?;
                edited
            }
            Err(error) => Err(error),
        };
        if let Err(error) = next {
            browser.message = error.to_string();
        }
    }
}

impl<'a> Browser<'a> {
    fn new(cli: &'a Cli, listing: Listing) -> Self {
        Self {
            cli,
            listing,
            listed: Vec::new(),
            has_more: false,
            search: Input::default(),
            only_inferred: false,
            rows: Vec::new(),
            selected: 0,
            context: Vec::new(),
            mode: Mode::Browsing,
            message: String::new(),
            first_row: Cell::default(),
            first_line: Cell::default(),
            page: Cell::new(1),
        }
    }

    fn press(&mut self, event: &Event) -> Result<Next> {
        let key = match event {
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => match key.code {
                KeyCode::Char('c') => return Ok(Next::Quit),
                _ => KeyCode::Null,
            },
            Event::Key(key) => key.code,
            Event::Paste(_) => KeyCode::Null,
            _ => return Ok(Next::Stay),
        };
        self.message.clear();
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key) {
            (Mode::Browsing, key) => return self.browse(key),
            (Mode::Searching, KeyCode::Esc) => self.clear_search()?,
            (Mode::Searching, KeyCode::Enter) => {}
            (Mode::Searching, KeyCode::Up | KeyCode::Down) => {
                self.mode = Mode::Searching;
                self.select(key);
            }
            (Mode::Searching, _) => {
                self.mode = Mode::Searching;
                self.search.edit(event);
                self.selected = 0;
                self.narrow()?;
            }
            (Mode::Reading, key) => {
                if let Some(line) = moved(self.first_line.get(), key, self.page.get()) {
                    self.mode = Mode::Reading;
                    self.first_line.set(line);
                }
            }
            (Mode::ForgettingMemory(id), KeyCode::Char('y')) => self.forget(id)?,
            (Mode::ForgettingSession(id), KeyCode::Char('y')) => {
                let forgotten = self.call(&ForgetSession { id })?;
                self.changed(describe_session(&forgotten))?;
            }
            (Mode::Help | Mode::ForgettingMemory(_) | Mode::ForgettingSession(_), _) => {}
        }
        Ok(Next::Stay)
    }

    fn browse(&mut self, key: KeyCode) -> Result<Next> {
        match key {
            KeyCode::Esc if !self.search.text().is_empty() => self.clear_search()?,
            KeyCode::Char('q') | KeyCode::Esc => return Ok(Next::Quit),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char('/') => self.mode = Mode::Searching,
            KeyCode::Char('r') => self.reload()?,
            KeyCode::Char('a') => {
                self.listing.all = !self.listing.all;
                self.reload()?;
            }
            KeyCode::Char('i') => {
                self.only_inferred = !self.only_inferred;
                self.selected = 0;
                self.narrow()?;
            }
            key => match self.rows.get(self.selected).cloned() {
                Some(memory) => return self.act_on(memory, key),
                None => return Ok(Next::Stay),
            },
        }
        Ok(Next::Stay)
    }

    fn act_on(&mut self, Memory { released: hit, added }: Memory, key: KeyCode) -> Result<Next> {
        let id = hit.id;
        match key {
            KeyCode::Enter => self.mode = Mode::Reading,
            KeyCode::Char('e') => return Ok(Next::Edit(id)),
            KeyCode::Char('p') => {
                self.call(&PinMemory { id, pinned: !added.pinned })?;
                self.changed(format!("{} {}", if added.pinned { "Unpinned" } else { "Pinned" }, added.short_id))?;
            }
            KeyCode::Char('c') if added.inferred => {
                self.call(&ConfirmMemory { id })?;
                self.changed(format!("Confirmed {}", added.short_id))?;
            }
            KeyCode::Char('c') => self.message = "Only what Tommy inferred needs confirming".into(),
            // A guess costs nothing to lose, since the turn that it came from stays.
            KeyCode::Char('d') if added.inferred => self.forget(id)?,
            KeyCode::Char('d') => self.mode = Mode::ForgettingMemory(id),
            KeyCode::Char('D') => match hit.session {
                Some(session) => self.mode = Mode::ForgettingSession(session),
                None => self.message = "This memory is not from a session".into(),
            },
            key => self.select(key),
        }
        Ok(Next::Stay)
    }

    fn select(&mut self, key: KeyCode) {
        if let Some(row) = moved(self.selected, key, self.page.get()) {
            self.selected = row.min(self.rows.len().saturating_sub(1));
        }
    }

    fn edit(&mut self, id: String) -> Result<()> {
        let (memory, is_changed) = editor::edit(self.cli, id)?;
        self.changed(format!("{} {}", if is_changed { "Edited" } else { "No change to" }, memory.added.short_id))
    }

    fn forget(&mut self, id: String) -> Result<()> {
        let forgotten = self.call(&Forget { id })?;
        self.changed(describe_forgotten(&forgotten))
    }

    fn changed(&mut self, report: String) -> Result<()> {
        self.message.insert_str(0, &report);
        self.reload()
    }

    fn clear_search(&mut self) -> Result<()> {
        self.search = Input::default();
        self.selected = 0;
        self.narrow()
    }

    /// The selection stays on its memory, or in its place if that has gone.
    fn reload(&mut self) -> Result<()> {
        let selected = self.rows.get(self.selected).map(|memory| memory.id.clone());
        let list = self.call(&ListMemories { all: self.listing.all, search: None, limit: self.listing.limit })?;
        self.listed = list.memories;
        self.has_more = list.has_more;
        self.context.clear();
        self.narrow()?;
        let place = self.rows.iter().position(|memory| Some(&memory.id) == selected.as_ref());
        self.selected = place.unwrap_or(self.selected).min(self.rows.len().saturating_sub(1));
        Ok(())
    }

    /// Recall knows only whole words, so the list itself is matched too, which finds a word that is half typed.
    fn narrow(&mut self) -> Result<()> {
        let search = self.search.text().trim().to_owned();
        let typed = search.to_lowercase();
        let has_the_words = |memory: &&Memory| {
            let text = format!("{} {} {} {}", memory.id, memory.kind, memory.source, memory.text).to_lowercase();
            typed.split_whitespace().all(|word| text.contains(word))
        };
        let mut rows: Vec<Memory> = self.listed.iter().filter(has_the_words).cloned().collect();
        if !search.is_empty() {
            rows.extend(self.call(&ListMemories { all: true, search: Some(search), limit: HITS })?.memories);
        }
        let mut ids = HashSet::new();
        rows.retain(|memory| (memory.added.inferred || !self.only_inferred) && ids.insert(memory.id.clone()));
        self.rows = rows;
        Ok(())
    }

    fn read_context(&mut self) {
        let selected = self.rows.get(self.selected).cloned();
        if selected.as_ref().map(|memory| &memory.id) == self.context.first().map(|memory| &memory.id) {
            return;
        }
        self.first_line.set(0);
        // Something else may have forgotten it since it was listed.
        let shown = selected.map(|memory| self.call(&ShowMemory { id: memory.id.clone() }).unwrap_or(vec![memory]));
        self.context = shown.unwrap_or_default();
    }

    /// A warning goes in the message, since printing it would spoil the screen.
    fn call<O: Op>(&mut self, op: &O) -> Result<O::Reply> {
        let client = &self.cli.client;
        client.connect()?.call_with(&client.caller, op, &mut |frame| {
            if frame.kind == Kind::Event
                && let Ok(Notice::Warning(warning)) = frame.parse()
            {
                self.message += &format!(" Warning: {warning}");
            }
            Ok(())
        })
    }
}

/// Where a key moves a position, if it is one that moves. The result may be past the end.
fn moved(from: usize, key: KeyCode, page: usize) -> Option<usize> {
    Some(match key {
        KeyCode::Up | KeyCode::Char('k') => from.saturating_sub(1),
        KeyCode::Down | KeyCode::Char('j') => from.saturating_add(1),
        KeyCode::PageUp => from.saturating_sub(page),
        KeyCode::PageDown => from.saturating_add(page),
        KeyCode::Home | KeyCode::Char('g') => 0,
        KeyCode::End | KeyCode::Char('G') => usize::MAX,
        _ => return None,
    })
}
