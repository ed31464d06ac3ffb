//! Reads the lines of an import file.

use std::io::{self, BufRead, BufReader, Read};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde_json::{Map, Value};
use tommy_proto::{
    ops::{
        kv::{self, KEY_VALUE_KIND, KeyRecord, MAX_DEPTH},
        memory::{MAX_RECORD_BYTES, Record},
    },
    text::decode_stream,
};

const TEXT_FIELDS: [&str; 8] = ["text", "id", "kind", "session", "speaker", "source", "subject", "replaced_by"];
/// As seconds, a larger number would lie after the year 5000.
const LARGEST_SECONDS: f64 = 1e11;

pub(super) enum Item {
    Memory(Box<Record>),
    Key(KeyRecord),
}

pub(super) struct Line {
    /// From 1. In a file that is one JSON array, this counts its elements.
    pub number: u64,
    pub bytes: usize,
    pub item: Result<Item, String>,
}

/// Hands over each line that is not blank. A file that is one JSON array, as `export --json` gives, works too.
pub(super) fn read(input: impl BufRead, mut each: impl FnMut(Line) -> io::Result<()>) -> io::Result<()> {
    let mut input = BufReader::new(decode_stream(input));
    let mut start = Vec::new();
    while start.last().is_none_or(u8::is_ascii_whitespace) && input.by_ref().take(1).read_to_end(&mut start)? > 0 {}
    let mut input = start.as_slice().chain(input);
    if start.ends_with(b"[") {
        let mut all = Vec::new();
        input.read_to_end(&mut all)?;
        let Ok(elements) = serde_json::from_slice::<Vec<&serde_json::value::RawValue>>(&all) else {
            return read_lines(&all[..], each);
        };
        return elements.into_iter().zip(1..).try_for_each(|(json, number)| each(line(number, json.get().as_bytes())));
    }
    read_lines(input, each)
}

fn read_lines(mut input: impl BufRead, mut each: impl FnMut(Line) -> io::Result<()>) -> io::Result<()> {
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        if input.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if bytes.len() > MAX_RECORD_BYTES && !bytes.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        // Files that were joined with `cat` have a byte order mark in the middle.
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if !json.trim_ascii().is_empty() {
            each(line(number, json))?;
        }
    }
    Ok(())
}

fn line(number: u64, json: &[u8]) -> Line {
    Line { number, bytes: json.len(), item: item(json) }
}

fn item(json: &[u8]) -> Result<Item, String> {
    if json.len() > MAX_RECORD_BYTES {
        return Err(format!("it is longer than {} MiB", MAX_RECORD_BYTES >> 20));
    }
    let json = str::from_utf8(json).map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
    let fields = match serde_json::from_str(json.trim_end()) {
        Ok(value) if kv::depth(&value) > MAX_DEPTH + 1 => {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        Ok(Value::Object(fields)) => normalised(fields)?,
        Ok(_) => return Err(r#"it is not an object such as {"text": "…"}"#.into()),
        Err(error) => {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            return Err(format!("it is not JSON: {cause} at column {}", error.column()));
        }
    };
    if fields.get("kind").is_some_and(|kind| kind == KEY_VALUE_KIND) {
        let record: KeyRecord = serde_json::from_value(fields.into()).map_err(|error| error.to_string())?;
        return record.check().map(|()| Item::Key(record)).map_err(|error| error.message);
    }
    if fields.get("text").and_then(Value::as_str).is_none_or(|text| text.trim().is_empty()) {
        return Err("it has no `text`".into());
    }
    serde_json::from_value(fields.into()).map(Item::Memory).map_err(|error| error.to_string())
}

/// Accepts names in any case, numbers for ids, and null for what is left out.
fn normalised(given: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut fields = Map::new();
    for (name, value) in given {
        let known = TEXT_FIELDS.into_iter().chain(["created_at"]).find(|known| known.eq_ignore_ascii_case(name.trim()));
        let value = match (known, value) {
            (None, value) => value,
            (Some(_), Value::Null) => continue,
            (Some("created_at"), Value::String(blank)) if blank.is_empty() => continue,
            (Some("created_at"), value) => time(&value)
                .ok_or_else(|| format!("`created_at` is {value}; write a time as 2025-03-14T09:30:00Z"))?
                .to_string()
                .into(),
            (Some(_), text @ Value::String(_)) => text,
            (Some(known), Value::Number(number)) if known != "text" => number.to_string().into(),
            (Some(known), _) => return Err(format!("`{known}` is not a string")),
        };
        if fields.insert(known.map_or(name, str::to_owned), value).is_some() {
            return Err(format!("it has `{}` twice", known.unwrap_or_default()));
        }
    }
    Ok(fields)
}

/// ISO 8601, taken as UTC if it names no offset, or seconds or milliseconds since 1970.
fn time(value: &Value) -> Option<Timestamp> {
    if let Some(number) = value.as_f64() {
        return Timestamp::from_millisecond(if number < LARGEST_SECONDS { number * 1000.0 } else { number } as i64)
            .ok();
    }
    let text = value.as_str()?.trim();
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
}
