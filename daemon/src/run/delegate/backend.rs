//! Which backends may serve a call, in which order, and why none may.

use std::collections::BTreeMap;

use tommy_proto::{
    Env, Result,
    ops::{delegate::ExecuteSubtask, routing::Tier},
};

use super::refusal::Refusal;
use crate::{
    decide::routing::Host,
    harness::{Profile, Registry},
    state::config::{
        Scope,
        sections::spend::{Endpoint, EndpointKind, Reach, Settings, is_loopback},
    },
};

/// Limit (delegation): Depth of calls inside calls. A deeper one is a `RecursionDepthError`.
const MAX_DEPTH: u32 = 2;
const OLLAMA_PORT: u16 = 11434;
/// The default ports of LM Studio, vLLM and llama.cpp.
const LOCAL_PORTS: [u16; 3] = [1234, 8000, 8080];

#[derive(Debug, Clone)]
pub(super) struct Backend {
    pub name: String,
    pub cost_rank: u32,
    /// Nothing that it is given leaves this machine.
    pub is_local: bool,
    /// `None` for a harness.
    pub endpoint: Option<Endpoint>,
}

impl Backend {
    pub(super) fn of_harness(profile: &Profile) -> Self {
        Self { name: profile.name.clone(), cost_rank: profile.cost_rank, is_local: profile.local, endpoint: None }
    }

    fn of_endpoint(endpoint: Endpoint, tier: Tier) -> Self {
        let name = endpoint.name.clone();
        let cost_rank = endpoint.cost_rank(tier);
        Self { name, cost_rank, is_local: endpoint.scope == Reach::Local, endpoint: Some(endpoint) }
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        match Host::named(name) {
            Some(host) if self.endpoint.is_none() => self.name.eq_ignore_ascii_case(host.harness),
            _ => self.name.eq_ignore_ascii_case(name),
        }
    }

    pub(super) fn serves(&self, tier: Tier) -> bool {
        self.endpoint.as_ref().is_none_or(|it| it.tier_models.is_empty() || it.tier_models.contains_key(&tier))
    }
}

/// The endpoints and installed utilities that the user has opted into, in the user's order.
pub(super) fn opted_in(settings: &Settings, registry: &Registry, env: &Env, tier: Tier) -> Vec<Backend> {
    if !settings.delegation_utilities_enabled {
        return Vec::new();
    }
    let mut backends: Vec<_> =
        settings.endpoint_providers.iter().map(|endpoint| Backend::of_endpoint(endpoint.clone(), tier)).collect();
    for name in &settings.delegation_utilities {
        let host = Host::named(name);
        if backends.iter().any(|known| known.is_called(name)) || host.is_some_and(|host| is_forbidden(settings, host)) {
            continue;
        }
        let profile = registry.get(host.map_or(name, |host| host.harness)).filter(|it| it.is_launchable(env));
        backends.extend(profile.map(Backend::of_harness));
        backends.extend(usual_endpoints(name, env).into_iter().map(|it| Backend::of_endpoint(it, tier)));
    }
    backends
}

/// The backends to try for a host's call, or the first reason, in Threnody's order, why there are none.
pub(super) fn for_host(scope: &Scope, registry: &Registry, op: &ExecuteSubtask, depth: u32) -> Result<Vec<Backend>> {
    let settings = &scope.config.spend;
    let host = Host::of(&scope.caller);
    let tier = op.tier.unwrap_or(Tier::Low);
    let mut backends = opted_in(settings, registry, &scope.caller.process.env, tier);
    backends.retain(|backend| !host.is_known() || !backend.is_called(host.id));
    let wanted = op.provider_id.as_deref().filter(|name| !name.is_empty());
    let named_host = wanted.and_then(Host::named);
    let is_for_the_host = named_host.is_some_and(|named| named == host || is_forbidden(settings, named));
    if host.is_known() && (is_for_the_host || (wanted.is_none() && backends.is_empty())) {
        let targets: Vec<&str> = backends.iter().map(|backend| backend.name.as_str()).collect();
        return Err(Refusal::HostNativeRequired
            .because("this work is for the host's own subagents")
            .next("start one as host_spawn describes")
            .detail("host_spawn", serde_json::to_value(host.spawn(registry, tier, &op.prompt, "worker"))?)
            .detail("delegation_targets", targets));
    }
    if depth > MAX_DEPTH {
        return Err(Refusal::RecursionDepthError
            .because(format!("delegation can nest only {MAX_DEPTH} deep"))
            .next("do the work in this session"));
    }
    let in_config = |what: &str| format!("the user can {what} in {}", scope.core.paths.config_yaml().display());
    if !settings.delegation_utilities_enabled {
        return Err(Refusal::DelegationDisabled
            .because("utility delegation is off")
            .next(in_config("set providers.delegation_utilities_enabled: true")));
    }
    if let Some(name) = wanted {
        backends.retain(|backend| backend.is_called(name));
        let is_listed = lists(&settings.delegation_utilities, name) && !is_for_the_host;
        let (refusal, problem) = match named_host {
            Some(_) if !is_listed => (Refusal::HostDelegationBlocked, "is a host CLI, and not on the utility list"),
            _ if is_listed => (Refusal::ProviderNotAllowed, "is not installed"),
            _ => (Refusal::ProviderNotAllowed, "is neither a listed utility nor a configured endpoint"),
        };
        if backends.is_empty() {
            let error = refusal.because(format!("{name} {problem}")).detail("provider_id", name);
            return Err(error.next("check_providers shows what can take work"));
        }
    }
    backends.retain(|backend| backend.serves(tier));
    if backends.is_empty() {
        return Err(Refusal::RoutingUnavailable
            .because(format!("no utility or endpoint has a model for the {tier} tier"))
            .next(in_config("add one under providers.endpoint_providers")));
    }
    if op.prefer_free.unwrap_or(true) {
        backends.sort_by_key(|backend| backend.cost_rank);
    }
    Ok(backends)
}

fn is_forbidden(settings: &Settings, host: Host) -> bool {
    host.router_only && !lists(&settings.router_only_allow_execution, host.id)
}

fn lists(names: &[String], name: &str) -> bool {
    let host = Host::named(name);
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name) || (host.is_some() && Host::named(listed) == host))
}

/// Where the model servers that `ollama` and `local` stand for usually listen.
fn usual_endpoints(name: &str, env: &Env) -> Vec<Endpoint> {
    let at = |kind: EndpointKind, base_url: String| Endpoint {
        name: name.to_owned(),
        kind,
        base_url,
        scope: Reach::Local,
        tier_models: BTreeMap::new(),
        cost_rank: None,
        api_key_env: None,
    };
    match name {
        "ollama" => Vec::from_iter(ollama_url(env.get("OLLAMA_HOST")).map(|url| at(EndpointKind::Ollama, url))),
        "local" => {
            LOCAL_PORTS.map(|port| at(EndpointKind::OpenaiCompatible, format!("http://127.0.0.1:{port}"))).into()
        }
        _ => Vec::new(),
    }
}

/// Ollama's address from `OLLAMA_HOST`, or `None` if that is not on loopback.
fn ollama_url(host: Option<&str>) -> Option<String> {
    let host = host.unwrap_or("127.0.0.1").replace("0.0.0.0", "127.0.0.1");
    let mut url = reqwest::Url::parse(&if host.contains("://") { host } else { format!("http://{host}") }).ok()?;
    url.set_port(url.port().or(Some(OLLAMA_PORT))).ok()?;
    is_loopback(&url).then(|| url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_is_only_looked_for_on_loopback() {
        assert_eq!(ollama_url(None).as_deref(), Some("http://127.0.0.1:11434/"));
        assert_eq!(ollama_url(Some("0.0.0.0:9")).as_deref(), Some("http://127.0.0.1:9/"));
        assert_eq!(ollama_url(Some("http://models.example.invalid")), None);
    }
}
