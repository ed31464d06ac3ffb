//! Choosing a tier, a harness and a model.

use std::{fmt, path::PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::session::Session;
pub use super::tier::Tier;
use crate::{Extended, SessionId, op};

/// A kind of task. Each is a row of the routing table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Typo,
    Docs,
    Search,
    Chore,
    Test,
    Fix,
    Implement,
    Refactor,
    Review,
    Investigate,
    Design,
    #[default]
    Other,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Routes a task without running it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RouteTask {
    pub task: String,
    /// Defaults to the caller's folder.
    pub cwd: String,
    pub harness: Option<String>,
    pub tier: Option<Tier>,
    pub sensitive: bool,
    /// A check will judge the work.
    pub checked: bool,
    /// The calling host will do the work itself, if it may.
    pub for_host: bool,
    /// Fill in `available`, which takes a search of `PATH` for each harness.
    pub list_available: bool,
}
op!(RouteTask, "routing.route" => Routed);

#[derive(Debug, Serialize, Deserialize)]
pub struct Routed {
    pub task_id: String,
    pub tier: Tier,
    pub harness: String,
    /// `None` leaves the choice to the harness.
    pub model: Option<String>,
    pub reason: String,
    pub kind: Kind,
    pub score: f64,
    /// A lower limit on the tier decided it, and not the score.
    #[serde(rename = "override")]
    pub is_forced: bool,
    pub sensitive: bool,
    /// The tiers that follow if a check fails.
    pub ladder: Vec<Tier>,
    /// The harnesses that are installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub available: Vec<String>,
    pub routing_guard: Guard,
    /// Set if the host was asked for and may do the work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_spawn: Option<HostSpawn>,
    pub estimate: Estimate,
}

/// What a task of this tier typically costs at list prices. `None` is unknown.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimate {
    pub cost_usd: Option<f64>,
    /// The same tokens on the harness's high tier.
    pub high_tier_cost_usd: Option<f64>,
    pub cost_rank: Option<u32>,
    pub is_local: bool,
}

/// How the calling host starts one of its own subagents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostSpawn {
    pub tool: String,
    pub method: Method,
    /// An agent that the host has built in, where one is known.
    pub subagent_type: Option<String>,
    pub tier: Tier,
    pub model: Option<String>,
    pub prompt: String,
    pub caller: String,
    pub role: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    DirectEdit,
    HostTask,
}

/// Permission to edit files, which a route or a plan gives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guard {
    pub mode: GuardMode,
    pub tier: Tier,
    /// With none, any file in the project may be edited.
    pub file_hints: Vec<String>,
    /// In Unix seconds.
    pub expires_ts: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardMode {
    Direct,
    /// The files belong to a plan's subagents.
    RoutedPlan,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ValidateGuard {
    /// The file to be edited
    pub target_file: String,
    /// The editing tool
    pub tool_name: String,
    /// Defaults to the workspace
    pub cwd: String,
    /// The skill in use, which grants nothing
    pub skill: String,
}
op!(ValidateGuard, "routing.validate_guard" => GuardVerdict);

#[derive(Debug, Serialize, Deserialize)]
pub struct GuardVerdict {
    pub valid: bool,
    pub reason: String,
    /// The mode of the guard that decided.
    pub mode: Option<GuardMode>,
    /// Whether guarded mode is on for this host.
    pub enforced: bool,
    pub routing_guard: Option<Guard>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Accepted,
    Revised,
    Reworked,
    Rejected,
}

impl Outcome {
    pub const NAMES: [&str; 4] = ["accepted", "revised", "reworked", "rejected"];

    pub fn is_success(self) -> bool {
        matches!(self, Self::Accepted | Self::Revised)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecordOutcome {
    /// From route_task, or a session id
    pub task_id: String,
    /// accepted or revised (success); reworked or rejected (failure)
    pub outcome: String,
    /// Leave empty
    #[serde(default)]
    pub operator_id: Option<String>,
    #[serde(default)]
    pub note: Option<String>,
}
op!(RecordOutcome, "routing.record_outcome" => OutcomeStored);

#[derive(Debug, Serialize, Deserialize)]
pub struct OutcomeStored {
    pub stored: bool,
    pub task_id: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InspectTask {
    /// From route_task, or a session id
    pub task_id: String,
}
op!(InspectTask, "routing.inspect_task" => TaskRecord);

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskRecord {
    pub task_id: String,
    pub session_id: Option<SessionId>,
    /// Without secrets, and cut short.
    pub task: String,
    pub kind: Kind,
    pub created_at: Timestamp,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    pub session: Option<Session>,
    /// `None` is unknown.
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub tier: Option<Tier>,
    pub harness: String,
    pub model: Option<String>,
    pub reason: String,
    pub check_passed: Option<bool>,
    pub outcome: Option<Outcome>,
    pub note: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutcomeStats {}
op!(OutcomeStats, "routing.outcome_stats" => RecentOutcomes);

#[derive(Debug, Serialize, Deserialize)]
pub struct RecentOutcomes {
    pub window_seconds: i64,
    pub total: u32,
    pub outcomes: Vec<OutcomeCount>,
}

/// `OutcomeStats`, with `Coverage` added to its reply.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CoveredOutcomeStats {}
op!(CoveredOutcomeStats, "routing.outcome_stats" => CoveredOutcomes);

pub type CoveredOutcomes = Extended<RecentOutcomes, Coverage>;

/// How many of the tasks that were routed in the window have been judged.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    pub total_tasks_in_window: u32,
    pub tasks_with_feedback: u32,
    pub coverage_percentage: Option<f64>,
}

/// Routes tasks whose right tier is known, and stores nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EvaluateRouting {
    /// By default, the project's tasks that succeeded.
    pub cases: Option<Vec<RoutingCase>>,
}
op!(EvaluateRouting, "routing.evaluate" => Vec<Evaluated>);

/// It has the form of Threnody's cases.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RoutingCase {
    #[serde(default, deserialize_with = "super::plan::text")]
    pub id: String,
    #[serde(default)]
    pub category: String,
    pub prompt: String,
    pub expected: Expected,
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expected {
    pub tier: Tier,
}

impl RoutingCase {
    pub fn new(id: String, category: String, prompt: String, tier: Tier) -> Self {
        Self { id, category, prompt, expected: Expected { tier } }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluated {
    #[serde(flatten)]
    pub case: RoutingCase,
    /// The tier that it gets when no check will judge it.
    pub tier: Tier,
    pub reason: String,
}

impl Evaluated {
    pub fn new(case: RoutingCase, tier: Tier, reason: String) -> Self {
        Self { case, tier, reason }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OutcomeCount {
    pub tier: Option<Tier>,
    pub model: Option<String>,
    /// One of `Outcome`, or else `check_passed` or `check_failed`.
    pub outcome: String,
    pub count: u32,
}

/// A project's own settings. A limit of -1 is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    pub learning_enabled: bool,
    pub concurrency_limit: i64,
    pub fanout_cap: i64,
    pub budget_hard_cap_tokens: i64,
    pub pending_approval_limit: u32,
    pub allow_out_of_workspace_writes: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            learning_enabled: true,
            concurrency_limit: -1,
            fanout_cap: -1,
            budget_hard_cap_tokens: 8000,
            pending_approval_limit: 3,
            allow_out_of_workspace_writes: false,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TuneShow {
    /// The project's folder, such as "."
    pub project_id: String,
    /// Show only this setting
    #[serde(default)]
    pub key: Option<String>,
}
op!(TuneShow, "routing.tune_show" => Tuned);

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Tune {
    Set {
        key: String,
        value: String,
        force: bool,
    },
    /// One setting, or all of them.
    Reset {
        key: Option<String>,
    },
    /// Routing starts afresh, though the outcomes stay on record.
    Forget,
}
op!(Tune, "routing.tune" => Tuned);

#[derive(Debug, Serialize, Deserialize)]
pub struct Tuned {
    pub project_id: PathBuf,
    pub settings: Map<String, Value>,
    pub learned: Vec<Learned>,
}

/// How one tier has done on one group of like tasks.
#[derive(Debug, Serialize, Deserialize)]
pub struct Learned {
    pub kind: Kind,
    /// The tier that the tasks' words suggest.
    pub guess: Tier,
    pub tier: Tier,
    pub samples: u32,
    pub success_rate: f64,
    /// Whether there are enough samples for it to count.
    pub counts: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckProviders {}
op!(CheckProviders, "routing.check_providers" => Providers);

#[derive(Debug, Serialize, Deserialize)]
pub struct Providers {
    pub providers: Vec<Provider>,
    pub total: usize,
    pub routeable_count: usize,
    pub delegation_utilities_enabled: bool,
    pub caller: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Provider {
    pub name: String,
    /// What `--harness` calls it, if it is a harness.
    pub harness: Option<String>,
    pub binary: Option<String>,
    pub routeable: bool,
    pub router_only: bool,
    /// Whether execute_subtask may use it.
    pub execution_routeable: bool,
    pub detect_reason: String,
    /// The model of each tier that has one.
    pub models_summary: Map<String, Value>,
    pub billing: String,
    pub health: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resting_until: Option<Timestamp>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InspectStatus {
    /// The project's folder; defaults to the workspace
    pub project_id: String,
}
op!(InspectStatus, "routing.inspect_status" => Readiness);

#[derive(Debug, Serialize, Deserialize)]
pub struct Readiness {
    pub project_id: PathBuf,
    /// Whether a harness is there to run a task.
    pub ready: bool,
    pub features: Map<String, Value>,
    pub limits: Map<String, Value>,
    /// Drafted agents that wait for the user. The client fills this in from the approval queue.
    pub pending_approvals: usize,
    pub providers: Vec<Provider>,
    pub learned: Vec<Learned>,
}
