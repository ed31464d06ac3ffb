//! Learned agents and their approval queue.

use schemars::JsonSchema;
use serde::Deserialize;
use tommy_proto::{
    Code, Error, Result,
    ops::learning::{AuditLog, Decide, Decision, ListQueue, PatternHealth, ShowDraft, Status, Summary},
};

use crate::{
    mcp::{Answer, Confirmation, Group, Tool, ToolCall},
    threnody::ThrenodyFields,
};

const GROUPS: &[Group] = &[Group::Learning];

pub(super) fn tools() -> Vec<Tool> {
    let mut tools = vec![
        Tool::threnody_op::<Summary>(
            "learning_agent_summary",
            GROUPS,
            "List learned agents: active, pending and rejected.",
        )
        .read_only(),
        Tool::threnody_op::<PatternHealth>(
            "learning_pattern_health",
            GROUPS,
            "Count the patterns of work being tracked.",
        )
        .read_only(),
        Tool::threnody_op::<AuditLog>("learning_audit_log", GROUPS, "Show what was drafted and decided, newest first.")
            .read_only(),
    ];
    tools.extend(queue_tools(["agent_queue_list", "agent_queue_approve", "agent_queue_reject", "agent_queue_merge"]));
    tools.extend(queue_tools([
        "approval_queue_list",
        "approval_queue_approve",
        "approval_queue_reject",
        "approval_queue_merge",
    ]));
    tools
}

fn queue_tools([list_name, approve_name, reject_name, merge_name]: [&'static str; 4]) -> [Tool; 4] {
    [
        Tool::op::<ListQueue>(list_name, GROUPS, "List drafted agents that await a decision.").read_only(),
        Tool::new(approve_name, GROUPS, "Ask the user to activate a drafted agent.", approve),
        Tool::new(reject_name, GROUPS, "Reject a drafted agent. It is not drafted again.", reject).destructive(),
        Tool::new(merge_name, GROUPS, "Ask the user to let an active agent serve a draft's tasks.", merge),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Draft {
    /// A folder of the project, such as ".".
    project_id: String,
    /// The draft's id in the queue.
    queue_id: i64,
    /// Who is asking, for the audit log.
    operator_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Reasoned {
    #[serde(flatten)]
    draft: Draft,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Merge {
    #[serde(flatten)]
    reasoned: Reasoned,
    /// The agent_id of an active agent.
    canonical_agent_id: String,
}

fn approve(call: &ToolCall, draft: Draft) -> Result<Answer> {
    let confirmed = confirm(call, &draft, "Activate it, and write it into the project as a skill?")?;
    decide(call, Reasoned { draft, reason: None }, Decision::Approve { guidance: None }, confirmed)
}

fn reject(call: &ToolCall, args: Reasoned) -> Result<Answer> {
    decide(call, args, Decision::Reject, false)
}

fn merge(call: &ToolCall, args: Merge) -> Result<Answer> {
    let into = args.canonical_agent_id;
    let question = format!("Give such tasks the guidance of {:?} instead?", tommy_proto::text::one_line(&into, 80));
    let confirmed = confirm(call, &args.reasoned.draft, &question)?;
    decide(call, args.reasoned, Decision::Merge { into }, confirmed)
}

/// Shows the person the whole draft. False if nobody could be asked, and then the daemon says what to do.
fn confirm(call: &ToolCall, draft: &Draft, question: &str) -> Result<bool> {
    let agent = call.call(&ShowDraft { project_id: draft.project_id.clone(), queue_id: draft.queue_id })?;
    if agent.status != Status::Pending {
        return Err(Error::new(Code::Conflict, format!("draft {} is already {}", agent.id, agent.status.as_str())));
    }
    if call.client.caller.session().is_some() {
        return Ok(false);
    }
    let lane = agent.lane.as_str();
    let guidance = agent.instructions.unwrap_or_default();
    match call.confirm(&format!("Tommy drafted the agent {} ({lane}):\n\n{guidance}\n\n{question}", agent.name))? {
        Confirmation::Yes => Ok(true),
        Confirmation::Unavailable => Ok(false),
        Confirmation::No => Err(Error::new(Code::Refused, "the user did not agree, so the draft is still pending")),
    }
}

fn decide(call: &ToolCall, args: Reasoned, decision: Decision, confirmed: bool) -> Result<Answer> {
    let Reasoned { draft: Draft { project_id, queue_id, operator_id }, reason } = args;
    let operator_id = Some(operator_id);
    let agent = call.call(&Decide { project_id, queue_id, decision, operator_id, reason, confirmed })?;
    agent.with_threnody_fields().map(Answer::Json)
}
