//! What a list shows of a Claude Code or Codex conversation. Only its two ends are read, however long it is.

use std::{
    io::{BufRead, BufReader},
    path::Path,
};

use serde_json::Value;

use super::{
    Cursor, Item, Reader, Speaker, file, first_records, lines,
    reader::{millis, string},
};
use crate::knowledge::journal::Format;

/// Limit (sessions): Bytes read from the end of an outside session's transcript. Earlier messages are not shown.
const TAIL_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(crate) struct Glance {
    /// The name that the user gave it, or else the one that Claude Code did. Codex keeps its names elsewhere.
    pub name: Option<String>,
    pub first_prompt: Option<String>,
    /// Oldest first.
    pub latest_messages: Vec<(Speaker, String)>,
    /// In milliseconds.
    pub began_at: Option<i64>,
    pub branch: Option<String>,
    /// It was started as `claude -p` or `codex exec`.
    pub is_headless: bool,
    /// Of Codex: when the last turn began or ended, in milliseconds, and whether it has ended.
    pub last_turn: Option<(i64, bool)>,
    /// The calls of the latest turn that have no result yet, oldest first.
    pub open_calls: Vec<OpenCall>,
}

#[derive(Clone)]
pub(crate) struct OpenCall {
    pub id: String,
    pub tool: String,
    pub input: Value,
}

/// It blocks.
pub(crate) fn glance(format: Format, path: &Path) -> Glance {
    let mut glance = Glance::default();
    let start = first_records(path).inspect(|record| glance.note(record));
    let first_prompt = said(format, start).into_iter().find(|(speaker, _)| *speaker == Speaker::User);
    glance.first_prompt = first_prompt.map(|(_, text)| text);
    glance.last_turn = None;
    glance.open_calls.clear();
    let offset = path.metadata().map_or(0, |file| file.len().saturating_sub(TAIL_BYTES));
    if let Ok(tail) = file::content_from(path, offset) {
        // The first line is cut, and so is no JSON.
        let lines = BufReader::new(tail).split(b'\n').map_while(Result::ok);
        let records = lines.filter_map(|line| serde_json::from_slice::<Value>(&line).ok());
        let latest_messages = said(format, records.inspect(|record| glance.note(record)));
        glance.latest_messages = latest_messages;
    }
    glance
}

fn said(format: Format, records: impl Iterator<Item = Value>) -> Vec<(Speaker, String)> {
    let mut reader = Reader::new(Cursor::default(), Some(format), true);
    records.for_each(|record| lines::parse(&record, &mut reader));
    let message = |item| match item {
        Item::Said { speaker, text, .. } => Some((speaker, text)),
        _ => None,
    };
    reader.items.into_iter().filter_map(message).collect()
}

impl Glance {
    fn note(&mut self, record: &Value) {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let payload = &record["payload"];
        let at = millis(&record["timestamp"]);
        self.began_at = self.began_at.or(at);
        self.branch = text(&record["gitBranch"]).or(text(&payload["git"]["branch"])).or(self.branch.take());
        self.is_headless |= string(&record["entrypoint"]).starts_with("sdk") || payload["source"] == "exec";
        // Claude Code has calls and results among a message's blocks, and Codex has each in a record of its own.
        for item in record["message"]["content"].as_array().into_iter().flatten().chain([payload]) {
            self.note_call(item);
        }
        if record["message"]["content"].is_string() || payload["type"] == "task_started" {
            self.open_calls.clear();
        }
        match (string(&record["type"]), string(&payload["type"])) {
            ("custom-title", _) => self.name = text(&record["customTitle"]),
            ("ai-title", _) => self.name = self.name.take().or(text(&record["aiTitle"])),
            ("event_msg", "task_started") => self.last_turn = at.map(|at| (at, false)),
            ("event_msg", "task_complete" | "turn_aborted") => self.last_turn = at.map(|at| (at, true)),
            // The start of a long turn may lie before the part that is read.
            ("token_usage_record", _) => self.last_turn = self.last_turn.or(at.map(|at| (at, false))),
            _ => {}
        }
    }

    fn note_call(&mut self, item: &Value) {
        let id = string(item.get("call_id").or(item.get("tool_use_id")).unwrap_or(&item["id"]));
        match string(&item["type"]) {
            "tool_use" | "function_call" | "custom_tool_call" => {
                let tool = string(&item["name"]).to_owned();
                self.open_calls.push(OpenCall { id: id.to_owned(), tool, input: item["input"].clone() });
            }
            "tool_result" | "function_call_output" | "custom_tool_call_output" => {
                self.open_calls.retain(|call| call.id != id);
            }
            _ => {}
        }
    }
}
