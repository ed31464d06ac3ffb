//! Redaction of output that arrives in pieces, which may be cut in the middle of a secret.

use memchr::memrchr;
use tommy_proto::text::end_of_whole_characters;

use super::{KeyScan, Redactor, Span, render, run_end, vendor};

/// A line that grows past this is flushed in parts.
const LONGEST_HELD: usize = 64 * 1024;

/// The end of such a line is held back, since a secret may be starting there.
const HELD_TAIL: usize = 8 * 1024;

/// So much of what was flushed is read again, since it may hold the label of the next secret.
const CONTEXT: usize = 256;

pub struct Stream {
    redactor: Redactor,
    keys: KeyScan,
    line: Vec<u8>,
    /// How much of `line` is context that was already flushed.
    flushed: usize,
    /// The last part ended inside a secret that is too long to hold.
    in_secret: bool,
}

impl Stream {
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, keys: KeyScan::default(), line: Vec::new(), flushed: 0, in_secret: false }
    }

    /// The lines that `bytes` complete, with their line ends. Bytes that are not UTF-8 become `U+FFFD`.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut clean = String::new();
        for mut piece in bytes.chunks(LONGEST_HELD) {
            if self.in_secret {
                piece = &piece[run_end(piece, 0, |byte| byte.is_ascii_graphic() && byte != b'"')..];
                self.in_secret = piece.is_empty();
            }
            let (lines, rest) = piece.split_at(memrchr(b'\n', piece).map_or(0, |newline| newline + 1));
            if !lines.is_empty() {
                self.line.extend_from_slice(lines);
                clean.push_str(&self.flush_lines());
            }
            self.line.extend_from_slice(rest);
            if self.line.len() > LONGEST_HELD {
                clean.push_str(&self.flush_part());
            }
        }
        clean
    }

    /// The unfinished line, for display. It stays held, and what may be the start of a secret is left off.
    pub fn pending(&self) -> String {
        let mut keys = self.keys;
        let spans = self.redactor.find(&self.line, &mut keys, self.keys_from());
        let known = self.redactor.known.iter().filter_map(|finder| {
            let started = (4..finder.needle().len()).rev().find(|&len| self.line.ends_with(&finder.needle()[..len]));
            started.map(|len| self.line.len() - len)
        });
        let end = known.chain(vendor::unfinished(&self.line)).min().unwrap_or(self.line.len());
        render(&self.line, &spans, self.flushed..end.max(self.flushed))
    }

    /// All that is still held.
    pub fn finish(&mut self) -> String {
        let clean = self.flush_lines();
        self.line.clear();
        self.flushed = 0;
        clean
    }

    fn flush_lines(&mut self) -> String {
        let spans = self.find();
        let clean = render(&self.line, &spans, self.flushed..self.line.len());
        self.line.drain(..self.line.len().saturating_sub(CONTEXT));
        self.line.shrink_to(HELD_TAIL);
        self.flushed = self.line.len();
        clean
    }

    fn find(&mut self) -> Vec<Span> {
        let from = self.keys_from();
        self.redactor.find(&self.line, &mut self.keys, from)
    }

    /// The search for private keys goes on from the end of a line, but starts afresh in the middle of one.
    fn keys_from(&self) -> usize {
        if self.line[..self.flushed].ends_with(b"\n") { self.flushed } else { 0 }
    }

    fn flush_part(&mut self) -> String {
        let spans = self.find();
        self.keys = KeyScan::default();
        let mut cut = end_of_whole_characters(&self.line[..self.line.len() - HELD_TAIL]);
        if let Some(span) = spans.iter().find(|span| span.contains(&cut)) {
            cut = if span.start > self.flushed + CONTEXT { span.start } else { span.end };
        }
        let clean = render(&self.line, &spans, self.flushed..cut);
        self.in_secret = cut == self.line.len();
        self.flushed = if self.in_secret { 0 } else { CONTEXT.min(cut) };
        self.line.drain(..cut - self.flushed);
        clean
    }
}
