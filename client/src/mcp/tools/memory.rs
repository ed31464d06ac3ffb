//! Recalling, remembering and forgetting. The answers are text, as tommy-orchestrator's are.

use tommy_proto::{
    Result,
    ops::memory::{Forget, Recall, Remember},
};

use crate::{
    mcp::{Answer, Group, Tool, ToolCall},
    wording::describe_forgotten,
};

const GROUPS: &[Group] = &[Group::Core, Group::Memory];

pub(super) fn tools() -> Vec<Tool> {
    let recall_help = "Search this project's notes and past sessions. Use it before deciding something that may have \
                       been decided, or debugging something that may have been seen.";
    let remember_help = "Save a decision, constraint or hard-won fact for later sessions. The conversation itself is \
                         journalled without this.";
    vec![
        Tool::new("tommy_recall", GROUPS, recall_help, recall).read_only().failing_as_text(),
        Tool::new("tommy_remember", GROUPS, remember_help, remember).idempotent().failing_as_text(),
        Tool::new("tommy_forget", GROUPS, "Delete a memory for good.", forget)
            .destructive()
            .idempotent()
            .failing_as_text(),
    ]
}

fn recall(call: &ToolCall, op: Recall) -> Result<Answer> {
    let context = call.call(&op)?.context;
    Ok(Answer::Text(if context.is_empty() { "No relevant memories found.".into() } else { context }))
}

fn remember(call: &ToolCall, op: Remember) -> Result<Answer> {
    let saved = call.call(&op)?;
    let mut text = format!("Saved to {} ({})\nid: {}", saved.namespace, saved.kind, saved.id);
    if !saved.replaced.is_empty() {
        text += &format!("\nsupersedes: {}", saved.replaced.join(", "));
    }
    Ok(Answer::Text(text))
}

fn forget(call: &ToolCall, op: Forget) -> Result<Answer> {
    Ok(Answer::Text(describe_forgotten(&call.call(&op)?)))
}
