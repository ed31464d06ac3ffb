//! Which harnesses have quota left, and how long work has to wait when none has.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tommy_proto::{Code, Error, Result, ops::session::Session};

use super::{
    Route,
    harnesses::{self, HarnessPicker, time_left},
    was_sensitive,
};
use crate::{
    base::agent::Failure,
    harness::{self, Registry},
    state::{config::Scope, quota},
};

/// A limit that names a reset further in the past than this does not know when it ends.
const LATE_RESET: SignedDuration = SignedDuration::from_mins(2);

/// Why a harness takes no work just now.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub harness: String,
    pub until: Timestamp,
    /// The harness named the time. Otherwise it is `FAILOVER_REST`, for which nothing waits.
    pub is_known: bool,
    pub why: String,
}

/// By harness, the pause that ends last.
pub(super) type Pauses = HashMap<String, Pause>;

/// The harnesses that rest after a limit, or have no more than `reserve` percent of a window left.
pub(super) async fn pauses(scope: &Scope, reserve: f64) -> Result<Pauses> {
    Ok(longest(harnesses::resting(&scope.core).await?.into_iter().chain(low_on_quota(scope, reserve).await?)))
}

/// Gives the end of the rest: the reset that the limit named, or that of a used-up window, or else a guess.
pub(crate) async fn rest_after_limit(scope: &Scope, harness: &str, named: Option<Timestamp>) -> Result<Timestamp> {
    let reset = named.or(longest(low_on_quota(scope, 0.0).await?).remove(harness).map(|pause| pause.until));
    let until = reset.map_or_else(|| Timestamp::now().checked_add(scope.config.routing.rest), Ok)?;
    harnesses::rest(&scope.core, harness, until, reset.is_some()).await?;
    Ok(until)
}

async fn low_on_quota(scope: &Scope, reserve: f64) -> Result<Vec<Pause>> {
    let pause = |quota::Full { harness, window, until }| {
        let mut why = format!("{harness} has used {:.0}% of its {} window", window.used_percent, window.name());
        if window.used_percent < 100.0 {
            why += " and QUOTA_RESERVE keeps the rest for interactive work";
        }
        Pause { harness, until, is_known: true, why }
    };
    let mut full = quota::used_up_to(&scope.core, 100.0 - reserve).await?;
    full.retain(|full| !harness::quota::is_paid_by_use(&full.harness, &scope.caller.process.env));
    Ok(full.into_iter().map(pause).collect())
}

fn longest(pauses: impl IntoIterator<Item = Pause>) -> Pauses {
    let mut pauses = Vec::from_iter(pauses);
    pauses.sort_by_key(|pause| pause.until);
    pauses.into_iter().map(|pause| (pause.harness.clone(), pause)).collect()
}

/// What a headless run has to wait for before it starts on this harness. A rest alone holds nothing back, since the
/// user may have bought more since, and asking the harness costs nothing if they have not.
pub(crate) async fn pause_before_start(scope: &Scope, harness: &str) -> Result<Option<Pause>> {
    let reserve = scope.config.quota.reserve;
    // With no reserve, only the harness can tell that it is out, since the user may pay for extra usage.
    if reserve == 0.0 {
        return Ok(None);
    }
    match longest(low_on_quota(scope, reserve).await?).remove(harness) {
        Some(pause) if !is_worth_waiting(scope, &pause) => {
            let problem = format!("{}; it resets in {}, which is past QUOTA_WAIT", pause.why, time_left(pause.until));
            Err(Error::new(Code::Unavailable, problem).next("name another harness, or add --no-wait to start anyway"))
        }
        pause => Ok(pause),
    }
}

/// The pause that ends first, of the harnesses that could go on with a run which has met a usage limit.
pub(crate) async fn pause_after_limit(
    scope: &Scope,
    registry: &Registry,
    route: &Route,
    failure: &Failure,
) -> Result<Option<Pause>> {
    let now = Timestamp::now();
    let names_its_end = failure.resets_at.is_some_and(|reset| reset.duration_since(now) > -LATE_RESET);
    let mut pauses = pauses(scope, scope.config.quota.reserve).await?;
    let picker = HarnessPicker { scope, registry, must_start: true, is_headless: true };
    let mut names = vec![route.harness.as_str()];
    if !route.is_pinned {
        names.extend(picker.others(&route.harness, route.sensitive).map(|profile| profile.name.as_str()));
    }
    // A harness with no pause has reset by now. That is believed only of limits that say when they end.
    let has_reset = |name: &str| {
        let why = format!("{} reached a usage limit", route.harness);
        names_its_end.then(|| Pause { harness: name.to_owned(), until: now, is_known: true, why })
    };
    let candidates = names.into_iter().filter_map(|name| pauses.remove(name).or_else(|| has_reset(name)));
    Ok(candidates.filter(|pause| is_worth_waiting(scope, pause)).min_by_key(|pause| pause.until))
}

fn is_worth_waiting(scope: &Scope, pause: &Pause) -> bool {
    let left = pause.until.duration_since(Timestamp::now());
    let longest = scope.config.quota.longest_wait;
    pause.is_known && !longest.is_zero() && left.as_secs_f64() <= longest.as_secs_f64()
}

/// Where a person's session can go on: the next of `FAILOVER` that is not out. Without that list it is any installed
/// harness, and first one that is known to have a subscription.
pub(crate) async fn harness_with_room(scope: &Scope, registry: &Registry, session: &Session) -> Result<String> {
    let mut scope = scope.clone();
    if scope.config.routing.failover.is_empty() {
        let subscribed = quota::list(&scope.core).await?.into_iter().map(|window| window.harness);
        let names = subscribed.chain(registry.profiles().map(|profile| profile.name.clone()));
        scope.config.routing.failover = names.filter(|name| *name != session.harness).collect();
    }
    let is_sensitive = scope.config.routing.sensitive || was_sensitive(&scope.core, &session.id).await?;
    let pauses = pauses(&scope, 0.0).await?;
    let picker = HarnessPicker { scope: &scope, registry, must_start: true, is_headless: false };
    let found = picker.others(&session.harness, is_sensitive).find(|profile| !pauses.contains_key(&profile.name));
    found.map(|profile| profile.name.clone()).ok_or_else(|| {
        let kind = if is_sensitive { "local harness" } else { "harness" };
        Error::new(Code::Unavailable, format!("no other {kind} is installed and has quota left"))
            .next("`tommy spend` shows when each resets, and FAILOVER says which ones are tried")
    })
}
