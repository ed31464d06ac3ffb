//! Which namespace each kind of write goes to, and which ones recall reads.

use std::{collections::HashMap, path::Path};

use serde::Deserialize;
use tommy_proto::{Code, Error, Result, ops::memnos::Namespaces};

use super::access::{Address, read_memnos_file};
use crate::state::config::Scope;

/// Limit (teams): Characters in a namespace. It is refused.
const LONGEST_NAMESPACE: usize = 200;
/// Repeats `MEMNOS_NS` when Tommy set it for one project, so that a call about another project can disregard it.
pub(super) const SCOPED_VARIABLE: &str = "TOMMY_SCOPED_NS";

/// The namespace of leases, handoffs and rules. The whole team must use the same, so it is never a personal one.
pub fn team_namespace(scope: &Scope) -> &str {
    scope.config.shared_namespace()
}

/// The namespace without its surrounding space, if memnos would take it.
pub fn check_namespace(namespace: &str) -> Result<&str> {
    let namespace = namespace.trim();
    if (1..=LONGEST_NAMESPACE).contains(&namespace.chars().count()) && !namespace.contains(char::is_control) {
        return Ok(namespace);
    }
    Err(Error::new(Code::Usage, format!("a namespace is one line of 1 to {LONGEST_NAMESPACE} characters"))
        .next("write it like org:acme:app"))
}

pub(super) fn resolve(scope: &Scope, address: &Address) -> Namespaces {
    let config = &scope.config;
    let env = &scope.caller.process.env;
    let from_env = env.get("MEMNOS_NS").filter(|name| *name != "auto" && env.get(SCOPED_VARIABLE) != Some(name));
    let personal = personal_binding(scope).or(from_env.map(str::to_owned));
    let notes = config.namespace.as_ref().or(personal.as_ref()).unwrap_or(&config.default_ns).clone();
    // The default is the same for everyone, so on a shared server it would mix people's journals.
    let journal = (config.tommy_ns_is_set || address.is_loopback).then(|| config.tommy_ns.clone());
    let mut searched = vec![notes.clone()];
    for other in [personal, Some(config.default_ns.clone()), journal.clone()].into_iter().flatten() {
        if !searched.contains(&other) {
            searched.push(other);
        }
    }
    Namespaces { notes, team: team_namespace(scope).to_owned(), journal, searched }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BindingsCache {
    bindings: Vec<Binding>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Binding {
    key_type: String,
    key: String,
    host_id: Option<String>,
    namespace: String,
}

/// The namespace that memnos's own tools would use here, from the files that they keep.
fn personal_binding(scope: &Scope) -> Option<String> {
    let BindingsCache { bindings } = read_memnos_file(&scope.core.paths, "bindings_cache.json");
    let host = host_id(&nix::unistd::gethostname().unwrap_or_default().to_string_lossy());
    let is_repository = |key: &str| scope.project.origin.as_deref() == Some(&key.to_lowercase());
    let is_folder = |key: &str| Path::new(key).canonicalize().is_ok_and(|d| d == scope.dir || d == scope.project.root);
    let of_type = |key_type: &str, fits: &dyn Fn(&str) -> bool| {
        let is_here = |binding: &Binding| key_type == "repo" || binding.host_id.as_ref() == Some(&host);
        let found =
            bindings.iter().find(|binding| binding.key_type == key_type && is_here(binding) && fits(&binding.key));
        found.map(|binding| binding.namespace.clone())
    };
    let overridden = || {
        let mut overrides: HashMap<String, String> = read_memnos_file(&scope.core.paths, "ns_overrides.json");
        [&scope.dir, &scope.project.root].into_iter().find_map(|dir| overrides.remove(dir.to_str()?))
    };
    of_type("repo", &is_repository)
        .or_else(|| of_type("host_repo", &is_repository))
        .or_else(|| of_type("host_path", &is_folder))
        .or_else(overridden)
        .filter(|namespace| check_namespace(namespace).is_ok())
}

fn host_id(host_name: &str) -> String {
    let words = crate::base::words::runs(host_name, |c| c.is_ascii_alphanumeric());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
