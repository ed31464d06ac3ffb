//! Runs of a plan: by the calling host's own subagents, or by the daemon in git worktrees.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    plan::{self, MakePlan, Planned, Topology},
    routing::{Guard, HostSpawn, Outcome, Tier},
};
use crate::{Extended, SessionId, op};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Swarm {
    pub swarm_id: SessionId,
    pub state: SwarmState,
    pub host_execution_mode: Runner,
    pub goal: String,
    /// Where the daemon merges the work.
    pub branch: Option<String>,
    /// The commit that it started from.
    pub base: Option<String>,
    pub workspace_root: PathBuf,
    pub topology: Topology,
    /// Counts from 1, and grows when subtasks are added.
    pub plan_revision: u32,
    pub waves: Vec<Vec<String>>,
    pub subtasks: Vec<SubtaskStatus>,
    /// How many subtasks are in each state.
    pub counters: BTreeMap<SubtaskState, usize>,
    /// The sum over the runs whose cost is known, if any is.
    pub cost_usd: Option<f64>,
    pub unpriced_runs: usize,
    pub budget_usd: Option<f64>,
    pub ticket: Option<String>,
    /// Why it failed.
    pub reason: Option<String>,
    /// The gate's report on the latest tree that it let through, or on a host's finished work.
    pub verify_report: Option<VerifyReport>,
    pub lineage: Option<Lineage>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SwarmState {
    AwaitingHostExecution,
    Running,
    Completed,
    Failed,
    Cancelled,
}

impl SwarmState {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::AwaitingHostExecution | Self::Running)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::AwaitingHostExecution => "awaiting_host_execution",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// Who starts the agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runner {
    #[serde(rename = "host_native")]
    Host,
    #[serde(rename = "delegate")]
    Daemon,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SubtaskStatus {
    pub id: String,
    pub state: SubtaskState,
    /// Its first line or so.
    pub description: String,
    pub wave: usize,
    pub depends_on: Vec<String>,
    pub target_files: Vec<String>,
    pub tier: Option<Tier>,
    pub harness: Option<String>,
    pub attempts: usize,
    /// One for each attempt that the daemon ran, oldest first.
    pub sessions: Vec<SessionId>,
    /// Why it failed, was skipped or is tried again.
    pub reason: Option<String>,
    /// What it is waiting for, if that is a person or a lease.
    pub blocked_on: Option<String>,
    /// The end of the agent's answer.
    pub result: Option<String>,
    pub touched_files: Vec<String>,
    pub commit: Option<String>,
    /// A git ref that holds work that was not merged.
    pub saved_work: Option<String>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubtaskState {
    Merged,
    /// It succeeded, with nothing for the daemon to merge.
    Done,
    Merging,
    Running,
    Pending,
    Failed,
    Skipped,
    Cancelled,
}

impl SubtaskState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Merged => "merged",
            Self::Done => "done",
            Self::Merging => "merging",
            Self::Running => "running",
            Self::Pending => "pending",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub parent_swarm_id: SessionId,
    pub checkpoint_index: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VerifyReport {
    pub verdict: Verdict,
    pub signals: BTreeMap<String, Signal>,
    pub new_failures: Vec<String>,
    pub preexisting_failures: Vec<String>,
    /// Required checks whose program is not installed.
    pub degraded_signals: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Pass,
    Warn,
    Rejected,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    pub command: String,
    pub required: bool,
    pub passed: bool,
    pub exit_code: i32,
    /// The end of what it printed, if its failures count.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartSwarm {
    pub make: MakePlan,
    /// Defaults to `swarm.host_execution_mode`.
    pub runner: Option<Runner>,
    /// For the subtasks that name none.
    pub harness: Option<String>,
    pub ticket: Option<String>,
    /// Take the ticket on this machine alone if memnos is unreachable.
    pub local_lease: bool,
    pub budget_usd: Option<f64>,
    /// Confirms a run that was held because its estimate is over the budget.
    pub preview_token: Option<String>,
}
op!(StartSwarm, "swarm.start" => Started);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Started {
    /// Nothing has started.
    Held(Preview),
    Registered(Box<Registered>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Preview {
    pub preview_token: String,
    pub expires_in: u64,
    pub estimated_cost: f64,
    pub budget_limit: f64,
    pub budget_delta: f64,
    pub total_agents: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Registered {
    pub swarm: Swarm,
    pub planned: Planned,
    pub cost_estimate: CostEstimate,
    pub token_estimate: u64,
    /// Empty when the daemon runs the swarm.
    pub host_spawn_waves: Vec<SpawnWave>,
    pub routing_guard: Option<Guard>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CostEstimate {
    pub estimated: f64,
    pub currency: String,
    pub method: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SpawnWave {
    pub wave: usize,
    pub parallel: bool,
    pub agents: Vec<SpawnAgent>,
    /// Names the agents, without repeating their prompts.
    pub spawn_batch: Vec<AgentName>,
    pub execution_contract: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AgentName {
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SpawnAgent {
    pub id: String,
    pub name: String,
    pub task_id: String,
    pub wave_id: String,
    pub spawn_required: bool,
    #[serde(flatten)]
    pub spawn: HostSpawn,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target_files: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_path: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<Upstream>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Upstream {
    pub id: String,
    pub artifact_path: PathBuf,
}

/// What a host's subagents did in one wave.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportWave {
    /// May be left out if the agents' task ids name the run, or if the workspace has one open run.
    pub swarm_id: Option<String>,
    pub workspace: String,
    /// From 1. A report that closes the run may give 0, for the last.
    pub wave: usize,
    pub agents: Vec<AgentReport>,
    /// Closes the run.
    pub terminal: bool,
    pub outcome: Option<Outcome>,
    pub discovered_files: Vec<String>,
}
op!(ReportWave, "swarm.report" => Reported);

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AgentReport {
    #[serde(default, deserialize_with = "plan::text", skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(default, deserialize_with = "plan::text", skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    #[serde(default, deserialize_with = "plan::text", skip_serializing_if = "String::is_empty")]
    pub spawn_id: String,
    pub success: Option<bool>,
    #[serde(default, deserialize_with = "plan::texts", skip_serializing_if = "Vec::is_empty")]
    pub touched_files: Vec<String>,
    /// The end of its answer, with any FILE: or REWORK: lines.
    pub output_excerpt: Option<String>,
    pub rework_detected: Option<bool>,
    pub description: Option<String>,
    pub prompt: Option<String>,
    pub tier: Option<String>,
    pub model: Option<String>,
    pub duration_ms: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reported {
    pub swarm_id: SessionId,
    pub status: SwarmState,
    pub wave: usize,
    /// The subtask that each entry was recorded under, in order.
    pub recorded: Vec<String>,
    pub checkpoint_index: usize,
    pub plan_revision: u32,
    /// Subtasks not to start, because one that they depend on has failed.
    pub skipped: Vec<String>,
    /// The next wave, with its upstream results. After the plan has grown, all that remain.
    pub host_spawn_waves: Vec<SpawnWave>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expansion: Option<Expansion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalize: Option<Finalized>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_report: Option<VerifyReport>,
    /// One agent to repair what the gate found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_followup: Option<HostSpawn>,
    /// What the host should do now.
    pub next: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finalized {
    pub status: SwarmState,
    pub outcome: Outcome,
    pub reason: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpandPlan {
    pub swarm_id: Option<String>,
    pub workspace: String,
    pub discovered_files: Vec<String>,
    /// What to do in each file.
    pub descriptions: BTreeMap<String, String>,
    /// What to do in the files that have no description.
    pub reason: Option<String>,
}
op!(ExpandPlan, "swarm.expand" => Expanded);

#[derive(Debug, Serialize, Deserialize)]
pub struct Expanded {
    pub swarm_id: SessionId,
    pub plan_revision: u32,
    #[serde(flatten)]
    pub expansion: Expansion,
    pub host_spawn_waves: Vec<SpawnWave>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Expansion {
    pub expanded: bool,
    pub new_files: Vec<String>,
    /// Files for which `max_agents` or the budget leaves no room.
    pub deferred_files: Vec<String>,
    /// Files that need no agent, or may not have one, each with the reason.
    pub skipped_files: BTreeMap<String, String>,
    pub start_wave: Option<usize>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListSwarms {
    /// Include finished swarms, and hosts' plans that have been quiet for an hour.
    pub all: bool,
}
op!(ListSwarms, "swarm.list" => Vec<Swarm>);

#[derive(Debug, Serialize, Deserialize)]
pub struct GetSwarm {
    pub id: String,
}
op!(GetSwarm, "swarm.get" => Swarm);

/// Sends the swarm as an event whenever it changes, and replies once it has ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct FollowSwarm {
    pub id: String,
}
op!(FollowSwarm, "swarm.follow" => Swarm);

/// Goes on with whatever has not been merged. It changes nothing if the swarm is running or completed.
#[derive(Debug, Serialize, Deserialize)]
pub struct ResumeSwarm {
    pub id: String,
    /// A new total, which includes what has been spent.
    #[serde(default)]
    pub budget_usd: Option<f64>,
    #[serde(default)]
    pub local_lease: bool,
}
op!(ResumeSwarm, "swarm.resume" => Swarm);

/// Replies once the agents have stopped and their work is saved.
#[derive(Debug, Serialize, Deserialize)]
pub struct CancelSwarm {
    pub id: String,
}
op!(CancelSwarm, "swarm.cancel" => Swarm);

/// Merges the swarm's branch into the user's checkout.
#[derive(Debug, Serialize, Deserialize)]
pub struct MergeSwarm {
    pub id: String,
}
op!(MergeSwarm, "swarm.merge" => Merged);

#[derive(Debug, Serialize, Deserialize)]
pub struct Merged {
    #[serde(flatten)]
    pub swarm: Swarm,
    pub checkout: PathBuf,
    /// The checkout's new HEAD, unless it had the work already.
    pub merged_commit: Option<String>,
}

/// Removes what an ended swarm left in the repository, except work that is nowhere else.
#[derive(Debug, Serialize, Deserialize)]
pub struct CleanSwarm {
    pub id: String,
    /// Remove that work too.
    #[serde(default)]
    pub force: bool,
}
op!(CleanSwarm, "swarm.clean" => Cleaned);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cleaned {
    pub removed: Vec<String>,
    pub kept: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListCheckpoints {
    pub id: String,
    #[serde(default)]
    pub plan_revision: Option<u32>,
}
op!(ListCheckpoints, "swarm.checkpoints" => Checkpoints);

#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoints {
    pub failed_swarm_id: SessionId,
    pub status: SwarmState,
    pub checkpoint_count: usize,
    /// Newest first.
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// From 1.
    pub checkpoint_index: usize,
    pub plan_revision: u32,
    /// `pass` or `fail`.
    pub verdict: String,
    pub short_summary: String,
    /// The swarm's branch at that point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// Starts a new swarm with what had not succeeded by a checkpoint of another.
#[derive(Debug, Serialize, Deserialize)]
pub struct RestartSwarm {
    pub id: String,
    pub checkpoint_index: usize,
    #[serde(default)]
    pub plan_revision: Option<u32>,
}
op!(RestartSwarm, "swarm.restart" => Registered);

/// The same operation, with `Notes` added to its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WithNotes<O>(pub O);
op!(WithNotes<ListSwarms>, "swarm.list" => Vec<Noted<Swarm>>);
op!(WithNotes<GetSwarm>, "swarm.get" => Noted<Swarm>);
op!(WithNotes<FollowSwarm>, "swarm.follow" => Noted<Swarm>);
op!(WithNotes<ResumeSwarm>, "swarm.resume" => Noted<Swarm>);
op!(WithNotes<CancelSwarm>, "swarm.cancel" => Noted<Swarm>);
op!(WithNotes<MergeSwarm>, "swarm.merge" => Noted<Merged>);
op!(WithNotes<ReportWave>, "swarm.report" => Noted<Reported>);

pub type Noted<Reply> = Extended<Reply, Notes>;

/// What someone has to know before they rely on a swarm's work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Notes {
    /// These go with the reply's `verify_report`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveats: Option<Caveats>,
    /// By subtask, what its agents wrote that is not on the branch, and where that is kept.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<String, Vec<String>>,
}

/// What the gate found besides failures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Caveats {
    /// Why required checks show nothing about the work. Any entry rejects it.
    pub unverified: Vec<String>,
    /// The old failures of a plan's own checks, which have to pass. Any entry rejects the finished work.
    pub unmet: Vec<String>,
    /// What a reader should know before trusting the verdict, such as tests that the work changed.
    pub notes: Vec<String>,
}
