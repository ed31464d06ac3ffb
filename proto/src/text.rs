//! Text for both the daemon and the client: turning bytes into it, and fitting it for people to read.

use std::{borrow::Cow, io::Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::Timestamp;

/// Reads UTF-8, or UTF-16 with a byte order mark. The mark is dropped, and invalid bytes become `U+FFFD`.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// `decode`, for input that is refused if it has invalid bytes.
pub fn decode_if_valid(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, has_invalid_bytes) = UTF_8.decode(bytes);
    (!has_invalid_bytes).then_some(text)
}

/// `decode` for a stream. Invalid UTF-8 passes through, so that the caller can say which line holds it.
pub fn decode_stream(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// At most `max_bytes` of `text`, ending in `…` if it was cut.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", text[..text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()))].trim_end())
}

/// Text from a user or a model as one line that cannot drive a terminal.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_terminal_control(c)).filter(|word| !word.is_empty());
    clip(&words.take(max_bytes).collect::<Vec<_>>().join(" "), max_bytes)
}

/// Text from a user or a model without the control characters that would drive a terminal.
pub fn printable(text: &str) -> String {
    text.chars().filter(|&c| !is_terminal_control(c) || matches!(c, '\n' | '\t')).collect()
}

/// A control character, or one that reorders the text after it, and so can make a command read as another.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Where a character that is cut off at the end of these bytes starts, or else their length.
pub fn end_of_whole_characters(bytes: &[u8]) -> usize {
    let is_cut = |&start: &usize| {
        str::from_utf8(&bytes[start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_cut).unwrap_or(bytes.len())
}

/// A length of time in its largest sensible unit, such as `12 min`.
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} d", seconds / 86_400),
    }
}

pub fn age(since: Timestamp) -> String {
    span(Timestamp::now().as_second() - since.as_second())
}

/// The known word that `typed` is probably a slip for, in any letter case. `None` if it is one of them, or like none.
pub fn near_miss<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    // Two edits turn many a short word into another real one.
    let most_edits = if typed.chars().count() < 8 { 1 } else { 2 };
    let distances = known.into_iter().map(|word| (strsim::damerau_levenshtein(&typed, &word.to_lowercase()), word));
    let (edits, nearest) = distances.min_by_key(|(edits, _)| *edits)?;
    (1..=most_edits).contains(&edits).then_some(nearest)
}
