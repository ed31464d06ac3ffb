//! Codex's rollout file.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{less_cached, prose, string, usage},
};
use crate::base::agent::Usage;

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.time(&record["timestamp"]);
    let payload = &record["payload"];
    match (string(&record["type"]), string(&payload["type"])) {
        ("turn_context", _) => reader.cursor.context = string(&payload["model"]).to_owned(),
        ("token_usage_record", _) => {
            let used = counted(&payload["usage"], payload["model"].as_str().unwrap_or(&reader.cursor.context));
            reader.call(&payload["response_id"], used);
        }
        ("event_msg", "item_completed") => item(&payload["item"], reader),
        ("event_msg", "token_count") if payload["info"].is_object() => {
            let total = &payload["info"]["total_token_usage"];
            let last = &payload["info"]["last_token_usage"];
            reader.total("", counted(total, &reader.cursor.context), total == last);
        }
        // Earlier releases wrote these in place of items.
        ("event_msg", "user_message") => reader.said(Speaker::User, &Value::Null, string(&payload["message"])),
        ("event_msg", "agent_message") => reader.said(Speaker::Assistant, &Value::Null, string(&payload["message"])),
        ("response_item", "custom_tool_call") => reader.tool(&payload["call_id"], &payload["name"], &payload["input"]),
        _ => {}
    }
}

fn item(item: &Value, reader: &mut Reader) {
    match string(&item["type"]) {
        "UserMessage" => reader.said(Speaker::User, &item["id"], &prose(&item["content"])),
        "AgentMessage" => reader.said(Speaker::Assistant, &item["id"], &prose(&item["content"])),
        "FileChange" if matches!(string(&item["status"]), "failed" | "declined") => reader.failed(&item["id"]),
        "FileChange" => {
            item["changes"].as_object().into_iter().flatten().for_each(|(path, _)| reader.edited(&item["id"], path));
        }
        _ => {}
    }
}

fn counted(counts: &Value, model: &str) -> Usage {
    let names = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
    less_cached(usage(&model.into(), counts, names))
}
