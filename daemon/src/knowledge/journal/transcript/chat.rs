//! Lines of `{role, content}` or `{role, message: {content}}`: Cursor's transcript, and the simplest for a drop-in.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{list, prose, string},
};

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    let Some(speaker) = Speaker::of_role(string(&record["role"])) else { return };
    reader.time(&record["timestamp"]);
    let content = record["message"].get("content").unwrap_or(&record["content"]);
    let text = prose(content);
    let query = text.split_once("<user_query>").and_then(|(_, rest)| rest.split_once("</user_query>"));
    reader.said(speaker, &record["id"], query.map_or(&text, |(query, _)| query));
    for call in list(content).iter().filter(|block| block["type"] == "tool_use") {
        reader.tool(&call["id"], &call["name"], &call["input"]);
    }
}
