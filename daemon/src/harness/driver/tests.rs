//! Properties that every driver keeps, on scripted and damaged conversations.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::base::agent::Answer;

fn conversations() -> [(Spec, Vec<Value>); 3] {
    let tool = json!({ "type": "tool_use", "name": "Write", "input": { "file_path": "a" } });
    let claude = vec![
        json!({ "type": "system", "subtype": "init", "session_id": "s", "mcp_servers": [{ "status": "failed" }] }),
        json!({ "type": "assistant", "message": { "content": [tool] } }),
        json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "can_use_tool", "input": {} } }),
        json!({ "type": "result", "modelUsage": { "m": { "inputTokens": 1, "costUSD": 0.5 } }, "result": "Done" }),
    ];
    let usage = json!({ "inputTokens": 3, "cachedInputTokens": 1, "cachedReadTokens": 1, "outputTokens": 2 });
    let codex = vec![
        json!({ "id": 1, "result": {} }),
        json!({ "id": 2, "result": { "thread": { "id": "t" } } }),
        json!({ "method": "turn/started", "params": { "threadId": "t", "turn": { "id": "u" } } }),
        json!({ "id": 1, "method": "item/tool/requestUserInput", "params": { "questions": [{ "id": "q" }] } }),
        json!({ "method": "thread/tokenUsage/updated", "params": { "tokenUsage": { "total": usage, "last": usage } } }),
        json!({ "method": "turn/completed", "params": { "threadId": "t", "turn": { "status": "completed" } } }),
    ];
    let call = json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "locations": [{ "path": "a" }] });
    let acp = vec![
        json!({ "id": 1, "result": {} }),
        json!({ "id": 2, "result": { "sessionId": "s", "configOptions": [{ "category": "model" }] } }),
        json!({ "method": "session/update", "params": { "update": call } }),
        json!({ "id": 1, "method": "session/request_permission", "params": { "toolCall": call, "options": [] } }),
        json!({ "id": 3, "result": { "stopReason": "end_turn", "usage": usage } }),
    ];
    [
        (Spec::Claude(Default::default()), claude),
        (Spec::Codex(Default::default()), codex),
        (Spec::Acp(Default::default()), acp),
    ]
}

/// Whether the keeper is left with a deadline after these messages.
fn has_deadline(driver: &mut dyn Driver, messages: &[Value]) -> bool {
    let mut actions = Vec::new();
    driver.start(&mut actions);
    messages.iter().for_each(|message| driver.on_line(&message.to_string(), &mut actions));
    matches!(
        actions.iter().rfind(|action| matches!(action, Action::GiveUpAfter(_))),
        Some(Action::GiveUpAfter(Some(_)))
    )
}

#[test]
fn a_silent_wait_has_a_deadline_until_the_work_goes_on() {
    let [_, (codex, opening), (acp, turn)] = conversations();
    let error = json!({ "codexErrorInfo": { "responseStreamDisconnected": { "httpStatusCode": 429 } } });
    let retry = json!({ "method": "error", "params": { "threadId": "t", "willRetry": true, "error": error } });
    let answer = json!({ "method": "item/started", "params": { "threadId": "t", "item": { "type": "reasoning" } } });
    let retrying = [&opening[..3], &[retry]].concat();
    let mut waiting = new(codex.clone());
    assert!(has_deadline(&mut *waiting, &retrying));
    assert_eq!(waiting.finish(None, "", &mut Vec::new()).unwrap().kind, crate::base::agent::FailureKind::UsageLimit);
    assert!(!has_deadline(&mut *new(codex), &[retrying, vec![answer]].concat()));

    assert!(has_deadline(&mut *new(acp.clone()), &turn[..1]));
    assert!(!has_deadline(&mut *new(acp), &turn[..2]));
}

#[test]
fn a_request_shows_its_line_breaks_and_cannot_drive_the_terminal() {
    let input = json!({ "command": "echo hi\nrm\x1b[2K -r \u{202e}src" });
    let call = json!({ "toolCallId": "c", "kind": "execute", "rawInput": input });
    let requests = [
        json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "can_use_tool", "input": input } }),
        json!({ "id": 1, "method": "item/commandExecution/requestApproval", "params": input }),
        json!({ "id": 1, "method": "session/request_permission", "params": { "toolCall": call } }),
    ];
    for ((spec, opening), request) in conversations().into_iter().zip(requests) {
        let mut driver = new(spec);
        let mut actions = Vec::new();
        driver.start(&mut actions);
        opening[..2].iter().chain([&request]).for_each(|message| driver.on_line(&message.to_string(), &mut actions));
        let Some(Action::Emit(AgentEvent::Question(question))) = actions.last() else { panic!("{actions:?}") };
        assert!(question.text.ends_with("echo hi ↵ rm [2K -r src"), "{question:?}");
    }
}

/// Replaces the value at the end of a path that `turns` picks.
fn damage(value: &mut Value, turns: &[Index], junk: Value) {
    let mut children: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match turns {
        [turn, rest @ ..] if !children.is_empty() => {
            damage(children.swap_remove(turn.index(children.len())), rest, junk)
        }
        _ => *value = junk,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_message_never_makes_a_driver_panic_or_send_anything_but_json(
        victim: Index,
        turns in prop::collection::vec(any::<Index>(), 0..5),
        junk in prop::sample::select(vec![json!(null), json!(u64::MAX), json!(-1.5), json!("é\n"), json!([[]]), json!({})]),
        steer_at: Index,
        interrupt: bool,
    ) {
        for (spec, mut messages) in conversations() {
            damage(victim.get_mut(&mut messages), &turns, junk.clone());
            let mut driver = new(spec);
            let mut actions = Vec::new();
            driver.start(&mut actions);
            for (place, message) in messages.iter().enumerate() {
                driver.on_line(&message.to_string(), &mut actions);
                if place == steer_at.index(messages.len()) {
                    driver.steer("two\nlines", interrupt, &mut actions);
                }
                driver.answer("1", Answer::Text("this".into()), &mut actions);
            }
            driver.finish(Some(0), "", &mut actions);
            for action in actions {
                if let Action::Send(line) = action {
                    prop_assert!(!line.contains('\n') && serde_json::from_str::<Value>(&line).is_ok());
                }
            }
        }
    }
}
