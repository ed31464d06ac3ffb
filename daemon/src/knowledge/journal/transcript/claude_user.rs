//! Finds the user's own words in Claude Code's `user` records, most of which the user did not write.

use serde_json::Value;

use super::{
    Reader, Speaker,
    reader::{element, list, prose, string, without_elements},
};
use crate::base::words;

/// How messages of the harness, and of other agents, start. Earlier releases mark them in no other way.
const NOT_TYPED: [&str; 16] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification",
    "<user-prompt-submit-hook",
    "<teammate-message",
    "<agent-message",
    "<cross-session-message",
    "<channel ",
    "Another Claude session sent a message",
    "A peer session sent a message",
    "[Request interrupted",
    "Stop hook feedback:",
    "Caveat: The messages below",
    "Base directory for this skill:",
    "This session is being continued from a previous conversation",
];
/// What Claude Code and its editors wrap their additions to a prompt in.
const ADDITIONS: [&str; 4] = ["system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics"];
/// Claude Code's own commands whose arguments are a request. The others change a setting.
const REQUEST_COMMANDS: &str = "/plan /goal";
const SETTING_COMMANDS: &str = "/model /effort /config /compact /clear /resume /rename /add-dir /mcp /permissions";
/// How the result of a call that the user rejected starts, and what comes before and after their reason.
const REJECTIONS: [&str; 2] = ["The user doesn't want to", "Permission for this tool use was denied"];
const BEFORE_FEEDBACK: &str = "he user said:\n";
const AFTER_FEEDBACK: &str = "\n\nNote: The user's next message";
const PLAN_APPROVED: &str = "User has approved";
/// What comes before and after an approved plan, when the work starts in a fresh conversation.
const BEFORE_PLAN: &str = "Implement the following plan:";
const AFTER_PLAN: &str = "If you need specific details from before exiting plan mode";

pub(super) fn parse(record: &Value, is_main: bool, reader: &mut Reader) {
    let content = &record["message"]["content"];
    let results: Vec<&Value> = list(content).iter().filter(|block| block["type"] == "tool_result").collect();
    for result in results.iter().filter(|result| result["is_error"] == true) {
        reader.failed(&result["tool_use_id"]);
    }
    if !is_main {
        return;
    }
    for result in &results {
        tool_result(record, result, reader);
    }
    if !results.is_empty() {
        return;
    }
    let text = prose(content);
    if let Some(plan) = text.strip_prefix(BEFORE_PLAN) {
        reader.moved(&record["cwd"]);
        reader.approved(&record["uuid"], plan.split(AFTER_PLAN).next().unwrap_or_default());
    } else if let Some(typed) = typed(record, &text) {
        reader.moved(&record["cwd"]);
        reader.said(Speaker::User, &record["uuid"], &typed);
    }
}

/// A message that was typed while the agent worked.
pub(super) fn parse_attachment(record: &Value, reader: &mut Reader) {
    let attachment = &record["attachment"];
    if attachment["type"] == "queued_command"
        && matches!(string(&attachment["commandMode"]), "" | "prompt")
        && let Some(typed) = typed(attachment, &prose(&attachment["prompt"]))
    {
        reader.said(Speaker::User, &record["uuid"], &typed);
    }
}

/// Whether the record is a prompt of the user's, which is where a conversation can be rewound to.
pub(super) fn is_prompt(record: &Value) -> bool {
    let content = &record["message"]["content"];
    let is_result = list(content).iter().any(|block| block["type"] == "tool_result");
    record["type"] == "user" && !is_result && typed(record, &prose(content)).is_some()
}

/// A tool's result holds the user's words if they answered a question, approved a plan, or said why not.
fn tool_result(record: &Value, result: &Value, reader: &mut Reader) {
    let id = &record["uuid"];
    let details = &record["toolUseResult"];
    let text = prose(&result["content"]);
    if result["is_error"] == true {
        let is_rejection = REJECTIONS.iter().any(|start| text.starts_with(start));
        let quoted = if is_rejection { text.split_once(BEFORE_FEEDBACK) } else { None };
        let quoted = quoted.and_then(|(_, rest)| rest.split(AFTER_FEEDBACK).next());
        let feedback = record["userFeedback"].as_str().or(quoted).unwrap_or_default();
        if record["feedbackTyped"] != false {
            reader.said(Speaker::User, id, &without_elements(feedback, &ADDITIONS));
        }
    } else if let Some(answers) = details["answers"].as_object() {
        reader.chose(id, answers.iter().map(|(question, answer)| (question.as_str(), string(answer))));
    } else if text.starts_with(PLAN_APPROVED) && (reader.cursor.plan != 0 || details["plan"].is_string()) {
        reader.approved(id, string(&details["plan"]));
    }
}

/// What the user typed, if the message is theirs.
fn typed(record: &Value, text: &str) -> Option<String> {
    let origin = record["origin"]["kind"].as_str();
    let is_harness = record["isMeta"] == true
        || record["isCompactSummary"] == true
        || record["rowSource"] == "harness"
        || record["promptSource"] == "system"
        || origin.is_some_and(|origin| origin != "human");
    if is_harness {
        return None;
    }
    let text = without_elements(text, &ADDITIONS);
    let text = text.trim();
    if text.starts_with("<command-") {
        return slash_command(text, origin.is_some());
    }
    (!NOT_TYPED.iter().any(|start| text.starts_with(start))).then(|| text.to_owned())
}

/// A command that expands to a prompt has its message first. One that Claude Code runs itself has its name first.
fn slash_command(text: &str, is_marked_as_typed: bool) -> Option<String> {
    let name = format!("/{}", element(text, "command-name")?.trim_start_matches('/'));
    let arguments = element(text, "command-args").unwrap_or_default();
    let is_request = text.starts_with("<command-message>")
        || is_marked_as_typed
        || (words::listed(REQUEST_COMMANDS, &name) && !arguments.is_empty());
    (is_request && !words::listed(SETTING_COMMANDS, &name)).then(|| format!("{name} {arguments}"))
}
