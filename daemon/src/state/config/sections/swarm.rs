//! Settings for plans, swarms and the verify gate.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tommy_proto::{Result, ops::swarm::Runner};

use crate::state::config::Reader;

pub(crate) const GATE_IS_OFF: &str =
    "verify_gate.enabled is false in config.yaml, so only a plan's `verify` or tommy.verify checks a swarm's work";
pub(crate) const GATE_ONLY_WARNS: &str =
    "verify_gate.mode is warn in config.yaml, so a host's swarm completes even if its checks fail";

#[derive(Debug, Clone)]
pub struct Settings {
    /// `swarm.host_execution_mode` in config.yaml: `host_native`, or `delegate` to let execute_swarm start harnesses.
    pub runner: Runner,
    /// `swarm.max_agents` in config.yaml: the most agents in a plan, or -1 for no limit.
    pub max_agents: i64,
    /// `SWARM_RETRIES`: how often a subtask is tried again after a failure or a conflict.
    pub retries: u64,
    /// `SWARM_TIMEOUT`: the longest that one attempt at a subtask may take, or 0 for no limit.
    pub timeout: Duration,
    /// `verify_gate.enabled` in config.yaml. A plan's `verify` and `tommy.verify` run even when that is off.
    pub gate_enabled: bool,
    /// `verify_gate.mode` in config.yaml: whether new failures fail a host's run. The daemon's merges always block.
    pub gate_mode: GateMode,
    /// `verify_gate.signals.<name>` in config.yaml: `command` (or `auto`), `required` and `timeout_seconds`.
    pub signals: BTreeMap<String, Signal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GateMode {
    Warn,
    Block,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Signal {
    pub command: Option<String>,
    pub required: Option<bool>,
    pub timeout_seconds: Option<u64>,
}

pub fn read(r: &mut Reader) -> Result<Settings> {
    let settings = Settings {
        runner: r.yaml("swarm.host_execution_mode", Runner::Host)?,
        max_agents: r.yaml("swarm.max_agents", -1)?,
        retries: r.conf("SWARM_RETRIES", 2)?,
        timeout: r.conf("SWARM_TIMEOUT", Duration::from_secs(3600))?,
        gate_enabled: r.yaml("verify_gate.enabled", true)?,
        gate_mode: r.yaml("verify_gate.mode", GateMode::Block)?,
        signals: r.yaml("verify_gate.signals", BTreeMap::new())?,
    };
    if !settings.gate_enabled {
        r.notes.remarks.push(GATE_IS_OFF.to_owned());
    }
    if settings.gate_mode == GateMode::Warn {
        r.notes.remarks.push(GATE_ONLY_WARNS.to_owned());
    }
    Ok(settings)
}
