//! Claude Code's transcript.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{list, price, prose, string, usage, without_elements},
};
use crate::base::agent::Usage;

/// How `user` records start that the user did not write. Older releases mark them in no other way.
const NOT_TYPED: [&str; 7] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification",
    "<user-prompt-submit-hook",
    "[Request interrupted",
    "Stop hook feedback:",
];

pub(super) fn parse(record: &Value, reader: &mut Reader) {
    reader.time(&record["timestamp"]);
    let is_main = record["isSidechain"] != true;
    let attachment = &record["attachment"];
    match string(&record["type"]) {
        "user" => user(record, is_main, reader),
        "assistant" => assistant(record, is_main, reader),
        "attachment" if is_main && attachment["type"] == "queued_command" => {
            if matches!(string(&attachment["commandMode"]), "" | "prompt") {
                typed(&record["uuid"], &attachment["prompt"], reader);
            }
        }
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

fn user(record: &Value, is_main: bool, reader: &mut Reader) {
    let content = &record["message"]["content"];
    for result in list(content).iter().filter(|block| block["is_error"] == true) {
        reader.failed(&result["tool_use_id"]);
    }
    let is_harness = record["isMeta"] == true
        || record["isCompactSummary"] == true
        || record["rowSource"] == "harness"
        || record["promptSource"] == "system";
    if !is_main || is_harness {
        return;
    }
    if let Some(answers) = record["toolUseResult"]["answers"].as_object() {
        let chosen = answers.iter().map(|(question, answer)| format!("Chose \"{}\" for: {question}", string(answer)));
        reader.said(Speaker::User, &record["uuid"], &chosen.collect::<Vec<_>>().join("\n"));
    } else if !list(content).iter().any(|block| block["type"] == "tool_result") {
        typed(&record["uuid"], content, reader);
    }
}

fn typed(id: &Value, content: &Value, reader: &mut Reader) {
    let text = without_elements(&prose(content), &["system-reminder", "ide_opened_file", "ide_selection"]);
    if !NOT_TYPED.iter().any(|start| text.trim_start().starts_with(start)) {
        reader.said(Speaker::User, id, &text);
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
        reader.tool(&call["id"], &call["name"], &call["input"]);
    }
    let names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
    reader.call(&message["id"], usage(&message["model"], &message["usage"], names));
}
