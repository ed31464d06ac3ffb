//! Estimates what a swarm will cost, and asks for confirmation when that is over its budget.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};
use tommy_proto::{
    Code, Error, Result,
    ops::{
        plan::Subtask,
        routing::Tier,
        swarm::{CostEstimate, Preview, Runner, StartSwarm},
    },
};

use super::record::Record;
use crate::{
    base::service::{Core, lock},
    decide::routing::Host,
    harness::Registry,
    state::{config::Scope, spend::Prices},
};

/// Limit (swarms): Time in which a `preview_token` can be used, once. It is refused.
const PREVIEW_LIFE: Duration = Duration::from_secs(300);

pub(super) struct CostEstimator {
    prices: Arc<Prices>,
    registry: Registry,
    /// The harness of the subtasks that name none.
    harness: String,
    runner: Runner,
}

impl CostEstimator {
    pub(super) fn load(scope: &Scope, runner: Runner, harness: Option<&str>) -> Result<Self> {
        let registry = Registry::load(&scope.core.paths)?;
        let usual = registry.pick(harness.unwrap_or(&scope.config.harness), &scope.caller.process.env);
        let harness = match runner {
            Runner::Host => Host::of(&scope.caller).harness.to_owned(),
            Runner::Daemon => usual.map(|profile| profile.name.clone()).unwrap_or_default(),
        };
        Ok(Self { prices: Prices::load(&scope.core.paths)?, registry, harness, runner })
    }

    /// A budget has to hold for an unpriced model too, so that one counts as Claude's model of the same tier.
    pub(super) fn estimate(&self, subtask: &Subtask) -> f64 {
        let tier = subtask.tier.unwrap_or(Tier::Medium);
        let own = match (self.runner, &subtask.harness) {
            (Runner::Daemon, Some(named)) => named,
            _ => &self.harness,
        };
        let fallback = match tier {
            Tier::Low => "haiku",
            Tier::Medium => "sonnet",
            Tier::High => "opus",
        };
        let model = self.registry.get(own).and_then(|profile| profile.model(tier));
        model.into_iter().chain([fallback]).find_map(|model| self.prices.estimate(model, tier)).unwrap_or_default()
    }
}

pub(super) fn cost_estimate(record: &Record) -> CostEstimate {
    let method =
        "each agent's assumed tokens at its model's list price; an unpriced model counts as Claude's of its tier";
    CostEstimate { estimated: rounded(record.estimate_usd()), currency: "USD".into(), method: method.into() }
}

pub(super) fn check_amount(budget_usd: Option<f64>) -> Result<()> {
    match budget_usd {
        Some(budget) if !budget.is_finite() || budget < 0.0 => {
            Err(Error::new(Code::Usage, format!("the budget must be an amount in US dollars, not {budget}")))
        }
        _ => Ok(()),
    }
}

/// Each token, with the request and estimate that it confirms, and when it was given.
pub(super) type Previews = Mutex<HashMap<String, (String, Instant)>>;

/// Gives a preview to confirm if the estimate is over the budget, unless the request brings that preview's token.
pub(super) fn preview_if_over(core: &Core, op: &StartSwarm, record: &Record) -> Result<Option<Preview>> {
    let estimate = record.estimate_usd();
    let request = serde_json::to_vec(&(&record.project_id, &op.make, op.budget_usd, rounded(estimate)))?;
    let request = hex::encode(Sha256::digest(request));
    let mut previews = lock(&core.in_memory.swarm.previews);
    previews.retain(|_, (_, given)| given.elapsed() < PREVIEW_LIFE);
    if let Some(token) = &op.preview_token {
        if previews.get(token).is_some_and(|(confirmed, _)| *confirmed == request) {
            previews.remove(token);
            return Ok(None);
        }
        return Err(Error::new(Code::Refused, "the preview token is used, has expired, or is for another request")
            .next("repeat the request without it to get a new preview")
            .detail("error", "invalid_preview_token"));
    }
    let Some(budget_limit) = op.budget_usd.filter(|&budget| estimate > budget) else { return Ok(None) };
    let preview_token = ulid::Ulid::generate().to_string();
    previews.insert(preview_token.clone(), (request, Instant::now()));
    Ok(Some(Preview {
        preview_token,
        expires_in: PREVIEW_LIFE.as_secs(),
        estimated_cost: rounded(estimate),
        budget_limit,
        budget_delta: rounded(estimate - budget_limit),
        total_agents: record.tasks.len(),
    }))
}

fn rounded(usd: f64) -> f64 {
    (usd * 1e6).round() / 1e6
}
