//! Puts a session's output on disk, without secrets.

use std::{borrow::Cow, path::Path};

use super::Keeper;
use crate::{
    base::redact::{Redactor, Stream},
    state::session::output::{PendingOutput, Writer},
};

/// Enough for the closing complaint of a failed harness.
const ERROR_TAIL: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Output,
    Errors,
}

pub(super) struct Recorder {
    writer: Writer,
    /// One for each channel, so that a secret is still whole when the other channel interrupts it.
    streams: [Stream; 2],
    error_tail: String,
}

impl Recorder {
    pub(super) fn new(session_dir: &Path, redactor: &Redactor) -> Self {
        let streams = [(); 2].map(|()| Stream::new(redactor.clone()));
        Self { writer: Writer::new(session_dir), streams, error_tail: String::new() }
    }

    pub(super) fn length(&self) -> u64 {
        self.writer.length()
    }

    /// Stores any unfinished lines.
    pub(super) fn finish(&mut self) {
        for channel in [Channel::Output, Channel::Errors] {
            let rest = self.streams[channel as usize].finish();
            self.store(channel, &if rest.is_empty() || rest.ends_with('\n') { rest } else { rest + "\n" });
        }
    }

    pub(super) fn take_error_tail(&mut self) -> String {
        std::mem::take(&mut self.error_tail)
    }

    fn store(&mut self, channel: Channel, text: &str) {
        if text.is_empty() {
            return;
        }
        // A full disk costs the stored output, and never the agent's work.
        let _ = self.writer.append(text);
        if channel == Channel::Errors {
            keep_tail(&mut self.error_tail, text, ERROR_TAIL);
        }
    }
}

/// Appends `text`, and keeps the last `limit` bytes.
pub(super) fn keep_tail(tail: &mut String, text: &str, limit: usize) {
    tail.push_str(&text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]);
    tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(limit)));
}

impl Keeper {
    pub(super) fn record(&self, channel: Channel, bytes: &[u8]) {
        let mut output = self.output.borrow_mut();
        let lines = output.streams[channel as usize].push(bytes);
        output.store(channel, &lines);
        self.wake();
    }

    /// Adds a line that Tommy composed.
    pub(super) fn record_line(&self, line: &str) {
        self.output.borrow_mut().store(Channel::Output, &format!("{}\n", self.redactor.redact(line).trim_end()));
        self.wake();
    }

    pub(super) fn pending_output(&self) -> PendingOutput {
        let output = self.output.borrow();
        let screen = self.console.unrecorded_text();
        let unfinished = output.streams.iter().map(|stream| Cow::from(stream.pending()));
        let parts: Vec<_> = unfinished.chain([self.redactor.redact(&screen)]).filter(|part| !part.is_empty()).collect();
        PendingOutput { stored: output.length(), text: parts.join("\n") }
    }
}
