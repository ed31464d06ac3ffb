//! Reads a transcript that is a file of lines, in bounded memory however long the file or its lines are.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Cursor, Reader, aider, chat, claude, codex, copilot, gemini, reader::string};
use crate::knowledge::journal::Format;

/// Enough for a prompt with a pasted image.
/// Limit (journal): Bytes in a line of a transcript. It is skipped, and the record's `Skipped:` line says so.
const LONGEST_LINE: usize = 12 << 20;
const TAIL_DIGEST_BYTES: u64 = 4096;

pub(super) fn read(path: &Path, reader: &mut Reader) -> io::Result<()> {
    let mut file = open(path)?;
    if reader.cursor.offset > 0
        && tail_digest(&file, reader.cursor.offset).ok().as_ref() != Some(&reader.cursor.tail_digest)
    {
        reader.cursor = Cursor { format: reader.cursor.format, ..Cursor::default() };
    }
    file.seek(SeekFrom::Start(reader.cursor.offset))?;
    // A harness that writes faster than this reads cannot keep one pass going for ever.
    let unread = file.metadata()?.len().saturating_sub(reader.cursor.offset);
    let mut lines = BufReader::with_capacity(256 << 10, (&file).take(unread));
    let mut line = Vec::new();
    let mut markdown = aider::History::default();
    loop {
        let (length, is_whole) = next_line(&mut lines, &mut line)?;
        if length == 0 || !(is_whole || reader.is_over) {
            break;
        }
        let text = tommy_proto::text::decode(&line);
        let text = text.trim_end_matches(['\n', '\r']);
        if reader.cursor.format.is_none() && text.starts_with(aider::HEADING) {
            reader.cursor.format = Some(Format::Aider);
        }
        if line.is_empty() {
            reader.skipped += 1;
        } else if reader.cursor.format == Some(Format::Aider) && !aider::is_analytics(text, reader) {
            markdown.line(text, reader);
        } else if !text.trim().is_empty() {
            match text.parse() {
                Ok(record) => parse(&record, reader),
                Err(_) => reader.skipped += 1,
            }
        }
        reader.cursor.offset += length;
        if reader.is_full() && markdown.pause(reader.cursor.offset - length, reader) {
            reader.has_more = true;
            break;
        }
    }
    markdown.end_message(reader);
    reader.cursor.tail_digest = tail_digest(&file, reader.cursor.offset)?;
    Ok(())
}

/// The first records of a file, which say whose it is.
pub(crate) fn first_records(path: &Path) -> impl Iterator<Item = Value> {
    let mut lines = open(path).ok().map(BufReader::new);
    let mut line = Vec::new();
    let next = move || {
        let (length, _) = next_line(lines.as_mut()?, &mut line).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&line).parse().unwrap_or_default())
    };
    std::iter::from_fn(next).take(100)
}

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.cursor.format = reader.cursor.format.or_else(|| recognise(record));
    match reader.cursor.format {
        Some(Format::Claude) => claude::parse(record, reader),
        Some(Format::Codex) => codex::parse(record, reader),
        Some(Format::Gemini) => gemini::parse(record, reader),
        Some(Format::Copilot) => copilot::parse(record, reader),
        Some(Format::Aider) => aider::parse_analytics(record, reader),
        // The last four keep a database or a folder, and come here only if a hook names a plain file.
        Some(Format::Cursor | Format::Goose | Format::Opencode | Format::Hermes | Format::Vibe) => {
            chat::parse(record, reader)
        }
        None => {}
    }
}

fn recognise(record: &Value) -> Option<Format> {
    let has = |field: &str| !record[field].is_null();
    Some(match string(&record["type"]) {
        "session_meta" | "event_msg" | "response_item" | "turn_context" | "token_usage_record" => Format::Codex,
        "user" | "assistant" if has("message") => Format::Claude,
        "cost-state" | "attachment" => Format::Claude,
        "user" | "gemini" if has("content") && has("id") => Format::Gemini,
        kind if kind.contains('.') && has("data") => Format::Copilot,
        _ if has("role") => Format::Cursor,
        _ => return None,
    })
}

/// Opens only a regular file. The path comes from a harness, and reading a pipe or a device might never end.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The line's length and whether it has its end. `line` is left empty if it is too long.
fn next_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    line.clear();
    let length = from.take(LONGEST_LINE as u64).read_until(b'\n', line)?;
    if length < LONGEST_LINE || line.ends_with(b"\n") {
        return Ok((length as u64, line.ends_with(b"\n")));
    }
    let mut length = length as u64;
    loop {
        line.clear();
        let more = from.take(1 << 20).read_until(b'\n', line)?;
        length += more as u64;
        if more == 0 || line.ends_with(b"\n") {
            *line = Vec::new();
            return Ok((length, more > 0));
        }
    }
}

fn tail_digest(file: &File, offset: u64) -> io::Result<String> {
    let mut bytes = vec![0; offset.min(TAIL_DIGEST_BYTES) as usize];
    file.read_exact_at(&mut bytes, offset.saturating_sub(TAIL_DIGEST_BYTES))?;
    Ok(hex::encode(&Sha256::digest(&bytes)[..8]))
}
