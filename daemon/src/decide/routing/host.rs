//! The agent that is calling, and how it starts subagents of its own.

use tommy_proto::{
    Caller, Via,
    ops::routing::{HostSpawn, Method, Tier},
};

use crate::harness::Registry;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Host {
    /// As Threnody names it.
    pub id: &'static str,
    /// The profile that starts the same program.
    pub harness: &'static str,
    /// Delegated work does not run it as a subprocess, unless the user has allowed that.
    pub router_only: bool,
    /// Part of its `clientInfo.name`.
    short_name: &'static str,
    variables: &'static [&'static str],
    tool: &'static str,
    /// Its built-in agent for general work.
    agent: Option<&'static str>,
}

/// In the order in which their variables are tried.
const HOSTS: [Host; 6] = [
    Host {
        id: "opencode",
        harness: "opencode",
        short_name: "opencode",
        variables: &["OPENCODE_HOST", "OPENCODE_SESSION"],
        tool: "task",
        agent: Some("general"),
        ..Host::UNKNOWN
    },
    Host {
        id: "github-copilot",
        harness: "copilot",
        short_name: "copilot",
        variables: &["COPILOT_CLI", "COPILOT_RUN_APP"],
        tool: "task",
        agent: Some("general-purpose"),
        ..Host::UNKNOWN
    },
    Host::CLAUDE_CODE,
    Host::CODEX,
    Host { id: "cursor", harness: "cursor-agent", short_name: "cursor", ..Host::UNKNOWN },
    Host { id: "junie", harness: "junie", short_name: "junie", ..Host::UNKNOWN },
];

impl Host {
    pub const CLAUDE_CODE: Self = Self {
        id: "claude-code",
        harness: "claude",
        router_only: true,
        short_name: "claude",
        variables: &["CLAUDE_CODE", "CLAUDE_CODE_SESSION"],
        tool: "Agent",
        agent: Some("general-purpose"),
    };
    pub const CODEX: Self = Self {
        id: "codex",
        harness: "codex",
        short_name: "codex",
        tool: "spawn_agent",
        agent: Some("default"),
        ..Self::UNKNOWN
    };
    const UNKNOWN: Self = Self {
        id: "unknown",
        harness: "",
        router_only: false,
        short_name: "",
        variables: &[],
        tool: "Task",
        agent: None,
    };

    pub fn of(caller: &Caller) -> Self {
        let client = match &caller.via {
            Via::Mcp { host, .. } => host.to_lowercase(),
            Via::Hook | Via::Cli => String::new(),
        };
        let by_variable =
            HOSTS.iter().find(|host| host.variables.iter().any(|name| caller.process.env.get(name).is_some()));
        *by_variable.or_else(|| HOSTS.iter().find(|host| client.contains(host.short_name))).unwrap_or(&Self::UNKNOWN)
    }

    /// By its provider id or its harness's name.
    pub fn named(name: &str) -> Option<Self> {
        HOSTS.into_iter().find(|host| host.id.eq_ignore_ascii_case(name) || host.harness.eq_ignore_ascii_case(name))
    }

    pub fn is_known(&self) -> bool {
        *self != Self::UNKNOWN
    }

    /// `None` leaves the choice to the host.
    pub fn model(&self, registry: &Registry, tier: Tier) -> Option<String> {
        registry.get(self.harness)?.model(tier).map(str::to_owned)
    }

    pub fn spawn(&self, registry: &Registry, tier: Tier, prompt: &str, role: &str) -> HostSpawn {
        HostSpawn {
            tool: self.tool.into(),
            method: Method::HostTask,
            subagent_type: self.agent.map(str::to_owned),
            tier,
            model: self.model(registry, tier),
            prompt: prompt.into(),
            caller: self.id.into(),
            role: role.into(),
        }
    }
}
