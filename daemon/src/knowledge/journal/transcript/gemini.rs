//! Gemini CLI's chat file, in which a message is written again each time that it changes.

use serde_json::Value;

use super::{
    Item, Reader, Speaker,
    reader::{count, less_cached, list, prose, string, usage, without_elements},
};

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    let speaker = match string(&record["type"]) {
        "user" => Speaker::User,
        "gemini" => Speaker::Assistant,
        _ => return,
    };
    reader.time(&record["timestamp"]);
    reader.items.retain(|item| !matches!(item, Item::Said { id, .. } if record["id"] == **id));
    let text = without_elements(&prose(&record["content"]), &["session_context", "hook_context"]);
    reader.said(speaker, &record["id"], &text);
    for call in list(&record["toolCalls"]).iter().filter(|call| call["status"] == "success") {
        reader.tool(&call["id"], &call["name"], &call["args"]);
    }
    let tokens = &record["tokens"];
    let mut used = less_cached(usage(&record["model"], tokens, ["input", "cached", "", "output"]));
    used.input_tokens += count(&tokens["tool"]);
    used.output_tokens += count(&tokens["thoughts"]);
    reader.call(&record["id"], used);
}
