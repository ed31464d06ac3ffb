//! Reads a transcript that is a file of lines, in bounded memory however long the file or its lines are.

use std::{
    io::{self, BufReader},
    os::unix::fs::FileExt,
    path::Path,
};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Cursor, Reader, aider, chat, claude, codex, copilot, file, gemini, reader::string, rewind};
use crate::knowledge::journal::Format;

const TAIL_DIGEST_BYTES: u64 = 4096;

pub(super) fn read(path: &Path, reader: &mut Reader) -> io::Result<()> {
    if reader.cursor.offset > 0
        && tail_digest(path, reader.cursor.offset).ok().as_ref() != Some(&reader.cursor.tail_digest)
    {
        reader.cursor = Cursor { format: reader.cursor.format, ..Cursor::default() };
    }
    let mut lines = BufReader::with_capacity(256 << 10, file::content_from(path, reader.cursor.offset)?);
    let mut line = Vec::new();
    let mut markdown = aider::History::default();
    loop {
        let (length, is_whole) = file::next_line(&mut lines, &mut line)?;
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
        rewind::take_back(path, reader);
        reader.cursor.offset += length;
        if reader.is_full() && markdown.pause(reader.cursor.offset - length, reader) {
            reader.has_more = true;
            break;
        }
    }
    markdown.end_message(reader);
    reader.cursor.tail_digest = tail_digest(path, reader.cursor.offset)?;
    Ok(())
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

fn tail_digest(path: &Path, offset: u64) -> io::Result<String> {
    // A compressed file is never written again, and its offsets count uncompressed bytes.
    if file::is_compressed(path) {
        return Ok(String::new());
    }
    let mut bytes = vec![0; offset.min(TAIL_DIGEST_BYTES) as usize];
    file::open(path)?.read_exact_at(&mut bytes, offset.saturating_sub(TAIL_DIGEST_BYTES))?;
    Ok(hex::encode(&Sha256::digest(&bytes)[..8]))
}
