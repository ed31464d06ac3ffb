//! What follows a failed attempt: a higher tier after a failed check, or another harness after a usage limit.

use jiff::Timestamp;
use tommy_proto::{
    Code, Error, Result,
    ops::{routing::Tier, session::Session},
};

use super::{
    Route,
    harnesses::{self, HarnessPicker},
    records,
};
use crate::{
    base::agent::{Failure, FailureKind},
    harness::Registry,
    state::{
        config::Scope,
        spend::{self, Prices},
    },
};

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
        FailureKind::CheckFailed => escalate(route),
        FailureKind::UsageLimit => {
            fail_over(&HarnessPicker { scope, registry, must_start: true }, route, failure).await?
        }
        _ => None,
    };
    let Some(mut next) = next else { return Ok(None) };
    let profile = registry.pick(&next.harness, &scope.caller.process.env)?;
    next.model = next.tier.and_then(|tier| profile.model(tier)).map(str::to_owned);
    if let Some(budget) = budget_usd.or(scope.config.routing.budget_usd) {
        // A usage limit can come before any use is reported. The unknown cost must not then block the next attempt.
        let unreported = (failure.kind == FailureKind::UsageLimit).then_some(route.spent_usd);
        let spent = spend::session_cost(&scope.core, &session.id).await?.or(unreported);
        let prices = Prices::load(&scope.core.paths)?;
        let price = |route: &Route| prices.estimate(route.model.as_deref()?, Tier::High).filter(|&usd| usd > 0.0);
        let ratio = price(&next).zip(price(route)).map(|(next, last)| next / last);
        next.spent_usd = check_budget(budget, spent, route.spent_usd, ratio)?;
    }
    records::add_attempt(&scope.core, &next, session.attempt + 1).await?;
    Ok(Some(next))
}

fn escalate(route: &Route) -> Option<Route> {
    let from = route.tier?;
    let (&to, rest) = route.ladder.split_first()?;
    let reason = format!("the check failed at {from}, so the task goes again at {to}");
    Some(Route { tier: Some(to), ladder: rest.to_vec(), reason, ..route.clone() })
}

async fn fail_over(picker: &HarnessPicker<'_>, route: &Route, failure: &Failure) -> Result<Option<Route>> {
    let scope = picker.scope;
    let until = failure.resets_at.map_or_else(|| Timestamp::now().checked_add(scope.config.routing.rest), Ok)?;
    harnesses::rest(&scope.core, &route.harness, until).await?;
    if !may_fail_over(scope) || route.is_pinned {
        return Ok(None);
    }
    let rests = harnesses::rests(&scope.core).await?;
    let next = picker.next_after(&route.harness, &rests, &route.limited, route.sensitive).ok_or_else(|| {
        let kind = if route.sensitive { "local harness" } else { "harness" };
        Error::new(Code::Unavailable, format!("no other {kind} in FAILOVER is installed and rested"))
    })?;
    let from = &route.harness;
    let wait = harnesses::time_left(until);
    Ok(Some(Route {
        harness: next.name.clone(),
        limited: [route.limited.clone(), vec![from.clone()]].concat(),
        reason: format!("{from} reached a usage limit and rests for {wait}, so the task moves to {}", next.name),
        ..route.clone()
    }))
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
