//! Redaction of output that arrives in pieces, which may be cut in the middle of a secret.

use memchr::memrchr;

use super::{KeyScan, Redactor, Span, render, run_end, vendor};

/// A line that grows past this is given out in parts.
const LONGEST_HELD: usize = 64 * 1024;

/// The end of such a line is held back, since a secret may be starting there.
const HELD_TAIL: usize = 8 * 1024;

/// So much of what was given out is read again, since it may hold the label of the next secret.
const CONTEXT: usize = 256;

pub struct Stream {
    redactor: Redactor,
    keys: KeyScan,
    line: Vec<u8>,
    /// How much of `line` is context that was already given out.
    given: usize,
    /// The last part ended inside a secret that is too long to hold.
    in_secret: bool,
}

impl Stream {
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, keys: KeyScan::default(), line: Vec::new(), given: 0, in_secret: false }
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
                clean.push_str(&self.give_lines());
            }
            self.line.extend_from_slice(rest);
            if self.line.len() > LONGEST_HELD {
                clean.push_str(&self.give_part());
            }
        }
        clean
    }

    /// The unfinished line, for display. It stays held, and what may be the start of a secret is left off.
    pub fn pending(&self) -> String {
        let spans = self.redactor.find(&self.line, &mut { self.keys }, self.keys_from());
        let known = self.redactor.known.iter().filter_map(|finder| {
            let started = (4..finder.needle().len()).rev().find(|&len| self.line.ends_with(&finder.needle()[..len]));
            started.map(|len| self.line.len() - len)
        });
        let end = known.chain(vendor::unfinished(&self.line)).min().unwrap_or(self.line.len());
        render(&self.line, &spans, self.given..end.max(self.given))
    }

    /// All that is still held.
    pub fn finish(&mut self) -> String {
        let clean = self.give_lines();
        self.line.clear();
        self.given = 0;
        clean
    }

    fn give_lines(&mut self) -> String {
        let spans = self.find();
        let clean = render(&self.line, &spans, self.given..self.line.len());
        self.line.drain(..self.line.len().saturating_sub(CONTEXT));
        self.line.shrink_to(HELD_TAIL);
        self.given = self.line.len();
        clean
    }

    fn find(&mut self) -> Vec<Span> {
        let from = self.keys_from();
        self.redactor.find(&self.line, &mut self.keys, from)
    }

    /// The search for private keys goes on from the end of a line, but starts afresh in the middle of one.
    fn keys_from(&self) -> usize {
        if self.line[..self.given].ends_with(b"\n") { self.given } else { 0 }
    }

    fn give_part(&mut self) -> String {
        let spans = self.find();
        self.keys = KeyScan::default();
        let mut cut = self.line.len() - HELD_TAIL;
        let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
        cut -= (0..3).take_while(|back| is_continuation(self.line[cut - back])).count();
        if let Some(span) = spans.iter().find(|span| span.contains(&cut)) {
            cut = if span.start > self.given + CONTEXT { span.start } else { span.end };
        }
        let clean = render(&self.line, &spans, self.given..cut);
        self.in_secret = cut == self.line.len();
        self.given = if self.in_secret { 0 } else { CONTEXT.min(cut) };
        self.line.drain(..cut - self.given);
        clean
    }
}
