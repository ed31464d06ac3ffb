//! Stores a session's output.

use std::{borrow::Cow, cell::RefCell, path::Path};

use crate::{
    base::redact::{Redactor, Stream},
    run::keeper::state::wake,
    state::session::output::{PendingOutput, Writer},
};

/// Enough for the last error message of a failed harness.
const ERROR_TAIL: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Output,
    Errors,
}

pub(crate) struct Recorder {
    pub redactor: &'static Redactor,
    writer: RefCell<Writer>,
    /// One for each channel, so that a secret is still whole when the other channel interrupts it.
    streams: RefCell<[Stream; 2]>,
    pub error_tail: RefCell<String>,
}

impl Recorder {
    pub(crate) fn new(session_dir: &Path, redactor: &'static Redactor) -> Self {
        let streams = [(); 2].map(|()| Stream::new(redactor.clone())).into();
        Self { redactor, writer: Writer::new(session_dir).into(), streams, error_tail: RefCell::default() }
    }

    pub(crate) fn length(&self) -> u64 {
        self.writer.borrow().length()
    }

    pub(crate) fn record(&self, channel: Channel, bytes: &[u8]) {
        self.store(channel, &self.streams.borrow_mut()[channel as usize].push(bytes));
        wake();
    }

    /// Adds a line that Tommy composed.
    pub(crate) fn record_line(&self, line: &str) {
        self.store(Channel::Output, &format!("{}\n", self.redactor.redact(line).trim_end()));
        wake();
    }

    /// Stores any unfinished lines.
    pub(crate) fn finish(&self) {
        for channel in [Channel::Output, Channel::Errors] {
            let rest = self.streams.borrow_mut()[channel as usize].finish();
            self.store(channel, &if rest.is_empty() || rest.ends_with('\n') { rest } else { rest + "\n" });
        }
    }

    /// The output that is not stored yet: unfinished lines, and then the text that is still on the `screen`.
    pub(crate) fn pending(&self, screen: &str) -> PendingOutput {
        let streams = self.streams.borrow();
        let unfinished = streams.iter().map(|stream| Cow::from(stream.pending()));
        let parts: Vec<_> = unfinished.chain([self.redactor.redact(screen)]).filter(|part| !part.is_empty()).collect();
        PendingOutput { stored: self.length(), text: parts.join("\n") }
    }

    fn store(&self, channel: Channel, text: &str) {
        if text.is_empty() {
            return;
        }
        // On a full disk the output is lost, so that the agent can work on.
        let _ = self.writer.borrow_mut().append(text);
        if channel == Channel::Errors {
            keep_tail(&mut self.error_tail.borrow_mut(), text, ERROR_TAIL);
        }
    }
}

/// Appends `text`, and keeps the last `limit` bytes.
pub(crate) fn keep_tail(tail: &mut String, text: &str, limit: usize) {
    tail.push_str(&text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]);
    tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(limit)));
}
