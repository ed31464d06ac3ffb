//! One scripted reply in each vendor's format.

use serde_json::{Value, json};

use super::Step;

const FRESH: u64 = 100;
const CACHED: u64 = 40;
const OUTPUT: u64 = 20;

pub struct Reply {
    pub whole: Value,
    /// The same, as server-sent events.
    pub events: String,
}

pub fn protocol_at(path: &str) -> Option<fn(&Step, &str) -> Reply> {
    match path.rsplit(['/', ':']).next()? {
        "messages" => Some(messages),
        "responses" => Some(responses),
        "completions" => Some(completions),
        "generateContent" | "streamGenerateContent" => Some(gemini),
        _ => None,
    }
}

fn messages(step: &Step, model: &str) -> Reply {
    let (block, empty, delta, stop_reason) = match &step.call {
        Some((name, input)) => {
            let block = json!({ "type": "tool_use", "id": new_id("toolu"), "name": name, "input": input });
            let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
            (block.clone(), with(&block, json!({ "input": {} })), delta, "tool_use")
        }
        None => {
            let text = |kind: &str, text: Option<&str>| json!({ "type": kind, "text": text });
            (
                text("text", step.text.as_deref()),
                text("text", Some("")),
                text("text_delta", step.text.as_deref()),
                "end_turn",
            )
        }
    };
    let usage = json!({
        "input_tokens": FRESH, "cache_read_input_tokens": CACHED, "cache_creation_input_tokens": 0, "output_tokens": OUTPUT,
    });
    let whole = json!({
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": model, "content": [block],
        "usage": usage, "stop_reason": stop_reason, "stop_sequence": null,
    });
    let start = json!({ "content": [], "stop_reason": null, "usage": with(&usage, json!({ "output_tokens": 1 })) });
    let events = named_events([
        json!({ "type": "message_start", "message": with(&whole, start) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": empty }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason, "stop_sequence": null }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]);
    Reply { whole, events }
}

fn responses(step: &Step, model: &str) -> Reply {
    let item = match &step.call {
        Some((name, Value::String(input))) => json!({ "type": "custom_tool_call", "name": name, "input": input }),
        Some((name, input)) => {
            let call = json!({ "type": "function_call", "name": name, "arguments": input.to_string() });
            match name.split_once('.') {
                Some((namespace, name)) => with(&call, json!({ "namespace": namespace, "name": name })),
                None => call,
            }
        }
        None => {
            let part = json!({ "type": "output_text", "text": step.text, "annotations": [] });
            json!({ "type": "message", "role": "assistant", "content": [part] })
        }
    };
    let item = with(&item, json!({ "id": new_id("item"), "call_id": new_id("call"), "status": "completed" }));
    let usage = json!({
        "input_tokens": FRESH + CACHED, "input_tokens_details": { "cached_tokens": CACHED }, "output_tokens": OUTPUT,
        "output_tokens_details": { "reasoning_tokens": 0 }, "total_tokens": FRESH + CACHED + OUTPUT,
    });
    let start =
        json!({ "id": new_id("resp"), "object": "response", "model": model, "status": "in_progress", "output": [] });
    let whole = with(&start, json!({ "status": "completed", "output": [item], "usage": usage }));
    let events = named_events([
        json!({ "type": "response.created", "response": start }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": whole }),
    ]);
    Reply { whole, events }
}

fn completions(step: &Step, model: &str) -> Reply {
    let mut message = json!({ "role": "assistant", "content": step.text });
    if let Some((name, input)) = &step.call {
        let function = json!({ "name": name, "arguments": input.to_string() });
        message["tool_calls"] = json!([{ "index": 0, "id": new_id("call"), "type": "function", "function": function }]);
    }
    let usage = json!({
        "prompt_tokens": FRESH + CACHED, "prompt_tokens_details": { "cached_tokens": CACHED },
        "completion_tokens": OUTPUT, "total_tokens": FRESH + CACHED + OUTPUT,
    });
    let finish = if step.call.is_some() { "tool_calls" } else { "stop" };
    let head = json!({ "id": new_id("chatcmpl"), "created": 1, "model": model, "object": "chat.completion.chunk" });
    let first = with(&head, json!({ "choices": [{ "index": 0, "delta": message, "finish_reason": null }] }));
    let last =
        with(&head, json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }], "usage": usage }));
    let choices = json!([{ "index": 0, "message": message, "finish_reason": finish }]);
    Reply {
        whole: with(&last, json!({ "object": "chat.completion", "choices": choices })),
        events: format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"),
    }
}

fn gemini(step: &Step, _model: &str) -> Reply {
    let part = match &step.call {
        Some((name, input)) => json!({ "functionCall": { "name": name, "args": input } }),
        None => json!({ "text": step.text }),
    };
    let whole = json!({
        "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": FRESH + CACHED, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT,
            "totalTokenCount": FRESH + CACHED + OUTPUT,
        },
    });
    Reply { events: format!("data: {whole}\n\n"), whole }
}

fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

fn with(base: &Value, fields: Value) -> Value {
    base.as_object().into_iter().chain(fields.as_object()).flatten().map(|(key, value)| (key, value.clone())).collect()
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}
