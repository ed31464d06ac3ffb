//! The bodies of PEM and PGP private keys, whether raw, escaped, numbered by `cat -n` or inside a diff.

use memchr::memmem;

use super::{Span, looks_random, run_end};

const HEADER: &[u8] = b"-----BEGIN ";

/// A key has ended, or the header was only a mention, when this much other text has gone by.
const LONGEST_GAP: usize = 200;

/// What may stand between two lines of one key: indentation, a line number, quotes.
const LINE_GAP: usize = 16;

/// Carries over from one piece of a stream to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyScan {
    /// Inside a key: the bytes since its header or its last line.
    gap: Option<usize>,
}

impl KeyScan {
    pub(super) fn find(&mut self, text: &[u8], from: usize, found: &mut Vec<Span>) {
        let mut at = self.body(text, from, found);
        while let Some(offset) = memmem::find(&text[at..], HEADER) {
            let name_start = at + offset + HEADER.len();
            at = run_end(text, name_start, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
            if memmem::find(&text[name_start..at], b"PRIVATE KEY").is_some() {
                self.gap = Some(0);
                at = self.body(text, run_end(text, at, |byte| byte == b'-'), found);
            }
        }
    }

    /// Reads on from `at` while inside a key, and returns where it stopped.
    fn body(&mut self, text: &[u8], mut at: usize, found: &mut Vec<Span>) -> usize {
        let mut lines: Option<Span> = None;
        while let Some(gap) = self.gap
            && at < text.len()
        {
            if gap > LONGEST_GAP || text[at..].starts_with(b"-----END") || text[at..].starts_with(HEADER) {
                self.gap = None;
                break;
            }
            let end = run_end(text, at, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'='));
            let ends_line = matches!(text[end..], [] | [b'\n' | b'\r' | b'\\' | b'"', ..] | [b' ', b'-', b'-', ..])
                || text[end..].starts_with(b"--");
            // Further off, as after interleaved output, a commit hash or a path must not pass for a line of the key.
            let run = &text[at..end];
            let is_near = gap <= LINE_GAP && (run.len() >= 32 || (run.len() >= 4 && ends_line));
            if is_near || (run.len() >= 32 && run.iter().any(u8::is_ascii_uppercase) && looks_random(run)) {
                match &mut lines {
                    Some(lines) if gap <= LINE_GAP => lines.end = end,
                    _ => found.extend(lines.replace(at..end)),
                }
                self.gap = Some(0);
                at = end;
            } else {
                let step = if text[at] == b'\\' { 2 } else { (end - at).max(1) };
                self.gap = Some(gap + step);
                at = text.len().min(at + step);
            }
        }
        found.extend(lines);
        at
    }
}
