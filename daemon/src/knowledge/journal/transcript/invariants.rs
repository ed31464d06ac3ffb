//! What holds for any transcript.

use std::{fs, path::Path};

use super::{Cursor, Format, Item, Reader, goose, hermes, lines, opencode};
use crate::state::spend;

pub(crate) fn transcript(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
    let (early, cursor) = read_on(file.path(), Cursor::default(), false);
    fs::write(&file, bytes).unwrap();
    let (late, cursor) = read_on(file.path(), cursor, true);
    let (mut items, at_once) = read_on(file.path(), Cursor::default(), true);
    assert_eq!((&cursor, cursor.offset), (&at_once, bytes.len() as u64));
    // Gemini writes a message again when it changes, and nothing marks the end of one of aider's.
    if !matches!(cursor.format, Some(Format::Gemini | Format::Aider)) {
        assert_eq!([early, late].concat(), items);
    }
    assert_eq!(read_on(file.path(), cursor, true).0, []);

    let mut rows = Reader::new(Cursor::default(), None, true);
    for row in String::from_utf8_lossy(bytes).lines().filter_map(|line| line.parse().ok()) {
        let schemas = [goose::SCHEMA, opencode::SCHEMA, hermes::SCHEMA].into_iter();
        schemas.flat_map(|schema| schema.queries).for_each(|query| (query.parse)(&row, &mut rows));
    }
    items.append(&mut rows.items);
    for item in items {
        let is_sound = match &item {
            Item::Said { text, id, .. } => !text.is_empty() && text.trim() == text && !id.contains(char::is_control),
            Item::Unsaid { .. } | Item::Moved { .. } => true,
            Item::Edited { path, .. } => !path.is_empty(),
            Item::CallFailed { call } => !call.contains(char::is_control),
            Item::Used { usage, .. } => spend::tokens(usage) > 0 && usage.cost_usd.is_none_or(|cost| cost >= 0.0),
        };
        assert!(is_sound, "{item:?}");
    }
}

/// Every batch after `cursor`.
pub(super) fn read_on(path: &Path, mut cursor: Cursor, is_over: bool) -> (Vec<Item>, Cursor) {
    let mut items = Vec::new();
    loop {
        let mut reader = Reader::new(cursor, None, is_over);
        lines::read(path, &mut reader).unwrap();
        items.append(&mut reader.items);
        cursor = reader.cursor;
        if !reader.has_more {
            return (items, cursor);
        }
    }
}
