//! The event log: JSON lines that a keeper appends and the daemon follows from a stored offset.

use std::{
    cell::{Cell, RefCell},
    fs::File,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tommy_proto::{
    Extended,
    ops::{
        details::{Activity, Details, Question, UsageLimit},
        quota::Window,
        session::{Session, State},
    },
    text,
};

use super::event_files;
use crate::{
    base::{
        agent::{AgentEvent, Failure},
        platform::ProcessId,
        redact::Redactor,
    },
    run::keeper::state::{until, wake},
};

/// Limit (sessions): Bytes of one text in a session's event log. It is cut.
const LONGEST_TEXT: usize = 256 << 10;
/// One read returns about this much, so a long log never sits in memory whole.
const BATCH_BYTES: u64 = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started {
        harness: Option<ProcessId>,
        at: Timestamp,
    },
    Agent {
        what: AgentEvent,
    },
    /// The transcript has probably grown.
    TurnEnded,
    Status(Status),
    Checked {
        passed: bool,
    },
    /// The keeper now waits to be told whether to try again.
    AttemptFailed {
        attempt: u32,
        failure: Failure,
    },
    Ended(Ending),
    /// Written by a later release, or torn by a crash.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub blocked_on: Option<String>,
    pub attached: bool,
    pub queued_messages: u32,
}

/// The fields that have been added to events since their release.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EventAdditions {
    /// In a `Status`: the model of the user's own settings, if it runs in place of the tier's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_model: Option<String>,
    /// In a `Status`, and only in the one that is logged for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaReading>,
    /// In a `Status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<LiveDetails>,
}

/// The fields of a session's `Details` that its keeper knows.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LiveDetails {
    pub title: Option<String>,
    pub activity: Option<Activity>,
    pub activity_since: Option<Timestamp>,
    pub question: Option<Question>,
    pub last_answer: Option<String>,
    pub usage_limit: Option<UsageLimit>,
}

impl LiveDetails {
    /// A session keeps its title until it has another.
    pub(crate) fn write_to(self, details: &mut Details) {
        details.title = self.title.or(details.title.take());
        details.activity = self.activity;
        details.activity_since = self.activity_since;
        details.question = self.question;
        details.last_answer = self.last_answer;
        details.usage_limit = self.usage_limit;
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct QuotaReading {
    pub at: Timestamp,
    pub windows: Vec<Window>,
}

type ExtendedEvent = Extended<Event, EventAdditions>;
type ExtendedStatus = Extended<Status, EventAdditions>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub state: State,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub reason: Option<String>,
    pub at: Timestamp,
}

impl Ending {
    pub fn new(state: State, reason: Option<String>) -> Self {
        Self { state, exit_code: None, signal: None, reason, at: Timestamp::now() }
    }

    /// The record of `session` after it has ended in this way.
    pub(crate) fn applied_to(self, session: &Session) -> Session {
        let Self { state, exit_code, signal, reason, at } = self;
        let ended_at = Some(at);
        Session { state, exit_code, signal, reason, ended_at, attached: false, queued_messages: 0, ..session.clone() }
    }
}

pub(crate) struct EventLog {
    dir: PathBuf,
    file: RefCell<File>,
    /// The offset of that file's first byte.
    file_start: Cell<u64>,
    /// The daemon was far behind when this was last looked at.
    is_full: Cell<bool>,
    redactor: &'static Redactor,
    /// What a full disk has refused so far. It is written before anything newer.
    unwritten: RefCell<Vec<u8>>,
    /// The last status that was logged.
    status: RefCell<ExtendedStatus>,
    /// `Ended` has been logged, and the daemon reads no further.
    is_closed: Cell<bool>,
    pub length: Cell<u64>,
}

impl EventLog {
    pub(crate) fn create(session_dir: &Path, redactor: &'static Redactor) -> io::Result<Self> {
        Ok(Self {
            dir: session_dir.to_owned(),
            file: event_files::create(session_dir, 0)?.into(),
            file_start: 0.into(),
            is_full: false.into(),
            redactor,
            unwritten: RefCell::default(),
            status: RefCell::default(),
            is_closed: false.into(),
            length: 0.into(),
        })
    }

    pub(crate) fn append(&self, event: Event) {
        self.append_extended(Extended { released: event, added: EventAdditions::default() });
    }

    fn append_extended(&self, event: ExtendedEvent) {
        if self.is_closed.get() || !self.has_room_for(&event) {
            return;
        }
        self.is_closed.set(matches!(event.released, Event::Ended(_)));
        let mut json = serde_json::to_value(event).unwrap_or_default();
        redact(&mut json, self.redactor);
        self.unwritten.borrow_mut().extend(json.to_string().bytes().chain([b'\n']));
        self.flush();
    }

    /// A full log still takes what the session's state and cost depend on.
    fn has_room_for(&self, event: &Event) -> bool {
        let Event::Agent { what } = event else { return true };
        let is_talk = matches!(what, AgentEvent::Text { .. } | AgentEvent::ToolCall { .. } | AgentEvent::Notice { .. });
        if is_talk && self.is_full.get() {
            self.is_full.set(event_files::is_full(&self.dir));
        }
        !is_talk || !self.is_full.get()
    }

    /// Lets a part set its own fields of what `ps` shows, and logs the status if that has changed it.
    pub(crate) fn update_status(&self, update: impl FnOnce(&mut ExtendedStatus)) {
        let mut status = self.status.borrow().clone();
        update(&mut status);
        if self.status.replace(status.clone()) != status {
            self.append_extended(Extended { released: Event::Status(status.released), added: status.added });
        }
        wake();
    }

    pub(crate) fn append_quota(&self, windows: Vec<Window>) {
        let Extended { released, mut added } = self.status.borrow().clone();
        added.quota = Some(QuotaReading { at: Timestamp::now(), windows });
        self.append_extended(Extended { released: Event::Status(released), added });
    }

    /// Returns whether everything is written.
    pub(crate) fn flush(&self) -> bool {
        wake();
        let mut unwritten = self.unwritten.borrow_mut();
        while !unwritten.is_empty() {
            let Ok(written @ 1..) = self.file.borrow_mut().write(&unwritten) else { return false };
            unwritten.drain(..written);
            self.length.update(|length| length + written as u64);
        }
        *unwritten = Vec::new();
        let length = self.length.get();
        if length - self.file_start.get() >= event_files::FILE_BYTES
            && let Ok(next) = event_files::create(&self.dir, length)
        {
            self.file.replace(next);
            self.file_start.set(length);
            self.is_full.set(event_files::is_full(&self.dir));
        }
        true
    }

    /// The session may be waiting for the daemon's answer to an event that a full disk has refused.
    pub(crate) async fn retry_refused_writes(&self) {
        loop {
            until(|| !self.unwritten.borrow().is_empty()).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.flush();
        }
    }
}

fn redact(json: &mut Value, redactor: &Redactor) {
    // Masking Tommy's own words, or an id, would make the event unreadable.
    const VERBATIM: [&str; 11] = [
        "event",
        "type",
        "state",
        "kind",
        "at",
        "id",
        "native_id",
        "transcript",
        "activity",
        "activity_since",
        "resets_at",
    ];
    match json {
        Value::String(string) => *string = text::clip(&redactor.redact(string), LONGEST_TEXT),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => {
            let texts = fields.iter_mut().filter(|(name, _)| !VERBATIM.contains(&name.as_str()));
            texts.for_each(|(_, value)| redact(value, redactor));
        }
        _ => {}
    }
}

/// The next whole events after `offset`, each with the offset of its end.
pub fn read(session_dir: &Path, offset: u64) -> io::Result<Vec<(u64, Event)>> {
    Ok(read_extended(session_dir, offset)?.into_iter().map(|(end, event)| (end, event.released)).collect())
}

pub(crate) fn read_extended(session_dir: &Path, offset: u64) -> io::Result<Vec<(u64, ExtendedEvent)>> {
    let (offset, mut log) = match event_files::open_at(session_dir, offset) {
        Ok((offset, file)) => (offset, BufReader::new(file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let mut events = Vec::new();
    let mut end = offset;
    let mut line = Vec::new();
    while end - offset < BATCH_BYTES && log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        end += line.len() as u64;
        let unknown = Extended { released: Event::Unknown, added: EventAdditions::default() };
        events.push((end, serde_json::from_slice(&line).unwrap_or(unknown)));
        line.clear();
    }
    Ok(events)
}
