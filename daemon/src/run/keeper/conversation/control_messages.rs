//! The messages of the control channel, which are JSON lines.

use serde_json::{Value, json};
use tommy_proto::{ops::session::Steering, text::one_line};

use crate::base::agent::{AgentEvent, Question, Usage};

/// Limit (sessions): Bytes in a line on the control channel. It is ignored, with a note in the output.
pub(super) const LONGEST_LINE: usize = 1 << 20;

/// A message as one line of the session's output, and what it means for the session.
pub(super) fn read(line: &str) -> Option<(String, Option<AgentEvent>)> {
    let message = serde_json::from_str(line).ok().filter(Value::is_object)?;
    let kind = one_line(message["type"].as_str().unwrap_or("unknown"), LONGEST_LINE);
    Some((format!("[ctrl:{kind}] {}", python_notation(&message)), event(&message)))
}

fn event(message: &Value) -> Option<AgentEvent> {
    let text = |field: &str| message[field].as_str().map(str::to_owned);
    let count = |field: &str| message[field].as_u64().unwrap_or(0);
    Some(match message["type"].as_str()? {
        "checkpoint" => AgentEvent::Text { text: text("summary")? },
        "done" => AgentEvent::Result { text: text("summary")? },
        "question" => {
            let options = message["options"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let options = options.map(str::to_owned).collect();
            AgentEvent::Question(Question { id: String::new(), text: text("text")?, options, is_permission: false })
        }
        "usage" => AgentEvent::Usage(Usage {
            model: text("model"),
            input_tokens: count("input_tokens"),
            output_tokens: count("output_tokens"),
            cost_usd: message["cost_usd"].as_f64().filter(|cost| *cost >= 0.0),
            ..Usage::default()
        }),
        _ => return None,
    })
}

/// The wire form of a steering message, if it has one.
pub(super) fn write(steering: &Steering) -> Option<Value> {
    Some(match steering {
        Steering::WrapUp { budget_seconds, .. } => {
            json!({ "type": "wrap_up", "reason": "user_request", "budget_seconds": budget_seconds })
        }
        Steering::Pivot { message } => json!({ "type": "pivot", "new_goal": message }),
        Steering::Answer { message } => json!({ "type": "answer", "text": message }),
        Steering::Abort => json!({ "type": "abort" }),
        Steering::Inform { .. } => return None,
    })
}

/// tommy-orchestrator shows messages as Python prints a dict, and its callers read that.
fn python_notation(value: &Value) -> String {
    let quoted = |text: &str| {
        let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
        let mut escaped = String::from(quote);
        for c in text.chars() {
            match c {
                '\\' | '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
                _ if c == quote => escaped.extend(['\\', c]),
                _ if c.is_control() => escaped += &format!("\\x{:02x}", u32::from(c)),
                _ => escaped.push(c),
            }
        }
        escaped.push(quote);
        escaped
    };
    match value {
        Value::Null => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(python_notation).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{}: {}", quoted(name), python_notation(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_message_can_neither_drive_the_terminal_nor_forge_a_line() {
        let (shown, _) = read(r#"{"type": "a\n[tommy]", "b": "\u001b[2J\u009b it's \"\\"}"#).unwrap();
        assert_eq!(shown, r#"[ctrl:a [tommy]] {'type': 'a\n[tommy]', 'b': '\x1b[2J\x9b it\'s "\\'}"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_question_arrives_exactly_as_it_was_sent(text in "(?s).{0,20}", options in prop::collection::vec("(?s).{0,5}", 0..4)) {
            let line = json!({ "type": "question", "text": text, "options": options }).to_string();
            let question = Question { id: String::new(), text, options, is_permission: false };
            prop_assert_eq!(read(&line).unwrap().1, Some(AgentEvent::Question(question)));
            crate::run::keeper::invariants::control(line.as_bytes());
        }
    }
}
