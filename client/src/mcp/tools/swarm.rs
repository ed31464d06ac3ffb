//! execute_swarm, and the tools that report on a run, grow it, inspect it and restart it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tommy_proto::{
    Code, Error, Result,
    ops::{
        plan::{MakePlan, Topology},
        routing::Outcome,
        swarm::{
            AgentReport, ExpandPlan, GetSwarm, ListCheckpoints, Registered, ReportWave, RestartSwarm, Runner,
            StartSwarm, Started, WithNotes,
        },
    },
};

use super::plan::{OwnPlan, describe, merge_objects};
use crate::{
    mcp::{Answer, Group, Tool, ToolCall},
    threnody::ThrenodyFields,
};

pub(super) fn tools() -> Vec<Tool> {
    const GROUPS: &[Group] = &[Group::Swarm];
    vec![
        Tool::new(
            "execute_swarm",
            GROUPS,
            "Plan a task and register a tracked run, with a topology, a limit on agents and a budget. It returns waves \
             for your own subagents, unless the user has set delegate mode, where Tommy runs them onto a branch.",
            execute_swarm,
        )
        .destructive(),
        Tool::new(
            "report_host_wave",
            GROUPS,
            "Report a finished wave. The reply has the next wave, with its upstream results.",
            report_wave,
        ),
        Tool::new(
            "report_host_swarm_complete",
            GROUPS,
            "Report the last wave and close the run. The verify gate runs, and new failures fail the run.",
            report_complete,
        ),
        Tool::new("expand_host_plan", GROUPS, "Add agents to an open run for files that nobody owns yet.", expand),
        Tool::new("inspect_swarm", GROUPS, "The state of a run and of each of its subtasks.", inspect).read_only(),
        Tool::new("resume_swarm_inspect", GROUPS, "A run's checkpoints, newest first.", list_checkpoints).read_only(),
        Tool::new("resume_swarm_confirm", GROUPS, "Start a new run with what was left to do at a checkpoint.", restart)
            .destructive(),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["task"]))]
struct ExecuteSwarm {
    task: Option<String>,
    /// Another name for task.
    task_text: Option<String>,
    /// A plan: {goal, subtasks}.
    task_spec: Option<Map<String, Value>>,
    topology: Option<Topology>,
    #[schemars(range(min = 1))]
    max_agents: Option<usize>,
    workspace_root: Option<String>,
    urgency_hint: Option<String>,
    /// In US dollars. A run estimated above it is held, and returns a preview_token.
    budget_limit: Option<f64>,
    /// Repeat the request with it once the user agrees to the cost.
    preview_token: Option<String>,
    unlimited_budget: Option<bool>,
    #[serde(flatten)]
    own: OwnPlan,
}

fn execute_swarm(call: &ToolCall, args: ExecuteSwarm) -> Result<Answer> {
    let spec = args.task_spec.unwrap_or_default();
    let in_spec =
        ["goal", "task", "task_text", "description"].iter().find_map(|key| spec.get(*key)?.as_str().map(str::to_owned));
    let goal = first_given([args.task, args.task_text, in_spec]).unwrap_or_default();
    let from_spec: OwnPlan = serde_json::from_value(spec.into())
        .map_err(|error| Error::new(Code::Usage, format!("task_spec is not a plan: {error}")))?;
    let make = MakePlan {
        workspace: args.workspace_root.unwrap_or_default(),
        plan: args.own.or(from_spec).into_plan(goal),
        file: None,
        topology: args.topology.unwrap_or_default(),
        max_agents: args.max_agents,
        urgency_hint: args.urgency_hint,
    };
    let budget_usd = if args.unlimited_budget == Some(true) { None } else { args.budget_limit };
    let preview_token = first_given([args.preview_token]);
    match call.call(&StartSwarm { make, budget_usd, preview_token, ..StartSwarm::default() })? {
        Started::Registered(run) => Ok(Answer::Json(started(&run))),
        Started::Held(preview) => {
            let next = "Nothing has started. If the user agrees to the cost, repeat the request with preview_token.";
            let result = merge_objects(json!({ "preview": true, "next": next }), serde_json::to_value(preview)?);
            Ok(Answer::Json(json!({ "started": false, "result": result })))
        }
    }
}

fn started(run: &Registered) -> Value {
    let swarm = &run.swarm;
    let is_run_by_host = swarm.host_execution_mode == Runner::Host;
    let own = json!({
        "swarm_id": swarm.swarm_id,
        "status": swarm.state,
        "host_execution_mode": swarm.host_execution_mode,
        "awaiting_host_execution": is_run_by_host,
        "branch": swarm.branch,
        "lineage": lineage(run),
    });
    json!({ "started": !is_run_by_host, "result": merge_objects(own, describe(run, "execute_swarm")) })
}

fn lineage(run: &Registered) -> Option<Value> {
    let lineage = run.swarm.lineage.as_ref()?;
    Some(merge_objects(json!(lineage), json!({ "chosen_checkpoint_index": lineage.checkpoint_index })))
}

/// A run goes by several names.
#[derive(Deserialize, JsonSchema)]
struct Run {
    swarm_id: Option<String>,
    run_id: Option<String>,
    host_run_id: Option<String>,
    plan_run_id: Option<String>,
    workspace_root: Option<String>,
}

impl Run {
    fn id_and_workspace(self) -> (Option<String>, String) {
        let id = first_given([self.swarm_id, self.run_id, self.host_run_id, self.plan_run_id]);
        (id, self.workspace_root.unwrap_or_default())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Wave {
    #[serde(flatten)]
    run: Run,
    /// Only a report that closes the run may leave out wave and agents.
    #[schemars(range(min = 1))]
    wave: Option<usize>,
    agents: Option<Vec<AgentReport>>,
}

impl Wave {
    fn into_report(self) -> ReportWave {
        let (swarm_id, workspace) = self.run.id_and_workspace();
        let wave = self.wave.unwrap_or_default();
        ReportWave { swarm_id, workspace, wave, agents: self.agents.unwrap_or_default(), ..ReportWave::default() }
    }
}

#[derive(Deserialize, JsonSchema)]
struct ReportHostWave {
    #[serde(flatten)]
    wave: Wave,
    /// Also close the run.
    #[serde(default)]
    terminal: bool,
    #[schemars(with = "Option<String>", extend("enum" = Outcome::NAMES))]
    outcome: Option<Outcome>,
    /// Set it to false to ignore discovered_files.
    expand_plan: Option<bool>,
    /// Files that need an agent.
    discovered_files: Option<Vec<String>>,
}

fn report_wave(call: &ToolCall, args: ReportHostWave) -> Result<Answer> {
    if !args.terminal && (args.wave.wave.is_none() || args.wave.agents.is_none()) {
        return Err(Error::new(Code::Usage, "a report needs wave and agents, unless it closes the run"));
    }
    let mut op = ReportWave { terminal: args.terminal, outcome: args.outcome, ..args.wave.into_report() };
    if args.expand_plan != Some(false) {
        op.discovered_files = args.discovered_files.unwrap_or_default();
    }
    report(call, op)
}

#[derive(Deserialize, JsonSchema)]
struct ReportComplete {
    #[serde(flatten)]
    wave: Wave,
    #[schemars(with = "String", extend("enum" = Outcome::NAMES))]
    outcome: Outcome,
}

fn report_complete(call: &ToolCall, args: ReportComplete) -> Result<Answer> {
    report(call, ReportWave { terminal: true, outcome: Some(args.outcome), ..args.wave.into_report() })
}

fn report(call: &ToolCall, op: ReportWave) -> Result<Answer> {
    call.call(&WithNotes(op))?.with_threnody_fields().map(Answer::Json)
}

#[derive(Deserialize, JsonSchema)]
struct Expand {
    #[serde(flatten)]
    run: Run,
    discovered_files: Vec<String>,
    /// What to do in each file, by path.
    descriptions: Option<BTreeMap<String, String>>,
    reason: Option<String>,
}

fn expand(call: &ToolCall, Expand { run, discovered_files, descriptions, reason }: Expand) -> Result<Answer> {
    let (swarm_id, workspace) = run.id_and_workspace();
    let descriptions = descriptions.unwrap_or_default();
    Answer::json(&call.call(&ExpandPlan { swarm_id, workspace, discovered_files, descriptions, reason })?)
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("required" = ["swarm_id"]))]
struct Inspect {
    swarm_id: Option<String>,
    /// Another name for swarm_id.
    run_id: Option<String>,
}

fn inspect(call: &ToolCall, args: Inspect) -> Result<Answer> {
    let swarm =
        call.call(&WithNotes(GetSwarm { id: first_given([args.swarm_id, args.run_id]).unwrap_or_default() }))?;
    swarm.with_threnody_fields().map(Answer::Json)
}

#[derive(Deserialize, JsonSchema)]
struct Failed {
    failed_swarm_id: String,
    #[schemars(range(min = 1))]
    plan_revision: Option<u32>,
}

fn list_checkpoints(call: &ToolCall, args: Failed) -> Result<Answer> {
    Answer::json(&call.call(&ListCheckpoints { id: args.failed_swarm_id, plan_revision: args.plan_revision })?)
}

#[derive(Deserialize, JsonSchema)]
struct Restart {
    #[serde(flatten)]
    failed: Failed,
    #[schemars(range(min = 1))]
    checkpoint_index: usize,
}

fn restart(call: &ToolCall, Restart { failed, checkpoint_index }: Restart) -> Result<Answer> {
    let op = RestartSwarm { id: failed.failed_swarm_id, checkpoint_index, plan_revision: failed.plan_revision };
    let run = call.call(&op)?;
    let own = json!({ "swarm_id": run.swarm.swarm_id, "lineage": lineage(&run) });
    Ok(Answer::Json(merge_objects(own, started(&run))))
}

/// The first that is not blank. Models fill arguments that they do not need with empty text.
fn first_given<const N: usize>(choices: [Option<String>; N]) -> Option<String> {
    choices.into_iter().flatten().find(|text| !text.trim().is_empty())
}
