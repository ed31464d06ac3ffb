//! The layer that tells the model its settings. Users' own prompts refer to them by these names.

use crate::{harness::Registry, state::config::Scope};

pub(super) fn describe(scope: &Scope, harness: &str, registry: &Registry, users_layers: &str) -> String {
    let config = &scope.config;
    let switch = |on: bool| if on { "on" } else { "off" }.to_owned();
    let harnesses = registry.profiles().filter(|profile| profile.is_launchable(&scope.caller.process.env));
    let active = scope.active_project();
    let projects = config.projects.iter().filter(|entry| active.is_none_or(|active| active == *entry));
    let projects =
        projects.map(|entry| format!("{} ({}, JIRA {}, {})", entry.key, entry.name, entry.jira, entry.path.display()));
    // DEFAULT_MODEL is seldom the model that is running, so it is given only to a prompt that refers to it.
    let is_model_named = users_layers.contains("DEFAULT_MODEL");
    let rows = [
        ("User", config.user.clone()),
        ("Org", config.org.clone()),
        ("Project", list(config.project_name.iter().chain(&config.project_key).cloned())),
        ("Workspace", scope.dir.display().to_string()),
        (if active.is_some() { "Active project" } else { "Known projects" }, list(projects)),
        ("TOMMY_NS", config.tommy_ns.clone()),
        ("DEFAULT_NS", config.default_ns.clone()),
        ("Project namespace", config.namespace.clone().unwrap_or_default()),
        ("DEFAULT_MODEL", if is_model_named { config.default_model.clone() } else { String::new() }),
        ("SMART_ROUTING", switch(config.smart_routing)),
        ("DISPATCH", switch(config.dispatch)),
        ("WAVE_LIMIT", if config.wave_limit == 0 { "no limit".into() } else { config.wave_limit.to_string() }),
        ("Merge gate", switch(config.merge_gate)),
        ("Checks", list(config.checks.iter().map(|(name, command)| format!("{name} (`{command}`)")))),
        ("Active harness", harness.to_owned()),
        ("Harnesses found", list(harnesses.map(|profile| profile.name.clone()))),
    ];
    let rows = rows.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("- {name}: {value}\n"));
    format!("## Runtime configuration\n\n{}", scope.redactor().redact(&rows.collect::<String>()))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
