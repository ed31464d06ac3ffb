//! aider's Markdown chat history, and the analytics log that holds its usage.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{price, usage},
};
use crate::base::agent::Usage;

pub(super) const HEADING: &str = "# aider chat started at ";

/// A longer message is read as several.
/// Limit (journal): Bytes in a message of aider's history. It is read as several.
const LONGEST_MESSAGE: usize = 1 << 20;

/// The message that is being put together from lines.
#[derive(Default)]
pub(super) struct History {
    message: Option<(Speaker, u64, String)>,
}

impl History {
    pub(super) fn line(&mut self, line: &str, reader: &mut Reader) {
        // aider ends its own lines with two spaces, which tells them from the model's headings and quotations.
        let own = |mark: &str| line.strip_prefix(mark)?.strip_suffix("  ").map(str::trim);
        if let Some(started) = line.strip_prefix(HEADING) {
            self.end_message(reader);
            reader.cursor.context = started.to_owned();
        } else if let Some(note) = own(">") {
            self.end_message(reader);
            reader.edited(&Value::Null, note.strip_prefix("Applied edit to ").unwrap_or_default());
        } else if let Some(typed) = own("####") {
            self.add(Speaker::User, typed, reader);
        } else if !line.is_empty() || self.message.is_some() {
            self.add(Speaker::Assistant, line, reader);
        }
    }

    /// Whether a batch may end at the line that starts at `offset`. A message that began there is left for the next.
    pub(super) fn pause(&mut self, offset: u64, reader: &mut Reader) -> bool {
        if self.message.take_if(|(_, began, _)| *began == offset).is_some() {
            reader.cursor.offset = offset;
        }
        self.message.is_none()
    }

    pub(super) fn end_message(&mut self, reader: &mut Reader) {
        let Some((speaker, offset, text)) = self.message.take() else { return };
        let said = match text.split_once(char::is_whitespace) {
            Some(("/ask" | "/code" | "/architect", request)) => request,
            Some((command, _)) if speaker == Speaker::User && command.rfind('/') == Some(0) => return,
            _ => &text,
        };
        reader.said(speaker, &format!("{}@{offset}", reader.cursor.context).into(), said);
    }

    fn add(&mut self, speaker: Speaker, line: &str, reader: &mut Reader) {
        if self.message.as_ref().is_some_and(|(before, _, text)| *before != speaker || text.len() > LONGEST_MESSAGE) {
            self.end_message(reader);
        }
        let (_, _, text) = self.message.get_or_insert((speaker, reader.cursor.offset, String::new()));
        text.extend([line, "\n"]);
    }
}

/// A history starts with its heading, and the analytics log has none.
pub(super) fn is_analytics(line: &str, reader: &Reader) -> bool {
    reader.cursor.context.is_empty() && line.starts_with('{')
}

pub(super) fn parse_analytics(record: &Value, reader: &mut Reader) {
    if record["event"] == "message_send" {
        let sent = &record["properties"];
        let counts = usage(&sent["main_model"], sent, ["prompt_tokens", "", "", "completion_tokens"]);
        reader.call(&Value::Null, Usage { cost_usd: price(&sent["cost"]), ..counts });
    }
}
