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

use crate::{cli::Cli, connection::riding_restarts, output};

/// How the keeper words a request for permission.
const PERMISSION: &str = "asks permission";
/// While a prompt is up, the session is looked at this often, in case its question has gone.
const LOOK_MILLIS: u8 = 100;
/// An answer changes nothing that can be seen if the next question has the same words, so that is waited for this long.
const SETTLING: Duration = Duration::from_secs(2);

enum News {
    Changed,
    Ended,
}

/// Deals with the session's questions for as long as `follow` runs.
pub(super) fn answering<T>(cli: &Cli, id: &SessionId, follow: impl FnOnce() -> T) -> T {
    let (sender, news) = mpsc::channel();
    let listener = Cli { client: cli.client.clone(), json: cli.json };
    let watched = id.clone();
    let changes = sender.clone();
    // This call never replies, so its thread ends with the process.
    thread::spawn(move || {
        riding_restarts(&listener.client, &watched, || {
            listener.call_with(&Changes {}, |_| Ok(changes.send(News::Changed)?))
        })
    });
    thread::scope(|scope| {
        scope.spawn(move || Asker { cli, id, news, question: None, has_ended: false }.run());
        let followed = follow();
        let _ = sender.send(News::Ended);
        followed
    })
}

struct Asker<'a> {
    cli: &'a Cli,
    id: &'a SessionId,
    news: Receiver<News>,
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

    /// Other sessions' changes come as news too, so the first news after an answer may still show its question.
    fn await_next_question(&mut self, answered: &str) {
        let began = Instant::now();
        while self.is_asking(answered) && began.elapsed() < SETTLING {
            self.await_change(SETTLING.saturating_sub(began.elapsed()));
        }
    }

    fn is_asking(&self, question: &str) -> bool {
        !self.has_ended && self.question.as_deref() == Some(question)
    }

    fn await_change(&mut self, patience: Duration) {
        let Ok(first) = self.news.recv_timeout(patience) else { return };
        self.has_ended |= std::iter::once(first).chain(self.news.try_iter()).any(|news| matches!(news, News::Ended));
        if !self.has_ended {
            self.look();
        }
    }

    /// It starts no daemon, which would undo a `tommy daemon stop`.
    fn look(&mut self) {
        let client = &self.cli.client;
        let daemon = client.connect_if_running().ok().flatten();
        let session = daemon.and_then(|mut daemon| daemon.call(&client.caller, &Get { id: self.id.to_string() }).ok());
        self.question = session.filter(|session| session.state == State::Blocked).and_then(|session| session.reason);
    }

    /// Standard input may have carried the task. A job in the background would be stopped if it read the terminal.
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
            if poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)], LOOK_MILLIS) == Ok(1) {
                let mut chunk = [0; 1024];
                let length = terminal.read(&mut chunk).ok().filter(|&length| length > 0)?;
                typed.extend(&chunk[..length]);
                // The question may have timed out a moment ago, and a yes must not go to the next one.
                self.look();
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
