//! Fits a user's or a model's text to columns. Nothing that comes out of here can drive the terminal.

use tommy_proto::text;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// More than any character with its combining marks usually has.
const BYTES_PER_COLUMN: usize = 8;

pub(crate) fn width(text: &str) -> usize {
    text.width()
}

/// One line of at most this many columns, which ends in `…` if it was cut.
pub(crate) fn cut(text: &str, columns: usize) -> String {
    let line = text::one_line(text, columns.saturating_mul(BYTES_PER_COLUMN));
    match columns {
        0 => String::new(),
        _ if line.width() <= columns => line,
        _ => format!("{}…", line[..end_of_columns(&line, columns - 1)].trim_end()),
    }
}

/// `cut`, and filled with spaces to exactly that many columns.
pub(crate) fn padded(text: &str, columns: usize) -> String {
    let line = cut(text, columns);
    let spaces = " ".repeat(columns.saturating_sub(line.width()));
    line + spaces.as_str()
}

/// All of the text, in lines of at most this many columns. They break after a space where there is one.
pub(crate) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for mut rest in text::printable(text).replace('\t', "    ").lines() {
        while rest.len() > columns {
            let end = end_of_columns(rest, columns.max(2));
            if end == rest.len() || end == 0 {
                break;
            }
            let end = rest[..end].rfind(' ').filter(|&space| space > end / 2).map_or(end, |space| space + 1);
            lines.push(rest[..end].to_owned());
            rest = &rest[end..];
        }
        lines.push(rest.to_owned());
    }
    lines
}

/// The length in bytes of the longest start that fits.
fn end_of_columns(text: &str, columns: usize) -> usize {
    let mut used = 0;
    for (at, character) in text.char_indices() {
        used += character.width().unwrap_or(0);
        if used > columns {
            return at;
        }
    }
    text.len()
}
