//! tommy-orchestrator's tools for running other agents.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tommy_proto::{
    Code, Empty, Error, Result,
    ops::{
        check::CheckResult,
        config::{ListProjects, ProjectEntry},
        details::WithDetails,
        harness::ListHarnesses,
        routing::Tier,
        session::{Delivery, Launch, Session, Steer, Steering, Tail, Wait},
    },
};

use crate::{
    connection::retry_across_restarts,
    mcp::{Answer, Group::Core, Tool, ToolCall},
};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "tommy_dispatch",
            &[Core],
            "Start another coding agent on a task, briefed with project memory. It cannot see this conversation, so \
             make the task self-contained. Returns a task_id for tommy_status; tasks beyond the wave limit queue.",
            dispatch,
        )
        .destructive(),
        Tool::new(
            "tommy_status",
            &[Core],
            "State and latest output of a dispatched task. State `blocked` means it waits for tommy_control's answer.",
            status,
        )
        .read_only(),
        Tool::new("tommy_control", &[Core], "Steer or stop a running task, or answer its question.", control)
            .destructive(),
        Tool::new(
            "tommy_switch_project",
            &[Core],
            "Make later calls work in another of the user's PROJECTS.",
            switch_project,
        )
        .failing_as_text(),
        Tool::new("tommy_list_harnesses", &[Core], "The coding agents that tommy_dispatch can start.", list_harnesses)
            .read_only(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Dispatch {
    task: String,
    #[serde(default = "auto")]
    harness: String,
    /// Folder to work in; default: this project.
    #[serde(default)]
    workspace: String,
    /// false waits for the end and returns the output.
    #[serde(default = "yes")]
    async_run: bool,
    #[serde(default = "yes")]
    inject_memory: bool,
    /// Ticket key to lease while it runs.
    ticket: Option<String>,
    tier: Option<Tier>,
    /// Name of a check in tommy.yaml; a failure escalates the tier.
    verify: Option<String>,
    timeout_seconds: Option<u64>,
    /// Use only a local harness.
    #[serde(default)]
    sensitive: bool,
}

fn auto() -> String {
    "auto".into()
}

fn yes() -> bool {
    true
}

fn number<const N: u64>() -> u64 {
    N
}

fn dispatch(call: &ToolCall, args: Dispatch) -> Result<Answer> {
    /// Limit (MCP): Lines of output from a `tommy_dispatch` that waits. `tommy_status` gives more.
    const LINES_OF_A_FINISHED_TASK: u64 = 200;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let launched = call.call(&Launch {
        task: Some(args.task),
        harness: given(Some(args.harness)).filter(|name| name != "auto"),
        workspace: given(Some(args.workspace)),
        skip_briefing: !args.inject_memory,
        ticket: given(args.ticket),
        tier: args.tier,
        verify: given(args.verify),
        timeout_seconds: args.timeout_seconds,
        sensitive: args.sensitive,
        ..Launch::default()
    })?;
    let id = &launched.session.id;
    let mut result = describe(&launched.session, None);
    if !args.async_run {
        call.report_progress(format!("task {id} is running"), 0, None);
        retry_across_restarts(&call.client, id, || call.call(&Wait { id: id.to_string() }))?;
        result = with_output(call, id.to_string(), LINES_OF_A_FINISHED_TASK)?;
    }
    if !launched.secrets_resolved.is_empty() {
        result["secrets_resolved"] = launched.secrets_resolved.into();
    }
    if let Some(namespace) = launched.namespace {
        result["memnos_scope"] = json!({ "active": true, "namespace": namespace });
    }
    if let Some(gate) = launched.corpus_gate {
        result["corpus_gate"] = gate;
    }
    Ok(Answer::Json(result))
}

#[derive(Deserialize, JsonSchema)]
struct Status {
    task_id: String,
    /// Lines of output; 0 for all.
    #[serde(default = "number::<50>")]
    tail: u64,
}

fn status(call: &ToolCall, args: Status) -> Result<Answer> {
    with_output(call, args.task_id, args.tail).map(Answer::Json)
}

fn with_output(call: &ToolCall, id: String, lines: u64) -> Result<Value> {
    let tail = call.call(&WithDetails(Tail { id, lines: lines as usize }))?;
    let mut result = describe(&tail.session, tail.added.check.as_ref());
    result["output"] = tail.released.output.into();
    Ok(result)
}

fn describe(session: &Session, check: Option<&CheckResult>) -> Value {
    let mut result = json!({
        "task_id": session.id,
        "status": session.mcp_status(),
        "state": session.state,
        "harness": session.harness,
        "tier": session.tier,
        "model": session.model,
        "ticket": session.ticket,
        "reason": session.reason,
        "check": check,
        "queued_messages": Some(session.queued_messages).filter(|&count| count > 0),
        "claude_session_id": if session.harness == "claude" { session.native_id.as_ref() } else { None },
    });
    result.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    result
}

#[derive(Deserialize, JsonSchema)]
struct Control {
    task_id: String,
    /// wrap_up, abort, pivot or answer.
    action: String,
    /// The new goal, or the answer.
    #[serde(default)]
    message: String,
    /// For wrap_up: the task is stopped after this long.
    #[serde(default = "number::<60>")]
    budget_seconds: u64,
}

fn control(call: &ToolCall, Control { task_id, action, message, budget_seconds }: Control) -> Result<Answer> {
    let steering = match action.as_str() {
        "wrap_up" | "wrap-up" => {
            Steering::WrapUp { budget_seconds, message: Some(message).filter(|text| !text.is_empty()) }
        }
        "abort" => Steering::Abort,
        "pivot" => Steering::Pivot { message },
        "answer" => Steering::Answer { message },
        _ => {
            let message = format!("unknown action {action:?}; use wrap_up, abort, pivot or answer");
            return Err(Error::new(Code::Usage, message));
        }
    };
    let steered = call.call(&Steer { id: task_id.clone(), steering })?;
    let mut result = json!({
        "task_id": task_id,
        "action": action,
        "sent": steered.delivery == Delivery::Sent,
        "harness_connected": steered.harness_connected,
        "delivery": steered.delivery,
    });
    if let Some(note) = steered.note {
        result["note"] = note.into();
    }
    Ok(Answer::Json(result))
}

#[derive(Deserialize, JsonSchema)]
struct SwitchProject {
    /// Its key.
    project: String,
}

fn switch_project(call: &ToolCall, args: SwitchProject) -> Result<Answer> {
    let projects = call.call(&ListProjects {})?;
    let Some(entry) = projects.iter().find(|entry| entry.key == args.project) else {
        let keys: Vec<&str> = projects.iter().map(|entry| entry.key.as_str()).collect();
        return Ok(Answer::Text(format!("Unknown project {:?}. Known projects: [{}]", args.project, keys.join(", "))));
    };
    let ProjectEntry { name, key, jira, .. } = entry;
    let path = entry.path.display();
    if !entry.path.is_dir() {
        return Err(Error::new(Code::Config, format!("the folder of project {key}, {path}, does not exist")));
    }
    call.switch_project(key.clone());
    Ok(Answer::Text(format!("Switched to {name} ({key}). JIRA: {jira}. Workspace: {path}")))
}

fn list_harnesses(call: &ToolCall, _: Empty) -> Result<Answer> {
    Answer::json(&call.call(&ListHarnesses::default())?)
}
