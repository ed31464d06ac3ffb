//! The event log: JSON lines that a keeper appends and the daemon follows from a stored offset.

use std::{
    cell::{Cell, RefCell},
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    path::Path,
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tommy_proto::{
    Extended,
    ops::session::{Session, State},
    text,
};

use crate::{
    base::{
        agent::{AgentEvent, Failure},
        platform::ProcessId,
        redact::Redactor,
    },
    run::keeper::state::{until, wake},
};

const FILE: &str = "events.jsonl";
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
    file: File,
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
        let file = File::options().create(true).append(true).open(session_dir.join(FILE))?;
        let status = RefCell::default();
        Ok(Self { file, redactor, status, unwritten: RefCell::default(), is_closed: false.into(), length: 0.into() })
    }

    pub(crate) fn append(&self, event: Event) {
        self.append_extended(Extended { released: event, added: EventAdditions::default() });
    }

    fn append_extended(&self, event: ExtendedEvent) {
        if self.is_closed.get() {
            return;
        }
        self.is_closed.set(matches!(event.released, Event::Ended(_)));
        let mut json = serde_json::to_value(event).unwrap_or_default();
        redact(&mut json, self.redactor);
        self.unwritten.borrow_mut().extend(json.to_string().bytes().chain([b'\n']));
        self.flush();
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

    /// Returns whether everything is written.
    pub(crate) fn flush(&self) -> bool {
        wake();
        let mut unwritten = self.unwritten.borrow_mut();
        while !unwritten.is_empty() {
            let Ok(written @ 1..) = (&self.file).write(&unwritten) else { return false };
            unwritten.drain(..written);
            self.length.update(|length| length + written as u64);
        }
        *unwritten = Vec::new();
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
    const VERBATIM: [&str; 8] = ["event", "type", "state", "kind", "at", "id", "native_id", "transcript"];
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
    let mut log = match File::open(session_dir.join(FILE)) {
        Ok(file) => BufReader::new(file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    log.seek(SeekFrom::Start(offset))?;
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
