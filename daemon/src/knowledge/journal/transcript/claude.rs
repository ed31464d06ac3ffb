//! Claude Code's transcript.

use serde_json::Value;

use super::{
    Reader, Speaker, claude_user,
    reader::{list, price, prose, string, usage},
    rewind,
};
use crate::base::agent::Usage;

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.time(&record["timestamp"]);
    let is_main = record["isSidechain"] != true;
    if is_main {
        rewind::follow_claude(record, reader);
    }
    match string(&record["type"]) {
        "user" => claude_user::parse(record, is_main, reader),
        "assistant" => assistant(record, is_main, reader),
        "attachment" if is_main => claude_user::parse_attachment(record, reader),
        "cost-state" => {
            for (model, counts) in record["modelUsage"].as_object().into_iter().flatten() {
                let names = ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"];
                // Claude Code guesses the price of a model that it does not know, so such a cost is dropped.
                let cost_usd = if record["hasUnknownModelCost"] == true { None } else { price(&counts["costUSD"]) };
                reader.total(model, Usage { cost_usd, ..usage(&model.as_str().into(), counts, names) }, true);
            }
        }
        _ => {}
    }
}

fn assistant(record: &Value, is_main: bool, reader: &mut Reader) {
    let message = &record["message"];
    if record["isApiErrorMessage"] == true || message["model"] == "<synthetic>" {
        return;
    }
    if is_main {
        reader.said(Speaker::Assistant, &record["uuid"], &prose(&message["content"]));
    }
    for call in list(&message["content"]).iter().filter(|block| block["type"] == "tool_use") {
        let input = &call["input"];
        if is_main && matches!(string(&call["name"]), "ExitPlanMode" | "exit_plan_mode") {
            reader.proposed(&record["uuid"], string(&input["plan"]));
        } else if !string(&input["file_path"]).contains("/.claude/plans/") {
            reader.tool(&call["id"], &call["name"], input);
        }
    }
    let names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
    let counts = &message["usage"];
    let hour_cache_write_tokens = super::reader::count(&counts["cache_creation"]["ephemeral_1h_input_tokens"]);
    let terms =
        crate::state::spend::Terms { hour_cache_write_tokens, is_fast: counts["speed"] == "fast", is_one_call: true };
    reader.call_on(&message["id"], usage(&message["model"], counts, names), terms);
}
