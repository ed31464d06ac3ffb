//! Settings for utility delegation and the writes that it makes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tommy_proto::{Result, ops::routing::Tier};

use crate::state::config::Reader;

#[derive(Debug, Clone)]
pub struct Settings {
    /// Whether `execute_subtask` may reach any backend.
    pub delegation_utilities_enabled: bool,
    /// The harnesses that it may start. `ollama` and `local` allow looking for a model server on its usual ports.
    pub delegation_utilities: Vec<String>,
    /// Router-only hosts, such as `claude-code`, that may be run as subprocesses all the same.
    pub router_only_allow_execution: Vec<String>,
    /// Model servers that it may call.
    pub endpoint_providers: Vec<Endpoint>,
    /// Folders outside the workspace where a delegated call may write without asking.
    pub extra_paths: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub name: String,
    pub kind: EndpointKind,
    pub base_url: String,
    #[serde(default)]
    pub scope: Reach,
    /// With none, the server is asked what it has.
    #[serde(default)]
    pub tier_models: BTreeMap<Tier, String>,
    #[serde(default)]
    pub cost_rank: Option<Rank>,
    /// The variable, in the caller's environment, that holds the key.
    #[serde(default)]
    pub api_key_env: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EndpointKind {
    Ollama,
    #[serde(alias = "openai_compatible", alias = "openai")]
    OpenaiCompatible,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    #[default]
    Local,
    Network,
}

/// Lower is cheaper, and 0 is free.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Rank {
    Always(u32),
    ByTier(BTreeMap<Tier, u32>),
}

impl Endpoint {
    pub fn cost_rank(&self, tier: Tier) -> u32 {
        let given = match &self.cost_rank {
            Some(Rank::Always(rank)) => Some(*rank),
            Some(Rank::ByTier(ranks)) => ranks.get(&tier).copied(),
            None => None,
        };
        given.unwrap_or(u32::from(self.scope == Reach::Network))
    }

    fn problem(&self) -> Option<&'static str> {
        let url = reqwest::Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) = url else { return Some("needs a base_url that starts with http:// or https://") };
        (self.scope == Reach::Local && !is_loopback(&url))
            .then_some("is not on loopback; to allow that, set `scope: network`")
    }
}

pub fn is_loopback(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
}

pub fn read(r: &mut Reader) -> Result<Settings> {
    let settings = Settings {
        delegation_utilities_enabled: r.yaml("providers.delegation_utilities_enabled", false)?,
        delegation_utilities: r.yaml("providers.delegation_utilities", vec!["opencode".into(), "aider".into()])?,
        router_only_allow_execution: r.yaml("providers.router_only_allow_execution", Vec::new())?,
        endpoint_providers: r.yaml("providers.endpoint_providers", Vec::new())?,
        extra_paths: r.yaml("write_safety.extra_paths", Vec::new())?,
    };
    for endpoint in &settings.endpoint_providers {
        if let Some(problem) = endpoint.problem() {
            return Err(r.invalid("providers.endpoint_providers", format!("entry {:?} {problem}", endpoint.name)));
        }
    }
    if let Some(path) = settings.extra_paths.iter().find(|path| !path.starts_with(['/', '~'])) {
        return Err(r.invalid("write_safety.extra_paths", format!("must be absolute, and {path:?} is not")));
    }
    Ok(settings)
}
