//! What follows a failed attempt: a higher tier after a failed check, or another harness after a usage limit.

use tommy_proto::{
    Code, Error, Result,
    ops::{routing::Tier, session::Session},
};

use super::{
    Route,
    harnesses::{self, HarnessPicker},
    records, room,
};
use crate::{
    base::agent::{Failure, FailureKind},
    harness::Registry,
    state::{
        config::Scope,
        spend::{self, Prices},
    },
};

/// Begins the reason of an attempt that passed its check and failed its review.
pub(crate) const REJECTED: &str = "a review rejected the work";

pub fn may_fail_over(scope: &Scope) -> bool {
    !scope.config.routing.failover.is_empty()
}

/// The route of the next attempt. `None` if there is nothing to try, and an error if there is but something bars it.
pub async fn after_failure(
    scope: &Scope,
    registry: &Registry,
    session: &Session,
    route: &Route,
    failure: &Failure,
    budget_usd: Option<f64>,
) -> Result<Option<Route>> {
    let next = match failure.kind {
        FailureKind::CheckFailed => escalate(route, failure),
        FailureKind::UsageLimit => {
            fail_over(&HarnessPicker { scope, registry, must_start: true, is_headless: true }, route, failure).await?
        }
        _ => None,
    };
    let Some(next) = next else { return Ok(None) };
    admit(scope, registry, session, [route, &next], failure, budget_usd).await.map(Some)
}

/// The route of the attempt that follows a wait for this harness's quota.
pub(crate) async fn after_pause(
    scope: &Scope,
    registry: &Registry,
    session: &Session,
    route: &Route,
    (failure, harness): (&Failure, &str),
    budget_usd: Option<f64>,
) -> Result<Route> {
    let next = moved(route, harness, format!("{harness} has quota again, so the task goes on there"));
    admit(scope, registry, session, [route, &next], failure, budget_usd).await
}

/// Gives the next attempt its model and records it, if the budget allows it.
async fn admit(
    scope: &Scope,
    registry: &Registry,
    session: &Session,
    [route, next]: [&Route; 2],
    failure: &Failure,
    budget_usd: Option<f64>,
) -> Result<Route> {
    let mut next = next.clone();
    if next.harness != route.harness || next.tier != route.tier {
        let profile = registry.pick(&next.harness, &scope.caller.process.env)?;
        next.model = next.tier.and_then(|tier| profile.model(tier)).map(str::to_owned);
    }
    if let Some(budget) = budget_usd.or(scope.config.routing.budget_usd) {
        // A usage limit can come before any use is reported. The unknown cost must not then block the next attempt.
        let unreported = (failure.kind == FailureKind::UsageLimit).then_some(route.spent_usd);
        let spent = spend::session_cost(&scope.core, &session.id).await?.or(unreported);
        let prices = Prices::load(&scope.core.paths)?;
        let price = |route: &Route| prices.estimate(route.model.as_deref()?, Tier::High).filter(|&usd| usd > 0.0);
        // What is left of a task that was cut short cannot be guessed from what it has used.
        let is_repeat = failure.kind == FailureKind::CheckFailed;
        let ratio = if is_repeat { price(&next).zip(price(route)).map(|(next, last)| next / last) } else { None };
        next.spent_usd = check_budget(budget, spent, route.spent_usd, ratio)?;
    }
    records::add_attempt(&scope.core, &next, session.attempt + 1).await?;
    Ok(next)
}

fn escalate(route: &Route, failure: &Failure) -> Option<Route> {
    let from = route.tier?;
    let (&to, rest) = route.ladder.split_first()?;
    let cause = if failure.reason.starts_with(REJECTED) { REJECTED } else { "the check failed" };
    let reason = format!("{cause} at {from}, so the task goes again at {to}");
    Some(Route { tier: Some(to), ladder: rest.to_vec(), reason, ..route.clone() })
}

async fn fail_over(picker: &HarnessPicker<'_>, route: &Route, failure: &Failure) -> Result<Option<Route>> {
    let scope = picker.scope;
    let until = room::rest_after_limit(scope, &route.harness, failure.resets_at).await?;
    if !may_fail_over(scope) || route.is_pinned {
        return Ok(None);
    }
    let pauses = picker.pauses().await?;
    let is_free = |name: &String| !pauses.contains_key(name) && !route.limited.contains(name);
    let next = picker.others(&route.harness, route.sensitive).find(|it| is_free(&it.name)).ok_or_else(|| {
        let kind = if route.sensitive { "local harness" } else { "harness" };
        Error::new(Code::Unavailable, format!("no other {kind} in FAILOVER is installed and rested"))
    })?;
    let from = &route.harness;
    let wait = harnesses::time_left(until);
    let reason = format!("{from} reached a usage limit and rests for {wait}, so the task moves to {}", next.name);
    Ok(Some(moved(route, &next.name, reason)))
}

/// The route after a usage limit.
fn moved(route: &Route, harness: &str, reason: String) -> Route {
    let limited = [route.limited.clone(), vec![route.harness.clone()]].concat();
    Route { harness: harness.to_owned(), limited, reason, ..route.clone() }
}

/// Gives what has been spent. The next attempt is taken to use as many tokens as the last, at `price_ratio` the price.
fn check_budget(budget: f64, spent: Option<f64>, spent_earlier: f64, price_ratio: Option<f64>) -> Result<f64> {
    let expected = spent.zip(price_ratio).map_or(0.0, |(spent, ratio)| (spent - spent_earlier).max(0.0) * ratio);
    let problem = match spent {
        Some(spent) if spent >= budget => format!("the budget of ${budget:.2} is used up (${spent:.2} spent)"),
        Some(spent) if spent + expected > budget => {
            format!("another attempt (about ${expected:.2}, after ${spent:.2}) would pass the budget of ${budget:.2}")
        }
        Some(spent) => return Ok(spent),
        None => format!("the cost so far is unknown, so another attempt might pass the budget of ${budget:.2}"),
    };
    Err(Error::new(Code::Refused, problem))
}
