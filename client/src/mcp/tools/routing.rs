//! Tools that route a task, judge its result, and show what routing knows and what it has cost.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tommy_proto::{
    Result,
    ops::learning::ListQueue,
    ops::routing::{
        CheckProviders, CoveredOutcomeStats, InspectStatus, InspectTask, Method, Readiness, RecordOutcome, RouteTask,
        Routed, TuneShow, ValidateGuard,
    },
    ops::spend::InspectSpend,
};

use crate::{
    mcp::{
        Answer,
        Group::{Core, Learning, Routing},
        Tool, ToolCall,
    },
    threnody::{CostReceipt, ThrenodyFields},
};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "tommy_route",
            &[Core],
            "Show the harness, tier and model that tommy_dispatch would give a task. Starts nothing.",
            tommy_route,
        )
        .read_only(),
        Tool::new(
            "route_task",
            &[Core, Routing],
            "Pick the model tier for a task that you will do or give to your own subagent; follow execution_hint. \
             In guarded mode, call it before editing.",
            route_task,
        ),
        Tool::op::<RecordOutcome>(
            "record_outcome",
            &[Core, Routing],
            "Report how a routed or dispatched task went, so that like tasks get a better tier.",
        )
        .idempotent(),
        Tool::op::<ValidateGuard>(
            "validate_routing_guard",
            &[Routing],
            "Ask whether the routing guard allows an edit to a file, and if not, what to do.",
        )
        .read_only(),
        Tool::op::<CheckProviders>(
            "check_providers",
            &[Routing],
            "List the agent CLIs and model servers that Tommy knows: which can take work, their models and health.",
        )
        .read_only(),
        Tool::new(
            "inspect_status",
            &[Routing],
            "Show a project's routing features, limits, usable providers and learned success rates.",
            inspect_status,
        )
        .read_only(),
        Tool::threnody_op::<InspectTask>(
            "inspect_task",
            &[Routing],
            "Show how one task was routed, with each attempt's check, outcome and the cost.",
        )
        .read_only(),
        Tool::new(
            "tune_show",
            &[Routing],
            "Show a project's own limits and learned success rates. Only the user can change them, with `tommy tune`.",
            tune_show,
        )
        .read_only(),
        Tool::threnody_op::<CoveredOutcomeStats>(
            "learning_outcome_stats",
            &[Learning],
            "Count the last hour's outcomes and check results, by tier and model.",
        )
        .read_only(),
        Tool::op::<InspectSpend>(
            "inspect_spend",
            &[Routing],
            "Measured tokens and cost by project, ticket, tier, provider and model, with estimated savings \
             against always using the high tier. A null cost is unknown, not free.",
        )
        .read_only(),
    ]
}

fn inspect_status(call: &ToolCall, op: InspectStatus) -> Result<Answer> {
    let pending_approvals = call.call(&ListQueue { project_id: op.project_id.clone(), ..ListQueue::default() })?.count;
    Readiness { pending_approvals, ..call.call(&op)? }.with_threnody_fields().map(Answer::Json)
}

fn tune_show(call: &ToolCall, op: TuneShow) -> Result<Answer> {
    let mut answer = serde_json::to_value(call.call(&op)?)?;
    if let Some(key) = op.key.filter(|key| !key.is_empty()) {
        answer["value"] = answer["settings"][&key].clone();
        answer["key"] = key.into();
    }
    Ok(Answer::Json(answer))
}

#[derive(Deserialize, JsonSchema)]
struct TommyRoute {
    task: String,
    /// Add the reasons
    #[serde(default)]
    explain: bool,
}

fn tommy_route(call: &ToolCall, args: TommyRoute) -> Result<Answer> {
    let route = call.call(&RouteTask { task: args.task, list_available: true, ..RouteTask::default() })?;
    let mut answer = json!({
        "chosen_harness": route.harness,
        "available": route.available,
        "tier": route.tier,
        "model": route.model,
        "task_id": route.task_id,
    });
    if args.explain {
        answer["rationale"] = route.reason.into();
    }
    Ok(Answer::Json(answer))
}

#[derive(Deserialize, JsonSchema)]
struct HostTask {
    /// What is to be done, naming the files if you know them
    task: String,
    /// Defaults to the workspace
    #[serde(default)]
    cwd: String,
}

fn route_task(call: &ToolCall, args: HostTask) -> Result<Answer> {
    let op = RouteTask { task: args.task, cwd: args.cwd, for_host: true, ..RouteTask::default() };
    let mut route = call.call(&op)?;
    if route.host_spawn.as_ref().is_some_and(|spawn| spawn.caller == "unknown") {
        // An unknown host does not have the models of the user's usual harness, nor their prices.
        route.model = None;
        route.estimate = Default::default();
    }
    let (action, advice) = next_step(&route);
    let receipt = CostReceipt {
        tool: "route_task",
        task: &op.task,
        agents: 1,
        tier: Some(route.tier),
        model: route.model.as_deref(),
        provider: Some(route.host_spawn.as_ref().map_or(&route.harness, |spawn| &spawn.caller)),
        is_run_by_host: route.host_spawn.is_some(),
        cost_usd: route.estimate.cost_usd,
        high_tier_cost_usd: route.estimate.high_tier_cost_usd,
    };
    Ok(Answer::Json(json!({
        "task_id": route.task_id,
        "tier": route.tier,
        "score": route.score,
        "reason": route.reason,
        "harness": route.harness,
        "model": route.model,
        "host_model": route.host_spawn.as_ref().and_then(|spawn| spawn.model.as_ref()),
        "agents": 1,
        "override": route.is_forced,
        "cache_hit": false,
        "quick_action": action,
        "routing_guard": route.routing_guard,
        "cost_receipt": receipt.fields(),
        "host_spawn": route.host_spawn,
        "execution_hint": execution_hint(&route, advice),
    })))
}

fn next_step(route: &Routed) -> (&'static str, String) {
    let Some(spawn) = &route.host_spawn else {
        return ("dispatch", format!("Do not do this yourself: call tommy_dispatch with harness {}.", route.harness));
    };
    match (spawn.method, &spawn.model) {
        (Method::DirectEdit, _) => ("direct_edit", "Do it yourself, then call record_outcome.".into()),
        (Method::HostTask, Some(_)) => {
            ("spawn_subagent", format!("Call {} as host_spawn says, then call record_outcome.", spawn.tool))
        }
        (Method::HostTask, None) => (
            "spawn_subagent",
            format!(
                "Give it to a subagent on a {}-tier model, or else do it yourself. Then call record_outcome.",
                spawn.tier
            ),
        ),
    }
}

fn execution_hint(route: &Routed, advice: String) -> Value {
    let spawn = route.host_spawn.as_ref();
    let estimate = &route.estimate;
    let mut economics = json!({
        "is_free": estimate.is_local,
        "cost_rank": estimate.cost_rank,
        "billing_tier": if estimate.is_local { "local" } else if spawn.is_some() { "host_entitlement" } else { "own_account" },
        "provider_cost_hint": "typical use at list prices",
        "estimated_cost_usd": estimate.cost_usd,
        "cheapest_path_rationale": "the lowest tier that policy and past outcomes allow",
        "why_not_delegate": spawn.map(|_| "the host can do it"),
    });
    if let Some(spawn) = spawn {
        economics["host_provider"] = json!(spawn.caller);
        economics["host_model"] = json!(spawn.model);
    } else {
        economics["selected_provider"] = json!(route.harness);
        economics["selected_model"] = json!(route.model);
    }
    json!({
        "mode": if spawn.is_some() { "host_native" } else { "delegate" },
        "recommended_action": advice,
        "delegation_targets": if spawn.is_some() { vec![] } else { vec![&route.harness] },
        "host_native_method": spawn.map(|spawn| spawn.method),
        "host_native_model": spawn.and_then(|spawn| spawn.model.as_ref()),
        "economics": economics,
    })
}
