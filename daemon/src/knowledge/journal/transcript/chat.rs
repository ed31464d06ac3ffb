//! Lines of `{role, content}` or `{role, message: {content}}`: Cursor's transcript, and the simplest for a drop-in.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{element, list, prose, string},
};

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    let Some(speaker) = Speaker::of_role(string(&record["role"])) else { return };
    reader.time(&record["timestamp"]);
    let content = record["message"].get("content").unwrap_or(&record["content"]);
    let text = prose(content);
    reader.said(speaker, &record["id"], element(&text, "user_query").unwrap_or(&text));
    for call in list(content).iter().filter(|block| block["type"] == "tool_use") {
        reader.tool(&call["id"], &call["name"], &call["input"]);
    }
}
