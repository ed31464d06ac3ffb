//! Codex's rollout file.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{less_cached, list, prose, string, usage},
    rewind::Rewind,
};
use crate::base::agent::Usage;

/// How messages start that Codex itself sends in the user's name.
const NOT_TYPED: [&str; 8] = [
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<user_action>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<hook_prompt",
    "# AGENTS.md instructions",
];
/// Editors put open files, selections and attachments above one of these.
const REQUEST_HEADINGS: [&str; 2] = ["\n## My request for Codex:", "\n## My request:"];
/// Starts the message that an editor sends for an approved plan.
const PLAN_HEADING: &str = "PLEASE IMPLEMENT THIS PLAN:";

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.time(&record["timestamp"]);
    let payload = &record["payload"];
    match (string(&record["type"]), string(&payload["type"])) {
        ("session_meta", _) => {
            let end = payload["history_base"]["end_ordinal_exclusive"].as_u64();
            reader.rewind = end.map(Rewind::ToOrdinal);
        }
        ("event_msg", "thread_rolled_back") => reader.rewind = payload["num_turns"].as_u64().map(Rewind::ByTurns),
        ("turn_context", _) => {
            reader.cursor.context = string(&payload["model"]).to_owned();
            reader.moved(&payload["cwd"]);
        }
        ("retained_context", "verified_answer") => {
            // The chosen option's description follows the question.
            let answers = list(&payload["questions"])
                .iter()
                .map(|it| (string(&it["question"]).lines().next().unwrap_or_default(), string(&it["answer"])));
            reader.chose(&payload["call_id"], answers);
        }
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
        ("event_msg", "user_message") => typed(&Value::Null, string(&payload["message"]), reader),
        ("event_msg", "agent_message") => reader.said(Speaker::Assistant, &Value::Null, string(&payload["message"])),
        ("response_item", "custom_tool_call") => reader.tool(&payload["call_id"], &payload["name"], &payload["input"]),
        _ => {}
    }
}

fn item(item: &Value, reader: &mut Reader) {
    match string(&item["type"]) {
        "UserMessage" => typed(&item["id"], &prose(&item["content"]), reader),
        "Plan" => reader.proposed(&item["id"], string(&item["text"])),
        "AgentMessage" => reader.said(Speaker::Assistant, &item["id"], &prose(&item["content"])),
        "FileChange" if matches!(string(&item["status"]), "failed" | "declined") => reader.failed(&item["id"]),
        "FileChange" => {
            item["changes"].as_object().into_iter().flatten().for_each(|(path, _)| reader.edited(&item["id"], path));
        }
        _ => {}
    }
}

fn typed(id: &Value, message: &str, reader: &mut Reader) {
    let request = REQUEST_HEADINGS.iter().find_map(|heading| message.rsplit_once(heading));
    let text = request.map_or(message, |(_, request)| request).trim();
    if let Some(plan) = text.strip_prefix(PLAN_HEADING) {
        reader.approved(id, plan);
    } else if !NOT_TYPED.iter().any(|start| text.starts_with(start)) {
        reader.said(Speaker::User, id, text);
    }
}

fn counted(counts: &Value, model: &str) -> Usage {
    let names = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
    less_cached(usage(&model.into(), counts, names))
}
