//! The headless protocols. Each driver turns one of them into the same events.

pub mod acp;
pub mod claude;
pub mod codex;
mod extras;
mod outcome;
pub mod plain;
pub(crate) mod rpc;

pub(crate) use extras::Extras;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tommy_proto::text;

use crate::base::{
    agent::{Action, AgentEvent, Driver, Usage},
    redact,
};

const LONGEST_SUMMARY: usize = 300;
/// A person decides from the text of a question, so it shows far more than a summary does.
/// Limit (harnesses): Bytes shown of a question or permission request. It is cut with `…`.
const LONGEST_QUESTION: usize = 1900;
const READ_ONLY: &str = "This run is read-only.";

/// Made by the daemon and run by a keeper, which may be of a later release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "protocol", rename_all = "snake_case")]
pub enum Spec {
    Plain(plain::Options),
    Claude(claude::Spec),
    Codex(codex::Spec),
    Acp(Box<acp::Spec>),
}

pub fn new(spec: Spec) -> Box<dyn Driver> {
    with_extras(spec, Extras::default())
}

pub(crate) fn with_extras(spec: Spec, extras: Extras) -> Box<dyn Driver> {
    match spec {
        Spec::Plain(options) => Box::new(plain::Plain::new(options)),
        Spec::Claude(spec) => Box::new(claude::Claude::new(spec, extras)),
        Spec::Codex(spec) => Box::new(codex::Codex::new(spec, extras)),
        Spec::Acp(spec) => Box::new(acp::Acp::new(*spec, extras)),
    }
}

/// Shorthands for what a driver asks its keeper to do.
trait Actions {
    fn send(&mut self, message: Value);
    fn emit(&mut self, event: AgentEvent);

    fn notice(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.emit(AgentEvent::Notice { text: shorten(text, LONGEST_QUESTION) });
        }
    }

    /// Tells the user that their own model runs in place of the one that Tommy chose.
    fn notice_own_model(&mut self, model: &str) {
        self.notice(&format!("using {model}, which your own settings choose, in place of the tier's model"));
    }

    fn usage(&mut self, usage: Usage) {
        let has_tokens = usage.input_tokens > 0 || usage.cache_read_tokens > 0 || usage.output_tokens > 0;
        if has_tokens || usage.cost_usd > Some(0.0) {
            self.emit(AgentEvent::Usage(usage));
        }
    }
}

impl Actions for Vec<Action> {
    fn send(&mut self, message: Value) {
        self.push(Action::Send(message.to_string()));
    }

    fn emit(&mut self, event: AgentEvent) {
        self.push(Action::Emit(event));
    }
}

/// Reads a harness's JSON, in which any field may be missing or of another type.
pub(super) trait LenientJson {
    fn text(&self) -> &str;
    fn string(&self) -> Option<String>;
    fn count(&self) -> u64;
    fn items(&self) -> &[Value];
}

impl LenientJson for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn string(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

/// A line that is no JSON object, such as a banner, is shown as a notice.
fn parse_message(line: &str, actions: &mut Vec<Action>) -> Option<Value> {
    let message = serde_json::from_str(line).ok().filter(Value::is_object);
    if message.is_none() {
        actions.notice(line);
    }
    message
}

/// The content of a prompt, in the form that Codex and ACP share.
fn text_blocks<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
    texts.into_iter().map(|text| json!({ "type": "text", "text": text })).collect()
}

/// The text and the choices of the model's questions to the user, in the form that Claude Code and Codex share.
fn text_and_options(questions: &Value) -> (String, Vec<String>) {
    let texts: Vec<_> = questions.items().iter().map(|question| question["question"].text()).collect();
    let options = questions.items().iter().flat_map(|question| question["options"].items());
    (texts.join(" "), options.filter_map(|option| option["label"].string()).collect())
}

/// The part of a tool's input that says what it does.
pub(super) fn tool_target(input: &Value) -> String {
    let keys = ["command", "file_path", "filePath", "path", "notebook_path", "url", "pattern", "query", "description"];
    let whole = || input.as_object().filter(|fields| !fields.is_empty()).map(|_| input.to_string());
    keys.iter().find_map(|key| input[key].string()).or_else(whole).unwrap_or_default()
}

/// `review`, for `/review the last commit`.
fn command_name(task: &str) -> &str {
    task.split_whitespace().next().and_then(|word| word.strip_prefix('/')).unwrap_or_default()
}

/// Removes secrets before it cuts, because a secret that was cut in two would no longer be recognised.
fn shorten(text: &str, max_bytes: usize) -> String {
    text::one_line(&redact::text(text), max_bytes)
}

/// A request for a person to decide. Line breaks are marked, or a second command would pass for the first's arguments.
fn as_request(text: &str) -> String {
    text::one_line(&redact::text(text.trim()).replace('\n', " ↵ "), LONGEST_QUESTION)
}

/// What a running total has grown by. A total that fell has started again from zero.
fn usage_since(before: &Usage, now: &Usage) -> Usage {
    if now.input_tokens < before.input_tokens || now.output_tokens < before.output_tokens {
        return now.clone();
    }
    Usage {
        input_tokens: now.input_tokens - before.input_tokens,
        cache_read_tokens: now.cache_read_tokens.saturating_sub(before.cache_read_tokens),
        cache_write_tokens: now.cache_write_tokens.saturating_sub(before.cache_write_tokens),
        output_tokens: now.output_tokens - before.output_tokens,
        cost_usd: now.cost_usd.map(|cost| (cost - before.cost_usd.unwrap_or(0.0)).max(0.0)),
        ..now.clone()
    }
}

#[cfg(test)]
mod tests;
