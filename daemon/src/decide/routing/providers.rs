//! What can take work on this machine, and whether a project is ready for it.

use serde_json::{Map, Value, json};
use tommy_proto::{
    Result,
    ops::routing::{CheckProviders, InspectStatus, Provider, Providers, Readiness, Tier},
};

use super::{
    Host, guard_is_on,
    room::{self, Pauses},
    tune,
};
use crate::{
    base::service::Context,
    harness::{Profile, Registry},
    state::config::{
        Scope,
        sections::spend::{Endpoint, Reach},
    },
};

pub(super) async fn handle_check(cx: Context, _: CheckProviders) -> Result<Providers> {
    let scope = Scope::of(&cx).await?;
    let providers = providers(&scope).await?;
    Ok(Providers {
        total: providers.len(),
        routeable_count: providers.iter().filter(|provider| provider.routeable).count(),
        providers,
        delegation_utilities_enabled: scope.config.spend.delegation_utilities_enabled,
        caller: Host::of(&cx.caller).id.into(),
    })
}

pub(super) async fn handle_status(cx: Context, op: InspectStatus) -> Result<Readiness> {
    let scope = Scope::at(&cx, &op.project_id).await?;
    scope.show_warnings(&cx);
    let config = &scope.config;
    let tuned = tune::show(&scope).await?;
    let (switches, mut limits): (Map<_, _>, Map<_, _>) =
        tuned.settings.into_iter().partition(|(_, it)| it.is_boolean());
    limits.insert("escalation_budget_usd".into(), config.routing.budget_usd.into());
    let mut features: Map<String, Value> = serde_json::from_value(json!({
        "smart_routing": config.smart_routing,
        "guarded_routing": guard_is_on(&scope),
        "sensitive": config.routing.sensitive,
        "high_stakes_floor": config.routing.high_stakes_floor,
        "escalation_ladder": config.routing.ladder,
        "failover": config.routing.failover,
        "delegation_utilities_enabled": config.spend.delegation_utilities_enabled,
    }))?;
    features.extend(switches);
    let mut providers = providers(&scope).await?;
    providers.retain(|provider| provider.routeable);
    Ok(Readiness {
        project_id: tuned.project_id,
        ready: providers.iter().any(|provider| provider.harness.is_some()),
        pending_approvals: 0,
        features,
        limits,
        providers,
        learned: tuned.learned,
    })
}

async fn providers(scope: &Scope) -> Result<Vec<Provider>> {
    let registry = Registry::load(&scope.core.paths)?;
    let rests = room::pauses(scope, 0.0).await?;
    let endpoints = scope.config.spend.endpoint_providers.iter().map(|endpoint| of_endpoint(scope, endpoint));
    Ok(registry.profiles().map(|profile| of_harness(scope, profile, &rests)).chain(endpoints).collect())
}

fn of_harness(scope: &Scope, profile: &Profile, rests: &Pauses) -> Provider {
    let host = Host::named(&profile.name);
    let delegation = &scope.config.spend;
    let name = host.map_or(profile.name.as_str(), |host| host.id);
    let is_in = |list: &[String]| list.iter().any(|listed| listed == name || *listed == profile.name);
    let is_installed = profile.is_installed(&scope.caller.process.env);
    let routeable = is_installed && !profile.detect_only;
    let router_only = host.is_some_and(|host| host.router_only);
    let is_utility =
        is_in(&delegation.delegation_utilities) && (!router_only || is_in(&delegation.router_only_allow_execution));
    let resting_until = rests.get(&profile.name).map(|pause| pause.until);
    let (detect_reason, health) = match (is_installed, routeable, resting_until) {
        (false, ..) => ("not on PATH", "missing"),
        (true, false, _) => ("installed, but Tommy cannot start it", "unsupported"),
        (true, true, Some(_)) => ("on PATH", "resting"),
        (true, true, None) => ("on PATH", "ok"),
    };
    Provider {
        name: name.into(),
        harness: Some(profile.name.clone()),
        binary: Some(profile.binary().into()),
        routeable,
        router_only,
        execution_routeable: routeable && is_utility && delegation.delegation_utilities_enabled,
        detect_reason: detect_reason.into(),
        models_summary: models(|tier| profile.model(tier)),
        billing: if profile.local { "local" } else { "own_account" }.into(),
        health: health.into(),
        resting_until,
    }
}

fn of_endpoint(scope: &Scope, endpoint: &Endpoint) -> Provider {
    let is_enabled = scope.config.spend.delegation_utilities_enabled;
    Provider {
        name: endpoint.name.clone(),
        harness: None,
        binary: None,
        routeable: is_enabled,
        router_only: false,
        execution_routeable: is_enabled,
        detect_reason: "in config.yaml".into(),
        models_summary: models(|tier| endpoint.tier_models.get(&tier).map(String::as_str)),
        billing: if endpoint.scope == Reach::Local { "local" } else { "own_account" }.into(),
        health: "unchecked".into(),
        resting_until: None,
    }
}

fn models<'a>(model_of: impl Fn(Tier) -> Option<&'a str>) -> Map<String, Value> {
    Tier::ALL.into_iter().filter_map(|tier| Some((tier.to_string(), model_of(tier)?.into()))).collect()
}
