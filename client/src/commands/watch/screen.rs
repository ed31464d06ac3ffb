//! The full-screen form of `tommy watch`. It asks the daemon again only when the daemon says that something changed.

use std::{
    process::Command,
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers},
    layout::{Constraint, Layout},
    style::Stylize,
    text::Line,
    widgets::{Paragraph, Wrap},
};
use tommy_proto::{
    Op, Result, SessionId,
    ops::{
        daemon::Changes,
        session::{Steer, Steering, Tail},
    },
    sibling_binary, text,
};

use super::{overview::Overview, view};
use crate::{cli::Cli, connection::Client, output::Decoder};

/// The screen is drawn this often, so that ages move with the clock and a burst of changes is shown as one.
const TICK: Duration = Duration::from_millis(250);

struct Screen<'a> {
    client: &'a Client,
    overview: Overview,
    /// It is an id and not a row, so that a key never lands on a session that has moved into the row.
    selected: Option<SessionId>,
    mode: Mode,
    /// The outcome of the last key, or why the picture is out of date.
    message: Option<String>,
}

enum Mode {
    Browsing,
    Logs(String),
    Answering(String),
    ConfirmingStop,
}

enum Next {
    Stay,
    Attach(SessionId),
    Quit,
}

pub(super) fn run(cli: &Cli, overview: Overview) -> Result<()> {
    let changes = follow_changes(cli.client.clone());
    let mut screen = Screen { client: &cli.client, overview, selected: None, mode: Mode::Browsing, message: None };
    loop {
        let next = screen.show(&mut ratatui::try_init()?, &changes);
        ratatui::try_restore()?;
        let Next::Attach(id) = next? else { return Ok(()) };
        // A process of its own, since an attachment's threads hold on to the keyboard until they exit.
        let attach = Command::new(sibling_binary("tommy")?).args(["attach", id.as_str()]).status()?;
        screen.message = (!attach.success()).then(|| format!("`tommy attach {id}` ended with {attach}"));
    }
}

/// Gives `true` for a change, and `false` when the daemon has gone. It never starts one.
fn follow_changes(client: Client) -> Receiver<bool> {
    let (sender, changes) = mpsc::channel();
    thread::spawn(move || {
        loop {
            if let Ok(Some(mut daemon)) = client.connect_if_running() {
                let _ = daemon.call_with(&client.caller, &Changes {}, &mut |_| Ok(sender.send(true)?));
            }
            if sender.send(false).is_err() {
                return;
            }
            thread::sleep(Duration::from_secs(1));
        }
    });
    changes
}

impl Screen<'_> {
    fn show(&mut self, terminal: &mut DefaultTerminal, changes: &Receiver<bool>) -> Result<Next> {
        let mut is_connected = true;
        loop {
            if let Some(is_running) = changes.try_iter().last() {
                is_connected = is_running && self.read_overview();
            }
            if is_connected && matches!(self.mode, Mode::Logs(_)) {
                self.read_logs();
            }
            self.select(0);
            terminal.draw(|frame| self.draw(frame, is_connected))?;
            if event::poll(TICK)?
                && let Event::Key(key) = event::read()?
                && let next @ (Next::Attach(_) | Next::Quit) = self.press(key)
            {
                return Ok(next);
            }
        }
    }

    /// Returns whether the daemon answered.
    fn read_overview(&mut self) -> bool {
        let Ok(Some(daemon)) = self.client.connect_if_running() else { return false };
        let Ok(overview) = Overview::read(daemon, &self.client.caller) else { return false };
        self.overview = overview;
        true
    }

    fn draw(&self, frame: &mut Frame, is_connected: bool) {
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        let id = self.selected.as_ref().map_or("", SessionId::as_str);
        if let Mode::Logs(output) = &self.mode {
            let hidden = output.lines().count().saturating_sub(body.height.into());
            frame.render_widget(Paragraph::new(output.lines().skip(hidden).map(Line::from).collect::<Vec<_>>()), body);
        } else if let (Mode::Answering(_), Some(question)) = (&self.mode, self.question()) {
            frame.render_widget(Paragraph::new(question.yellow()).wrap(Wrap { trim: false }), body);
        } else {
            let lines = view::lines(&self.overview, body.width.into(), body.height.into(), self.selected.as_ref());
            frame.render_widget(Paragraph::new(lines), body);
        }
        let prompt = match (&self.mode, &self.message) {
            _ if !is_connected => "tommyd is not running, so this is out of date   q quit".red(),
            (Mode::Answering(draft), _) => format!("answer to {id}: {draft}_").bold(),
            (Mode::ConfirmingStop, _) => format!("stop {id}? [y/N]").bold(),
            (Mode::Logs(_), _) => format!("output of {id}   any key returns").dim(),
            (Mode::Browsing, Some(message)) => text::one_line(message, 400).yellow(),
            (Mode::Browsing, None) => "up/down select   enter attach   l logs   a answer   s stop   q quit".dim(),
        };
        frame.render_widget(Line::from(prompt), footer);
        if self.client.caller.process.env.get_os("NO_COLOR").is_some() {
            frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = ratatui::style::Color::Reset);
        }
    }

    /// What the selected session asks, whole: the end of a command matters as much as its start.
    fn question(&self) -> Option<String> {
        let asked =
            self.overview.waiting.iter().find(|item| item.session.is_some() && item.session == self.selected)?;
        Some(text::one_line(&asked.what, usize::MAX))
    }

    fn press(&mut self, key: KeyEvent) -> Next {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char('c') {
            return Next::Quit;
        }
        match (std::mem::replace(&mut self.mode, Mode::Browsing), key.code) {
            (Mode::Browsing, KeyCode::Char('q') | KeyCode::Esc) => return Next::Quit,
            (Mode::Browsing, KeyCode::Down | KeyCode::Char('j')) => self.select(1),
            (Mode::Browsing, KeyCode::Up | KeyCode::Char('k')) => self.select(-1),
            _ if self.selected.is_none() => {}
            (Mode::Browsing, KeyCode::Enter) => return self.attach(),
            (Mode::Browsing, KeyCode::Char('l')) => self.read_logs(),
            (Mode::Browsing, KeyCode::Char('a')) => self.mode = Mode::Answering(String::new()),
            (Mode::Browsing, KeyCode::Char('s')) => self.mode = Mode::ConfirmingStop,
            (Mode::ConfirmingStop, KeyCode::Char('y')) => self.steer(Steering::Abort),
            (Mode::Answering(message), KeyCode::Enter) => self.steer(Steering::Answer { message }),
            (Mode::Answering(mut draft), code) if code != KeyCode::Esc => {
                draft.extend(code.as_char().filter(|&typed| !text::is_terminal_control(typed)));
                if code == KeyCode::Backspace {
                    draft.pop();
                }
                self.mode = Mode::Answering(draft);
            }
            _ => {}
        }
        Next::Stay
    }

    /// With nothing selected, it picks the first session that waits, or else the first.
    fn select(&mut self, step: isize) {
        let sessions = &self.overview.sessions;
        let position = |id: &SessionId| sessions.iter().position(|each| each.session.id == *id);
        let index = match self.selected.as_ref().and_then(position) {
            Some(index) => index.saturating_add_signed(step).min(sessions.len() - 1),
            // A draft answer or a question about stopping belongs to the session that has gone from the list.
            None => {
                self.mode = Mode::Browsing;
                self.overview.waiting.iter().find_map(|item| position(item.session.as_ref()?)).unwrap_or(0)
            }
        };
        self.selected = sessions.get(index).map(|each| each.session.id.clone());
    }

    /// A session that has no terminal shows its output instead.
    fn attach(&mut self) -> Next {
        let mut sessions = self.overview.sessions.iter().map(|each| &each.session);
        if let Some(session) = sessions.find(|each| Some(&each.id) == self.selected.as_ref() && each.can_attach()) {
            return Next::Attach(session.id.clone());
        }
        self.read_logs();
        Next::Stay
    }

    fn read_logs(&mut self) {
        /// Limit (command line): Lines of output in `tommy watch`. Earlier ones are in `tommy logs`.
        const LINES: usize = 200;
        let tail = self.call(|id| Tail { id, lines: LINES });
        self.mode = tail.map_or(Mode::Browsing, |tail| {
            Mode::Logs(Decoder::default().push(tail.output.as_bytes()).replace('\t', "    "))
        });
    }

    fn steer(&mut self, steering: Steering) {
        if let Some(steered) = self.call(|id| Steer { id, steering }) {
            self.message = steered.note;
        }
    }

    /// Calls about the selected session, and shows a failure in the footer.
    fn call<O: Op>(&mut self, op: impl FnOnce(String) -> O) -> Option<O::Reply> {
        let op = op(self.selected.as_ref()?.to_string());
        let reply =
            self.client.connect_if_running().transpose()?.and_then(|mut daemon| daemon.call(&self.client.caller, &op));
        reply.map_err(|error| self.message = Some(error.message)).ok()
    }
}
