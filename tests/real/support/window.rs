use std::{
    process::Command,
    time::{Duration, Instant},
};

use super::Harness;
use crate::support::{Sandbox, Terminal, is_alive};

/// A harness's interface, in a terminal that answers its queries.
pub struct Window<'a> {
    user: &'a Sandbox,
    pub terminal: Terminal,
    harness: Harness,
    answered: usize,
}

impl<'a> Window<'a> {
    pub fn open(user: &'a Sandbox, harness: Harness, args: &[&str]) -> Self {
        Self::of(user, harness, &[&["--harness", harness.name()], args].concat())
    }

    pub fn of(user: &'a Sandbox, harness: Harness, command: &[&str]) -> Self {
        Self::running(user, harness, &mut user.command(command))
    }

    pub fn running(user: &'a Sandbox, harness: Harness, command: &mut Command) -> Self {
        Self { user, terminal: Terminal::sized(command, 50, 160), harness, answered: 0 }
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&str) -> bool) {
        let answered = &mut self.answered;
        self.terminal.until(what, |terminal| {
            let fresh = String::from_utf8_lossy(&terminal.raw[*answered..]).into_owned();
            *answered = terminal.raw.len();
            for (query, answer) in [("\x1b[6n", "\x1b[1;1R"), ("\x1b[c", "\x1b[?62c")] {
                terminal.send(answer.repeat(fresh.matches(query).count()));
            }
            holds(&terminal.screen().contents())
        });
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.until(text, |screen| screen.contains(text));
    }

    #[track_caller]
    pub fn await_ready(&mut self) {
        self.expect(match self.harness {
            Harness::Claude => "❯",
            Harness::Codex => "GPT-",
            Harness::Aider => "\n> ",
            Harness::Goose => "Enter to send",
            Harness::Opencode => "Ask anything",
            Harness::Gemini => "Type your message",
            Harness::Copilot | Harness::Vibe => "scripted",
            Harness::Hermes => "❯",
        });
    }

    /// As a paste, since several harnesses take an Enter that follows fast typing for a line break.
    #[track_caller]
    pub fn type_text(&mut self, text: &str) {
        self.terminal.send(format!("\x1b[200~{text}\x1b[201~"));
        self.expect(text);
    }

    #[track_caller]
    pub fn submit(&mut self, text: &str) {
        self.await_ready();
        self.type_text(text);
        self.terminal.send("\r");
    }

    #[track_caller]
    pub fn ask(&mut self, text: &str, answer: &str) {
        self.submit(text);
        if matches!(self.harness, Harness::Claude | Harness::Codex) {
            // A harness with hooks is journalled after each turn, which also shows that the turn is over.
            let user = self.user;
            self.expect(answer);
            self.until("the turn to be journalled", |_| user.tommy(&["export"]).stdout.contains(answer));
        } else {
            // Gemini ignores an Enter that comes soon after a paste.
            self.press_until(&["", "", "\r"], answer, |terminal| terminal.screen().contents().contains(answer));
        }
    }

    /// Codex refuses a slash command until its Stop hook has returned.
    #[track_caller]
    pub fn submit_when_idle(&mut self, command: &str) {
        let user = self.user;
        let is_working = || user.json(&["ps"]).as_array().unwrap().iter().any(|row| row["activity"] == "working");
        self.until("the turn to end", |_| !is_working());
        self.submit(command);
    }

    /// Goes round these keys at a person's pace.
    #[track_caller]
    pub fn press_until(&mut self, keys: &[&str], what: &str, holds: impl Fn(&Terminal) -> bool) {
        let (mut next, mut keys) = (Instant::now(), keys.iter().cycle());
        self.terminal.until(what, |terminal| {
            if Instant::now() >= next {
                terminal.send(keys.next().unwrap());
                next = Instant::now() + Duration::from_millis(700);
            }
            holds(terminal)
        });
    }

    /// No harness says when it takes commands again after a turn, so this tries until one is taken.
    #[track_caller]
    pub fn quit(self) {
        let command = if matches!(self.harness, Harness::Codex | Harness::Gemini) { "/quit" } else { "/exit" };
        self.leave_by(command);
    }

    #[track_caller]
    pub fn leave_by(mut self, command: &str) {
        let pasted = format!("\x1b[200~{command}\x1b[201~");
        self.press_until(&[&pasted, "\r", "", "\x15"], "the harness to quit", |terminal| !is_alive(terminal.pid()));
        assert_eq!(self.terminal.exit_code(), 0, "{}", self.terminal.screen().contents());
    }
}
