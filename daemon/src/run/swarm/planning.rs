//! Makes a plan for a person to look at: has their own harness write it if they wish, and estimates its cost.

use std::{collections::BTreeMap, time::Duration};

use tommy_proto::{
    Code, Error, Result,
    ops::{
        plan::{Author, Plan, Proposal, ProposePlan},
        routing::Tier,
        session::{Mode, Session, State},
        swarm::Runner,
    },
};

use super::budget::{self, CostEstimator};
use crate::{
    base::{service::Context, store},
    decide::{
        plan::{Draft, by_model},
        routing,
    },
    run::delegate::{JsonRequest, ask_for_json},
    state::{config::Scope, session, spend},
};

/// Limit (plans): Time for a model to write a plan. It is stopped.
const PLANNING_TIME: Duration = Duration::from_secs(600);
/// Limit (plans): Latest runs of a tier that give a subtask's likely cost. Older ones are left out.
const COMPARED_RUNS: usize = 20;
const COMPARED_DAYS: i64 = 30;
const REQUEST: &str = "Write a plan for this: ";

pub(super) async fn handle_propose(cx: Context, op: ProposePlan) -> Result<Proposal> {
    budget::check_amount(op.budget_usd)?;
    let scope = Scope::at(&cx, &op.make.workspace).await?;
    scope.show_warnings(&cx);
    let has_subtasks = op.make.file.is_some() || !op.make.plan.subtasks.is_empty();
    if has_subtasks && op.author == Author::Model {
        return Err(Error::new(Code::Usage, "a model plans a task in words, but this is a plan already")
            .next("leave out --with"));
    }
    let estimator = CostEstimator::load(&scope, Runner::Daemon, op.workers.as_deref())?;
    let mut draft = Draft::of(&scope, op.make.clone()).await?;
    let mut spent = Spent::default();
    if op.author == Author::Model || op.author == Author::ModelIfSeveralParts && draft.has_several_parts {
        if op.author == Author::ModelIfSeveralParts {
            // No plan is worth paying for if its swarm cannot start.
            super::start::check_can_start(&scope, op.workers.as_deref()).await?;
        }
        match written_by_model(&cx, &scope, &op, &draft, &mut spent).await {
            Ok(plan) => draft.replace_plan(plan),
            Err(error) if op.author == Author::Model || error.code == Code::Cancelled => return Err(error),
            Err(error) => cx.warn(format!("{}. The plan is made from the task's words instead", error.message)),
        }
    }
    let mut proposal = Proposal::new(draft.finish(&scope).await?);
    let mut usual_costs = BTreeMap::new();
    for tier in [Tier::Low, Tier::Medium, Tier::High] {
        usual_costs.extend(usual_cost(&scope, tier).await?.map(|cost| (tier, cost)));
    }
    for subtask in &proposal.planned.plan.subtasks {
        let usual = subtask.tier.and_then(|tier| usual_costs.get(&tier).copied());
        proposal.has_assumed_costs |= usual.is_none();
        proposal.estimates_usd.push(usual.unwrap_or_else(|| estimator.estimate(subtask)));
    }
    proposal.planner_cost_usd = spent.cost_usd;
    proposal.planner_sessions = spent.sessions;
    Ok(proposal)
}

/// The mean cost of the project's latest unattended runs on this tier, if any has a known cost.
async fn usual_cost(scope: &Scope, tier: Tier) -> Result<Option<f64>> {
    let since = store::now() - COMPARED_DAYS * 86_400_000;
    let mut runs: Vec<Session> = session::in_project(&scope.core, &scope.project.id, since).await?;
    runs.retain(|run| run.mode == Mode::Headless && run.state == State::Done && run.tier == Some(tier));
    // Writing a plan costs less than doing the work.
    runs.retain(|run| run.task.as_ref().is_none_or(|task| !task.starts_with(REQUEST)));
    runs.sort_by_key(|run| run.created_at);
    let mut costs = Vec::new();
    for run in runs.iter().rev().take(COMPARED_RUNS) {
        costs.extend(spend::session_cost(&scope.core, &run.id).await?);
    }
    Ok((!costs.is_empty()).then(|| costs.iter().sum::<f64>() / costs.len() as f64))
}

#[derive(Default)]
struct Spent {
    sessions: Vec<tommy_proto::SessionId>,
    cost_usd: Option<f64>,
}

/// The model is told what is wrong with its first plan, and may write one more.
async fn written_by_model(
    cx: &Context,
    scope: &Scope,
    op: &ProposePlan,
    draft: &Draft,
    spent: &mut Spent,
) -> Result<Plan> {
    let review = draft.review(scope).await?;
    let goal = draft.goal();
    let budget_usd = op.budget_usd.unwrap_or(ProposePlan::DEFAULT_BUDGET_USD);
    // A poor plan wastes every agent that follows it.
    let tier = routing::tier_for(scope, goal).await?.max(Tier::Medium);
    let schema = by_model::schema();
    let mut prompt = format!("{REQUEST}{goal}");
    let mut problems = String::new();
    for is_last_try in [false, true] {
        let left_usd = budget_usd - spent.cost_usd.unwrap_or_default();
        if left_usd <= 0.0 {
            let problem = format!("the planning budget of ${budget_usd} is spent, with no valid plan{problems}");
            return Err(Error::new(Code::Refused, problem).next("raise --plan-budget"));
        }
        cx.progress(format!("an agent is writing the plan, for up to ${left_usd:.2}"), 0, None);
        let request = JsonRequest {
            workspace: &op.make.workspace,
            harness: op.planner.as_deref().or(op.workers.as_deref()),
            tier: Some(tier),
            sensitive: routing::is_sensitive(scope, goal).await,
            instructions: review.instructions(),
            prompt: prompt.clone(),
            schema: &schema,
            budget_usd: left_usd,
            timeout: PLANNING_TIME,
            with_briefing: true,
            with_tools: true,
            parent: None,
            chore: format!("Plan: {goal}"),
        };
        let answer = ask_for_json(cx, request).await;
        let answer =
            answer.map_err(|error| Error { message: format!("no plan was written: {}", error.message), ..error })?;
        spent.sessions.push(answer.session.id);
        spent.cost_usd = spent.cost_usd.into_iter().chain(answer.cost_usd).reduce(|total, cost| total + cost);
        match review.accept(&answer.text, is_last_try) {
            Ok(plan) => return Ok(plan),
            Err(found) => {
                let listed = found.join("\n- ");
                let earlier = tommy_proto::text::clip(&answer.text, 50_000);
                prompt += &format!("\n\nYour first answer was:\n```\n{earlier}\n```\nCorrect this in it:\n- {listed}");
                problems = format!(": {}", found.join("; "));
            }
        }
    }
    let sessions: Vec<&str> = spent.sessions.iter().map(|id| id.as_str()).collect();
    Err(Error::new(Code::Unavailable, format!("the model's second plan is not valid either{problems}"))
        .next(format!("`tommy logs` shows its answers, in sessions {}", sessions.join(" and ")))
        .detail("error", "invalid_plan"))
}
