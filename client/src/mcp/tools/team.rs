//! Tools for leases and handoffs.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tommy_proto::{
    Op, Result,
    ops::{
        handoff::{GetHandoff, ListHandoffs, MoveHandoff, OfferHandoff},
        lease::{AcquireLease, ListLeases, ReleaseLease},
    },
};

use crate::mcp::{Answer, Group, Tool, ToolCall};

pub(super) fn tools() -> Vec<Tool> {
    const CORE: &[Group] = &[Group::Core];
    vec![
        Tool::new(
            "tommy_lease",
            CORE,
            "Take a ticket before working on it, so that nobody else does. Tommy renews the lease and releases it \
             when you end. If it is refused, leave the ticket alone.",
            lease,
        ),
        Tool::new(
            "tommy_handoff",
            CORE,
            "Offer unfinished work to another agent, with the notes that bear on it. Launches nothing.",
            |call, offer: OfferHandoff| with_ok(call, &offer),
        ),
        Tool::new(
            "tommy_handoff_transition",
            CORE,
            "Move a handoff to its next state, and get its summary and context. Only one agent can accept it.",
            |call, transition: MoveHandoff| with_ok(call, &transition),
        ),
        Tool::new(
            "tommy_handoff_status",
            CORE,
            "A handoff's state, summary, context and history. An empty handoff_id lists the open ones.",
            handoff_status,
        )
        .read_only(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct LeaseArgs {
    action: LeaseAction,
    /// The ticket, such as APP-142
    #[serde(default)]
    key: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LeaseAction {
    Acquire,
    Release,
    List,
}

fn lease(call: &ToolCall, LeaseArgs { action, key }: LeaseArgs) -> Result<Answer> {
    match action {
        LeaseAction::Acquire => with_ok(call, &AcquireLease { key, local: false }),
        LeaseAction::Release => with_ok(call, &ReleaseLease { key }),
        LeaseAction::List => Answer::json(&json!({ "leases": call.call(&ListLeases { team: true })? })),
    }
}

fn handoff_status(call: &ToolCall, wanted: GetHandoff) -> Result<Answer> {
    if !wanted.handoff_id.is_empty() {
        return Answer::json(&call.call(&wanted)?);
    }
    Answer::json(&json!({ "handoffs": call.call(&ListHandoffs { all: false, namespace: wanted.namespace })? }))
}

/// Says in `ok` whether it worked.
fn with_ok(call: &ToolCall, op: &impl Op) -> Result<Answer> {
    let mut reply = serde_json::to_value(call.call(op).map_err(|error| error.detail("ok", false))?)?;
    reply["ok"] = Value::Bool(true);
    Ok(Answer::Json(reply))
}
