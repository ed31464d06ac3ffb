//! Finds the lines of terminal output that hold only text and colours, and so look the same wherever they are drawn.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

/// The first run of at least `fewest` such lines, as the offset at which each starts and then the end of the last.
pub(super) fn first_run(bytes: &[u8], fewest: usize) -> Option<Vec<usize>> {
    let mut bounds = Vec::new();
    for end in memchr_iter(b'\n', bytes).map(|newline| newline + 1) {
        // What comes before the first line end may be the rest of a line, or of an escape code.
        if bounds.last().is_some_and(|&start| !is_simple(&bytes[start..end])) {
            if bounds.len() > fewest {
                break;
            }
            bounds.clear();
        }
        bounds.push(end);
    }
    (bounds.len() > fewest).then_some(bounds)
}

/// The colour codes in simple lines that still have an effect at their end.
pub(super) fn lasting_colours(lines: &[u8]) -> Vec<u8> {
    let mut codes = Vec::new();
    for code in memchr_iter(ESCAPE, lines).filter_map(|at| colour_code(lines, at)).map(|code| &lines[code]) {
        if matches!(code, b"\x1b[m" | b"\x1b[0m") {
            codes.clear();
        }
        codes.extend_from_slice(code);
    }
    codes
}

const ESCAPE: u8 = 0x1b;

fn is_simple(line: &[u8]) -> bool {
    let Some(mut rest) = line.strip_suffix(b"\r\n") else { return false };
    while !rest.is_empty() {
        let (text, code) = rest.split_at(memchr(ESCAPE, rest).unwrap_or(rest.len()));
        if !is_text(text) {
            return false;
        }
        match colour_code(code, 0) {
            Some(found) => rest = &code[found.end..],
            None => return code.is_empty(),
        }
    }
    true
}

fn is_text(bytes: &[u8]) -> bool {
    // With no early exit, this compiles to a loop over many bytes at once.
    let is_ascii_text = bytes.iter().fold(true, |all, &byte| all & matches!(byte, b' '..=b'~'));
    is_ascii_text || str::from_utf8(bytes).is_ok_and(|text| text.chars().all(|c| c == '\t' || !c.is_control()))
}

fn colour_code(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let body = bytes[at..].strip_prefix(b"\x1b[")?;
    let length = body.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b';' | b':'))?;
    (body[length] == b'm').then_some(at..at + length + 3)
}
