//! tommy_likely_files, plan_task, decompose_task and fleet_plan.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tommy_proto::{
    Code, Error, Result,
    ops::{
        plan::{MakePlan, Plan, RankFiles, Subtask, Topology, texts},
        swarm::{Registered, Runner, SpawnWave, StartSwarm, Started},
    },
    text::one_line,
};

use crate::{
    mcp::{Answer, Group, Tool, ToolCall},
    threnody::CostReceipt,
};

pub(super) fn tools() -> Vec<Tool> {
    const GROUPS: &[Group] = &[Group::Swarm];
    vec![
        Tool::op::<RankFiles>(
            "tommy_likely_files",
            &[Group::Core, Group::Swarm],
            "Rank the repository's files for a task or bug report, each with its reason. Calls no model.",
        )
        .read_only(),
        Tool::new(
            "plan_task",
            GROUPS,
            "Split a task into waves for your own subagents. Pass `subtasks` if you know the split; otherwise Tommy \
             plans from the repository. Start each wave's agents together, report with report_host_wave, and do not \
             edit the planned files yourself.",
            plan_task,
        ),
        Tool::new("decompose_task", GROUPS, "The same as plan_task.", plan_task),
        Tool::new("fleet_plan", GROUPS, "plan_task, with a Copilot /fleet command for each wave.", fleet_plan),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct PlanTask {
    /// The goal.
    task: String,
    cwd: Option<String>,
    #[serde(flatten)]
    own: OwnPlan,
}

/// What a model may say of the plan itself.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct OwnPlan {
    /// Your own split. Tommy checks, orders, routes and briefs it.
    subtasks: Option<Vec<Subtask>>,
    /// Files, folders or globs that must not change.
    #[serde(default, deserialize_with = "texts")]
    do_not_touch: Vec<String>,
    /// Names of checks from trusted config.
    #[serde(default, deserialize_with = "texts")]
    verify: Vec<String>,
}

impl OwnPlan {
    /// `self` wins where both say something.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            subtasks: self.subtasks.or(other.subtasks),
            do_not_touch: [self.do_not_touch, other.do_not_touch].concat(),
            verify: if self.verify.is_empty() { other.verify } else { self.verify },
        }
    }

    pub(super) fn into_plan(self, goal: String) -> Plan {
        let Self { subtasks, do_not_touch, verify } = self;
        Plan { goal, subtasks: subtasks.unwrap_or_default(), do_not_touch, verify, ..Plan::default() }
    }
}

/// The fields that the replies of plans and swarms share.
pub(super) fn describe(run: &Registered, tool: &str) -> Value {
    let planned = &run.planned;
    let agents = planned.plan.subtasks.len();
    let contract = "After each wave, call report_host_wave with each agent's task_id, success, touched_files and \
                    output_excerpt. After the last, call report_host_swarm_complete.";
    let spawns = run.host_spawn_waves.iter().flat_map(|wave| &wave.agents).map(|agent| &agent.spawn);
    let dearest = spawns.max_by_key(|spawn| spawn.tier);
    let receipt = CostReceipt {
        tool,
        task: &planned.plan.goal,
        agents,
        tier: planned.plan.subtasks.iter().filter_map(|subtask| subtask.tier).max(),
        model: dearest.and_then(|spawn| spawn.model.as_deref()),
        provider: dearest.map(|spawn| spawn.caller.as_str()),
        is_run_by_host: dearest.is_some(),
        cost_usd: Some(run.cost_estimate.estimated),
        high_tier_cost_usd: None,
    };
    json!({
        "cost_receipt": receipt.fields(),
        "plan_summary": {
            "text": format!("{agents} agent(s) in {} wave(s)", planned.waves.len()),
            "total_agents": agents,
            "total_waves": planned.waves.len(),
            "notes": planned.plan.notes,
        },
        "likely_files": planned.plan.likely_files(),
        "topology": planned.topology,
        "waves": planned.waves,
        "total_agents": agents,
        "workspace_root": run.swarm.workspace_root,
        "host_spawn_waves": run.host_spawn_waves,
        "host_execution_contract": (!run.host_spawn_waves.is_empty()).then_some("spawn_subagents"),
        "learning_report_contract": (!run.host_spawn_waves.is_empty()).then_some(contract),
        "routing_guard": run.routing_guard,
        "cost_estimate": run.cost_estimate,
    })
}

/// `first`'s fields, then `second`'s.
pub(super) fn merge_objects(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}

fn plan_task(call: &ToolCall, args: PlanTask) -> Result<Answer> {
    Ok(Answer::Json(as_plan(&register(call, args)?)))
}

fn fleet_plan(call: &ToolCall, args: PlanTask) -> Result<Answer> {
    let run = register(call, args)?;
    let fleet_wave = |wave: &SpawnWave| {
        let fleet_agent = |subtask: &Subtask| {
            let spawn = &wave.agents.iter().find(|agent| agent.id == subtask.id)?.spawn;
            let mut order = one_line(&subtask.description, 2000);
            if !subtask.target_files.is_empty() {
                order += &format!(" Files: {}", subtask.target_files.join(", "));
            }
            Some(json!({ "id": subtask.id, "tier": spawn.tier, "model": spawn.model, "prompt": order }))
        };
        let agents: Vec<Value> = run.planned.plan.subtasks.iter().filter_map(fleet_agent).collect();
        let orders: Vec<String> = agents.iter().map(|agent| agent["prompt"].to_string()).collect();
        let command = format!("/fleet {}", orders.join(" "));
        json!({ "wave_number": wave.wave, "parallel": wave.parallel, "command": command, "agents": agents })
    };
    let fleet_waves: Vec<Value> = run.host_spawn_waves.iter().map(fleet_wave).collect();
    Ok(Answer::Json(json!({
        "plan": as_plan(&run),
        "host_run_id": run.swarm.swarm_id,
        "fleet_waves": fleet_waves,
        "execution_note": "Run each wave's command in turn, and wait for it to end.",
    })))
}

fn register(call: &ToolCall, args: PlanTask) -> Result<Registered> {
    let workspace = args.cwd.unwrap_or_default();
    let plan = args.own.into_plan(args.task);
    let make = MakePlan { workspace, plan, topology: Topology::Dag, ..MakePlan::default() };
    match call.call(&StartSwarm { make, runner: Some(Runner::Host), ..StartSwarm::default() })? {
        Started::Registered(run) => Ok(*run),
        Started::Held(_) => Err(Error::new(Code::Protocol, "the daemon held a plan that has no budget")),
    }
}

fn as_plan(run: &Registered) -> Value {
    let plan = &run.planned.plan;
    let subtask = |subtask: &Subtask| {
        let agent = run.host_spawn_waves.iter().flat_map(|wave| &wave.agents).find(|agent| agent.id == subtask.id);
        json!({
            "id": subtask.id,
            "description": subtask.description,
            "tier": subtask.tier,
            "model": agent.and_then(|agent| agent.spawn.model.as_ref()),
            "depends_on": subtask.predecessors().collect::<Vec<_>>(),
            "target_file": subtask.target_files.first(),
            "target_files": subtask.target_files,
            "role": subtask.purpose(),
            "purpose": subtask.purpose(),
        })
    };
    let strategy = match run.planned.waves.len() {
        1 => "parallel",
        waves if waves == plan.subtasks.len() => "sequential",
        _ => "dag",
    };
    let writers = || plan.subtasks.iter().filter(|subtask| !subtask.is_read_only());
    let own = json!({
        "host_run_id": run.swarm.swarm_id,
        "analysis": if plan.notes.is_empty() { "Planned as asked.".to_owned() } else { plan.notes.join(" ") },
        "subtasks": plan.subtasks.iter().map(subtask).collect::<Vec<_>>(),
        "strategy": strategy,
        "cache_hit": false,
        "token_estimate": run.token_estimate,
        "coverage": { "files": writers().map(|subtask| subtask.target_files.len()).sum::<usize>(), "do_not_touch": plan.do_not_touch },
        "sanitization": { "dropped_paths": run.planned.dropped_paths },
        "inline_files": [],
    });
    merge_objects(own, describe(run, "plan_task"))
}
