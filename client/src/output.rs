//! The one way out to stdout and stderr, so that no text from a user, a model or a server can drive the terminal.
//!
//! Only `attach`, which is a terminal, and `logs` into a file or pipe pass bytes on unchanged.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use serde::Serialize;
use tommy_proto::{Error, IoContext, Result, text};

/// Writes to stdout, and adds no line end.
pub(crate) fn data(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text::printable(text).as_bytes()).and_then(|()| stdout.flush());
    written.doing("write to", "standard output")
}

/// Writes a line to stderr.
pub(crate) fn remark(line: impl Display) {
    prompt(&format!("{line}\n"));
}

/// Writes to stderr, and adds no line end.
pub(crate) fn prompt(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text::printable(text).as_bytes());
}

/// Shows the error that ends a command, and gives its exit code.
pub(crate) fn error(error: &Error, as_json: bool) -> ExitCode {
    remark(format!("error: {error}"));
    if as_json {
        let _ = json(&serde_json::json!({ "error": error })).and_then(|line| data(&(line + "\n")));
    }
    ExitCode::from(error.exit_code())
}

/// JSON with every control character escaped, so that `data` drops none. serde_json escapes only the first 32.
pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    let plain = serde_json::to_string(value)?;
    let mut escaped = String::with_capacity(plain.len());
    for c in plain.chars() {
        match text::is_terminal_control(c) {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    Ok(escaped)
}

/// Turns a program's output into text, wherever its chunks are cut. Colour codes are removed whole.
#[derive(Default)]
pub(crate) struct Decoder {
    /// The start of a character, or of a colour code.
    unfinished: Vec<u8>,
}

impl Decoder {
    pub(crate) fn push(&mut self, chunk: &[u8]) -> String {
        let bytes = [&std::mem::take(&mut self.unfinished), chunk].concat();
        let (whole, unfinished) = bytes.split_at(end_of_whole_text(&bytes));
        self.unfinished = unfinished.to_vec();
        without_colours(&String::from_utf8_lossy(whole))
    }
}

fn end_of_whole_text(bytes: &[u8]) -> usize {
    const LONGEST_COLOUR_CODE: usize = 64;
    let is_cut_code = |tail: &[u8]| match tail {
        [0x1b] => true,
        [0x1b, b'[', parameters @ ..] => parameters.iter().all(|&byte| is_colour_parameter(byte.into())),
        _ => false,
    };
    let mut starts = bytes.len().saturating_sub(LONGEST_COLOUR_CODE)..bytes.len();
    starts.rfind(|&start| is_cut_code(&bytes[start..])).unwrap_or_else(|| text::end_of_whole_characters(bytes))
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.trim_start_matches(is_colour_parameter).strip_prefix('m') {
            Some(rest) => kept += rest,
            None => kept.extend(["[", piece]),
        }
    }
    text::printable(&kept)
}

fn is_colour_parameter(c: char) -> bool {
    matches!(c, '0'..='9' | ':' | ';')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_reads_the_same_wherever_it_is_cut() {
        let bytes = "\x1b[1;31mcafé\x1b[m 数\x1b[2J\u{9b}\n".as_bytes();
        for at in 0..bytes.len() {
            let mut decoder = Decoder::default();
            assert_eq!(decoder.push(&bytes[..at]) + &decoder.push(&bytes[at..]), "café 数[2J\n", "{at}");
        }
    }
}
