//! The one route behind every launch, `tommy route`, tommy_route and route_task.

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        routing::{Estimate, HostSpawn, Kind, Method, RouteTask, Routed, Tier},
        session::Mode,
    },
};

use super::{
    Host, Router, guard,
    harnesses::HarnessPicker,
    policy,
    records::{self, NewTask, Route},
};
use crate::{
    base::service::Context,
    harness::{Profile, Registry},
    state::{config::Scope, spend::Prices},
};

/// What a launch asks for. Whatever it names is obeyed or refused.
pub struct LaunchRequest<'a> {
    pub session: &'a SessionId,
    pub task: Option<&'a str>,
    pub harness: Option<&'a str>,
    pub tier: Option<Tier>,
    pub sensitive: bool,
    pub has_check: bool,
}

struct Decision<'a> {
    route: Route,
    profile: &'a Profile,
    kind: Kind,
    score: f64,
    is_forced: bool,
    /// Neither the caller, a check, a rule nor the user's table had a say in the tier.
    is_guess: bool,
}

pub async fn for_launch(scope: &Scope, registry: &Registry, request: LaunchRequest<'_>) -> Result<Route> {
    Ok(route_launch(scope, registry, request, Mode::Headless).await?.0)
}

/// The route, and whether its tier is only the router's guess.
pub(crate) async fn route_launch(
    scope: &Scope,
    registry: &Registry,
    request: LaunchRequest<'_>,
    mode: Mode,
) -> Result<(Route, bool)> {
    let task = RouteTask {
        task: request.task.unwrap_or_default().into(),
        harness: request.harness.map(str::to_owned),
        tier: request.tier,
        sensitive: request.sensitive,
        checked: request.has_check,
        ..RouteTask::default()
    };
    let picker = HarnessPicker { scope, registry, must_start: true, is_headless: mode == Mode::Headless };
    let decision = decide(&picker, &task, &scope.config.harness, Some(request.session)).await?;
    Ok((decision.route, decision.is_guess))
}

/// Makes work that was routed elsewhere, such as a plan's subtask, known by `task_id` so that it can have an outcome.
pub async fn track(
    scope: &Scope,
    task_id: &str,
    task: &str,
    tier: Tier,
    harness: &str,
    model: Option<&str>,
) -> Result<()> {
    let guess = Router::load(scope).await?.assess(task).guess;
    let route = Route {
        task_id: task_id.into(),
        tier: Some(tier),
        harness: harness.into(),
        model: model.map(str::to_owned),
        reason: "its plan or its caller chose the tier".into(),
        ..Route::default()
    };
    let task = NewTask { route: &route, session: None, text: task, kind: guess.kind, guess: Some(guess.tier) };
    records::insert(scope, task).await
}

pub(super) async fn handle_route(cx: Context, op: RouteTask) -> Result<Routed> {
    if op.task.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the task is empty").next("say what is to be done"));
    }
    let scope = Scope::at(&cx, &op.cwd).await?;
    let registry = Registry::load(&cx.core.paths)?;
    let host = if op.for_host { Some(Host::of(&cx.caller)) } else { None };
    let own_harness = host.and_then(|host| registry.get(host.harness)).map(|profile| profile.name.as_str());
    let usual = own_harness.unwrap_or(&scope.config.harness);
    let picker = HarnessPicker { scope: &scope, registry: &registry, must_start: false, is_headless: host.is_none() };
    let Decision { route, profile, kind, score, is_forced, .. } = decide(&picker, &op, usual, None).await?;
    scope.show_warnings(&cx);
    route.warnings.iter().for_each(|warning| cx.warn(warning));
    let tier = route.tier.unwrap_or(Tier::Medium);
    let host_may_do_it = match own_harness {
        Some(own) => own == profile.name,
        None => !route.sensitive && !route.is_pinned,
    };
    let installed = registry.profiles().filter(|profile| profile.is_launchable(&cx.caller.process.env));
    Ok(Routed {
        tier,
        kind,
        score,
        is_forced,
        available: if op.list_available { installed.map(|profile| profile.name.clone()).collect() } else { Vec::new() },
        routing_guard: guard::guard_route(&scope, tier, &op.task).await?,
        host_spawn: match host {
            Some(host) if host_may_do_it => Some(host_spawn(host, &registry, tier, kind, &op.task)),
            _ => None,
        },
        estimate: estimate(&*Prices::load(&cx.core.paths)?, profile, tier),
        task_id: route.task_id,
        harness: route.harness,
        model: route.model,
        reason: route.reason,
        sensitive: route.sensitive,
        ladder: route.ladder,
    })
}

async fn decide<'a>(
    picker: &HarnessPicker<'a>,
    request: &RouteTask,
    usual: &str,
    session: Option<&SessionId>,
) -> Result<Decision<'a>> {
    let scope = picker.scope;
    let router = Router::load(scope).await?;
    let mut task = router.assess(&request.task);
    if request.sensitive {
        task.sensitive = Some("the work is marked as sensitive".into());
    }
    let has_task = !request.task.trim().is_empty();
    let (tier, is_forced, mut reasons) = if has_task || request.tier.is_some() {
        let choice = router.choose(&task.guess, request.tier, request.checked)?;
        (Some(choice.tier), choice.is_forced, choice.reasons)
    } else {
        task.harness.take_if(|preference| !preference.is_binding);
        (None, false, vec!["with no task, the harness chooses its model".to_owned()])
    };
    let explicit = request.harness.as_deref().filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("auto"));
    let profile = picker.choose(&task, explicit, usual, &mut reasons).await?;
    if let Some(tier) = tier.filter(|&tier| profile.model(tier).is_none()) {
        reasons.push(format!("the profile of {} names no {tier} model, so it uses its own default", profile.name));
    }
    let unknown = scope.config.routing.failover.iter().filter(|name| picker.registry.get(name).is_none());
    let unknown = unknown.map(|name| format!("FAILOVER names {name:?}, which is no harness"));
    let route = Route {
        task_id: format!("route-{:016x}", fastrand::u64(..)),
        tier,
        harness: profile.name.clone(),
        model: tier.and_then(|tier| profile.model(tier)).map(str::to_owned),
        reason: reasons.join("; "),
        warnings: router.warnings.iter().cloned().chain(unknown).collect(),
        sensitive: task.sensitive.is_some(),

        ladder: tier.map(|tier| policy::tiers_after(tier, &scope.config.routing.ladder)).unwrap_or_default(),
        is_pinned: task.harness.is_some_and(|preference| preference.is_binding),
        ..Route::default()
    };
    let kind = task.guess.kind;
    let guess = has_task.then_some(task.guess.tier);
    records::insert(scope, NewTask { route: &route, session, text: &request.task, kind, guess }).await?;
    let is_guess = request.tier.is_none() && !request.checked && !task.guess.is_prescribed;
    Ok(Decision { route, profile, kind, score: task.guess.score, is_forced, is_guess })
}

fn host_spawn(host: Host, registry: &Registry, tier: Tier, kind: Kind, task: &str) -> HostSpawn {
    let role = match kind {
        Kind::Review => "reviewer",
        Kind::Search | Kind::Investigate => "investigator",
        Kind::Design => "architect",
        Kind::Test => "tester",
        _ => "implementer",
    };
    // Briefing a subagent costs more than a small edit does.
    let method = if tier == Tier::Low { Method::DirectEdit } else { Method::HostTask };
    HostSpawn { method, ..host.spawn(registry, tier, task, role) }
}

fn estimate(prices: &Prices, profile: &Profile, tier: Tier) -> Estimate {
    let cost_on = |model_tier: Tier| {
        if profile.local {
            return Some(0.0);
        }
        prices.estimate(profile.model(model_tier)?, tier).map(|usd| (usd * 1e4).round() / 1e4)
    };
    Estimate {
        cost_usd: cost_on(tier),
        high_tier_cost_usd: cost_on(Tier::High),
        cost_rank: Some(profile.cost_rank),
        is_local: profile.local,
    }
}
