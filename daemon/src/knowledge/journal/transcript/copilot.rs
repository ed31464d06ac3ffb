//! GitHub Copilot CLI's event file.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{less_cached, string, usage},
};

/// Its `cost` counts premium requests and not dollars, so only tokens are read.
const COUNTS: [&str; 4] = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.time(&record["timestamp"]);
    let id = &record["id"];
    let data = &record["data"];
    let is_main = data["parentToolCallId"].is_null() && record["agentId"].is_null();
    match string(&record["type"]) {
        "user.message" if is_main => reader.said(Speaker::User, id, string(&data["content"])),
        "assistant.message" if is_main => reader.said(Speaker::Assistant, id, string(&data["content"])),
        "tool.execution_start" => reader.tool(&data["toolCallId"], &data["toolName"], &data["arguments"]),
        "tool.execution_complete" if data["success"] == false => reader.failed(&data["toolCallId"]),
        "session.usage_record" => reader.call(id, less_cached(usage(&data["usage"]["model"], &data["usage"], COUNTS))),
        "session.shutdown" => {
            let metrics = [&data["modelMetrics"], &data["accountingSnapshot"]["modelMetrics"]];
            for (model, metric) in metrics.into_iter().find_map(Value::as_object).into_iter().flatten() {
                reader.total(model, less_cached(usage(&model.as_str().into(), &metric["usage"], COUNTS)), true);
            }
        }
        _ => {}
    }
}
