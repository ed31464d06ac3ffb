//! Puts a foreground run's questions to the person who is watching it.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    os::fd::AsFd,
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::termios::{FlushArg, tcflush},
    unistd::{getpgrp, tcgetpgrp},
};
use tommy_proto::{
    Result, SessionId,
    ops::{
        daemon::Changes,
        session::{Get, State, Steer, Steering},
    },
};

use crate::{cli::Cli, connection::retry_across_restarts, output};

/// How the keeper words a request for permission.
const PERMISSION: &str = "asks permission";
/// While a prompt is up, the session is looked at this often, in case its question has gone.
const POLL_MILLIS: u8 = 100;
/// A question that is still there this long after its answer is taken for a new one with the same words.
const ANSWER_WAIT: Duration = Duration::from_secs(2);

enum Event {
    Changed,
    Ended,
}

/// Deals with the session's questions for as long as `follow` runs.
pub(super) fn answering<T>(cli: &Cli, id: &SessionId, follow: impl FnOnce() -> T) -> T {
    let (sender, events) = mpsc::channel();
    let listener = cli.clone();
    let watched = id.clone();
    let changes = sender.clone();
    // This call never replies, so its thread ends with the process.
    thread::spawn(move || {
        retry_across_restarts(&listener.client, &watched, || {
            listener.call_with(&Changes {}, |_| Ok(changes.send(Event::Changed)?))
        })
    });
    thread::scope(|scope| {
        scope.spawn(move || Asker { cli, id, events, question: None, has_ended: false }.run());
        let followed = follow();
        let _ = sender.send(Event::Ended);
        followed
    })
}

struct Asker<'a> {
    cli: &'a Cli,
    id: &'a SessionId,
    events: Receiver<Event>,
    /// What the session is blocked on, as last seen.
    question: Option<String>,
    has_ended: bool,
}

impl Asker<'_> {
    fn run(mut self) {
        while !self.has_ended {
            let Some(question) = self.question.clone() else {
                self.await_change(Duration::MAX);
                continue;
            };
            match self.terminal().and_then(|terminal| self.ask(&terminal, &question)) {
                Some(Ok(())) => {
                    self.await_next_question(&question);
                    continue;
                }
                Some(Err(error)) => output::remark(format!("error: {error}")),
                None => self.say_how_to_answer(&question),
            }
            while self.is_asking(&question) {
                self.await_change(Duration::MAX);
            }
        }
    }

    /// Other sessions' changes come as events too, so the first event after an answer may still show its question.
    fn await_next_question(&mut self, answered: &str) {
        let began = Instant::now();
        while self.is_asking(answered) && began.elapsed() < ANSWER_WAIT {
            self.await_change(ANSWER_WAIT.saturating_sub(began.elapsed()));
        }
    }

    fn is_asking(&self, question: &str) -> bool {
        !self.has_ended && self.question.as_deref() == Some(question)
    }

    fn await_change(&mut self, timeout: Duration) {
        let Ok(first) = self.events.recv_timeout(timeout) else { return };
        self.has_ended |=
            std::iter::once(first).chain(self.events.try_iter()).any(|event| matches!(event, Event::Ended));
        if !self.has_ended {
            self.read_question();
        }
    }

    /// Reads the session's present question. It starts no daemon, which would undo a `tommy daemon stop`.
    fn read_question(&mut self) {
        let client = &self.cli.client;
        let daemon = client.connect_if_running().ok().flatten();
        let session = daemon.and_then(|mut daemon| daemon.call(&client.caller, &Get { id: self.id.to_string() }).ok());
        self.question = session.filter(|session| session.state == State::Blocked).and_then(|session| session.reason);
    }

    /// The terminal to ask on. It is /dev/tty, since standard input may have carried the task. A job in the background
    /// has none, since it would be stopped if it read the terminal.
    fn terminal(&self) -> Option<File> {
        if !io::stderr().is_terminal() || self.cli.client.caller.session().is_some() {
            return None;
        }
        File::open("/dev/tty").ok().filter(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
    }

    /// `None` if the terminal gives no answer, as after Ctrl-D. A question that goes away needs none.
    fn ask(&mut self, mut terminal: &File, question: &str) -> Option<Result<()>> {
        let is_permission = question.starts_with(PERMISSION);
        // What was typed before the question was shown is no answer to it.
        tcflush(terminal, FlushArg::TCIFLUSH).ok()?;
        let prompt = if is_permission { "Allow it? [y/N]" } else { "Your answer:" };
        output::prompt(&format!("tommy: the agent {question}\n{prompt} "));
        let mut typed = Vec::new();
        while !typed.ends_with(b"\n") {
            if poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)], POLL_MILLIS) == Ok(1) {
                let mut chunk = [0; 1024];
                let length = terminal.read(&mut chunk).ok().filter(|&length| length > 0)?;
                typed.extend(&chunk[..length]);
                // The question may have timed out a moment ago, and a yes must not go to the next one.
                self.read_question();
            }
            self.await_change(Duration::ZERO);
            if !self.is_asking(question) {
                let _ = tcflush(terminal, FlushArg::TCIFLUSH);
                output::remark("\ntommy: that question is no longer open");
                return Some(Ok(()));
            }
        }
        let message = match String::from_utf8_lossy(&typed).trim() {
            "" if is_permission => "no".to_owned(),
            "" => return self.ask(terminal, question),
            text => text.to_owned(),
        };
        Some(self.cli.call(&Steer { id: self.id.to_string(), steering: Steering::Answer { message } }).map(drop))
    }

    fn say_how_to_answer(&self, question: &str) {
        let id = self.id;
        let next = match question.starts_with(PERMISSION) {
            true => {
                format!("`tommy steer {id} answer yes` allows it, and `no` denies it; --allow CMD allows it in advance")
            }
            false => format!("`tommy steer {id} answer TEXT` answers it"),
        };
        output::remark(format!("tommy: the agent {question}\n  next: {next}"));
    }
}
