//! Which harnesses a swarm may start.

use tommy_proto::{Code, Error, Result, ops::swarm::Runner};

use super::record::Record;
use crate::{
    decide::routing::Host,
    harness::{Profile, Registry},
    state::config::Scope,
};

/// Checks every harness before the swarm starts. A model's swarm gets only those that delegate mode allows.
pub(super) fn choose(scope: &Scope, record: &mut Record) -> Result<()> {
    let registry = Registry::load(&scope.core.paths)?;
    let env = &scope.caller.process.env;
    let forbidden = forbidden(scope, &registry);
    let is_allowed = |profile: &Profile| !forbidden.contains(&profile.name);
    let refusal = |name: &str| {
        Error::new(Code::Refused, format!("delegate mode may not start {name}"))
            .next("the user can list it under providers.router_only_allow_execution in config.yaml")
            .detail("error", "HostDelegationBlocked")
    };
    if scope.caller.is_mcp() && scope.config.swarm.runner != Runner::Daemon {
        return Err(Error::new(Code::Refused, "a model may start harnesses for a swarm only in delegate mode")
            .next("the user can run `tommy swarm run`, or set swarm.host_execution_mode to delegate in config.yaml"));
    }
    let named = record.plan.subtasks.iter().filter_map(|subtask| subtask.harness.as_ref());
    for name in named.chain(&record.options.harness) {
        if !is_allowed(registry.pick(name, env)?) {
            return Err(refusal(name));
        }
    }
    if record.options.harness.is_none() && record.plan.subtasks.iter().any(|subtask| subtask.harness.is_none()) {
        let usual = registry.pick(&scope.config.harness, env)?;
        if scope.caller.is_mcp() {
            let others = registry.profiles().filter(|profile| profile.is_launchable(env));
            let chosen = [usual].into_iter().chain(others).find(|profile| is_allowed(profile));
            record.options.harness = Some(chosen.ok_or_else(|| refusal(&usual.name))?.name.clone());
        }
    }
    Ok(())
}

/// The harnesses that the caller's swarm may not start. A person's may start any.
pub(super) fn forbidden(scope: &Scope, registry: &Registry) -> Vec<String> {
    let listed = &scope.config.spend.router_only_allow_execution;
    let is_listed = |host: Host| listed.iter().any(|name| name == host.id || name == host.harness);
    let is_forbidden = |name: &String| Host::named(name).is_some_and(|host| host.router_only && !is_listed(host));
    let names = registry.profiles().map(|profile| profile.name.clone());
    names.filter(|name| scope.caller.is_mcp() && is_forbidden(name)).collect()
}
