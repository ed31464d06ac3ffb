//! All that is remembered of a swarm, and the changes to it that need no I/O.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tommy_proto::{
    Extended, SessionId,
    ops::{
        plan::{Plan, Topology},
        swarm::{Checkpoint, Lineage, Noted, Notes, Runner, SubtaskState, SubtaskStatus, Swarm, SwarmState},
    },
    text::one_line,
};

use crate::{
    decide::plan::{
        Graph,
        graph::{self, Slot},
        schedule::{self, Progress},
    },
    run::workspace::{gate::GateReport, worktree_setup::WorktreeSetup},
    state::check::Check,
};

/// The reason of a writer that failed because it left no change.
pub(super) const CHANGED_NOTHING: &str = "it changed nothing";
/// How much of an agent's answer is kept for those that follow it.
/// Limit (swarms): Bytes of an agent's answer that later agents see. They get the end.
pub(super) const MAX_RESULT_BYTES: usize = 4000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub id: SessionId,
    pub project_id: String,
    pub runner: Runner,
    pub state: SwarmState,
    /// The top of the checkout that it was started in.
    pub root: PathBuf,
    /// The folder whose settings apply.
    pub dir: PathBuf,
    /// Subtasks are only ever added, so each keeps its index, which the code calls `at`.
    pub plan: Plan,
    /// One for each of the plan's subtasks.
    pub tasks: Vec<Task>,
    pub topology: Topology,
    pub revision: u32,
    #[serde(rename = "terms")]
    pub options: Options,
    pub base: Option<String>,
    pub checkpoints: Vec<Checkpoint>,
    /// Why nothing more may start or merge, or why it failed.
    pub reason: Option<String>,
    pub is_cancelled: bool,
    pub verify_report: Option<GateReport>,
    pub lineage: Option<Lineage>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

/// Fixed at the start, so that an edit to the settings cannot take the gate from a swarm that a new daemon picks up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    pub at_once: usize,
    pub max_agents: usize,
    pub checks: Vec<Check>,
    #[serde(rename = "furnishing")]
    pub worktree_setup: WorktreeSetup,
    pub merge_gate: bool,
    pub harness: Option<String>,
    pub ticket: Option<String>,
    pub local_lease: bool,
    pub budget_usd: Option<f64>,
    /// The fingerprints of the secrets that were taken out of the plan.
    pub secrets: Vec<String>,
    /// The plan's file, in which those secrets can be found again.
    pub plan_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Task {
    pub stage: Stage,
    pub wave: usize,
    pub estimate_usd: f64,
    pub attempts: Vec<Attempt>,
    /// Its failed attempts since the swarm was started or last resumed.
    pub failures: u64,
    /// Attempts that ended through no fault of the agent's.
    pub losses: u64,
    pub reason: Option<String>,
    /// What the next attempt is told about the last.
    pub evidence: Option<String>,
    pub result: String,
    pub touched_files: Vec<String>,
    /// The ref that holds its latest unmerged work.
    pub saved_work: Option<String>,
    /// What its attempts wrote that is in no result, and where that is kept.
    pub notes: Vec<String>,
    /// Set if its latest agent said that the work is not done.
    pub admission: Option<String>,
    /// The checkpoint from which it counts as finished.
    pub checkpoint: Option<usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Attempt {
    /// `None` for a host's subagent, which Tommy did not start.
    pub session: Option<SessionId>,
    pub harness: Option<String>,
    pub cost_usd: Option<f64>,
}

/// Each stage's step may be repeated from its start, so a crash between two saves loses nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub(super) enum Stage {
    #[default]
    Pending,
    /// Its worktree is being made, and holds nobody's work yet.
    Preparing,
    /// Saved before the launch, so that no session is ever started and forgotten.
    Running {
        session: SessionId,
        start: String,
    },
    /// `work` waits for the gate. `approved` has passed it, and may or may not be on the branch.
    Merging {
        work: String,
        approved: Option<String>,
    },
    Merged {
        commit: String,
    },
    Done,
    Failed,
    Skipped,
    Cancelled,
}

impl Stage {
    pub(super) fn progress(&self) -> Progress {
        match self {
            Self::Pending => Progress::Waiting,
            Self::Preparing | Self::Running { .. } => Progress::Working,
            Self::Merging { .. } => Progress::Merging,
            Self::Merged { .. } | Self::Done => Progress::Succeeded,
            Self::Failed | Self::Skipped | Self::Cancelled => Progress::Abandoned,
        }
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.progress() == Progress::Succeeded
    }

    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.progress(), Progress::Working | Progress::Merging)
    }
}

impl Task {
    pub(super) fn set_stage(&mut self, stage: Stage, reason: Option<String>) {
        self.stage = stage;
        self.reason = reason;
    }
}

impl Record {
    pub(super) fn branch(&self) -> String {
        format!("tommy/swarm-{}", self.id)
    }

    pub(super) fn progress(&self) -> Vec<Progress> {
        self.tasks.iter().map(|task| task.stage.progress()).collect()
    }

    pub(super) fn estimate_usd(&self) -> f64 {
        self.tasks.iter().map(|task| task.estimate_usd).sum()
    }

    pub(super) fn last_wave(&self) -> usize {
        self.tasks.iter().map(|task| task.wave).max().unwrap_or(0)
    }

    /// Where the branch was last seen.
    pub(super) fn last_commit(&self) -> Option<&String> {
        self.checkpoints.iter().rev().find_map(|checkpoint| checkpoint.commit.as_ref()).or(self.base.as_ref())
    }

    pub(super) fn ids_in(&self, wanted: impl Fn(&Stage) -> bool) -> Vec<String> {
        let pairs = self.plan.subtasks.iter().zip(&self.tasks);
        pairs.filter(|(_, task)| wanted(&task.stage)).map(|(subtask, _)| subtask.id.clone()).collect()
    }

    /// Gives the waiting subtasks their waves. None moves to an earlier one.
    pub(super) fn number_waves(&mut self) {
        let slot = |task: &Task| match task.stage {
            Stage::Pending | Stage::Skipped => Slot::From(task.wave.max(1)),
            _ => Slot::At(task.wave.max(1)),
        };
        let slots: Vec<Slot> = self.tasks.iter().map(slot).collect();
        let waves = Graph::of(&self.plan.subtasks).waves_from(self.options.at_once, &slots);
        self.tasks.iter_mut().zip(waves).for_each(|(task, wave)| task.wave = wave);
    }

    pub(super) fn skip_dependants_of_failures(&mut self, graph: &Graph) {
        for (at, cause) in schedule::blocked(graph, &self.progress()) {
            let reason = format!("it depends on {}, which did not succeed", self.plan.subtasks[cause].id);
            self.tasks[at].set_stage(Stage::Skipped, Some(reason));
        }
    }

    /// Notes what has succeeded so far as a point to restart from.
    pub(super) fn add_checkpoint(&mut self, passed: bool, short_summary: String, commit: Option<String>) -> usize {
        let checkpoint_index = self.checkpoints.len() + 1;
        for task in &mut self.tasks {
            task.checkpoint =
                if task.stage.has_succeeded() { task.checkpoint.or(Some(checkpoint_index)) } else { None };
        }
        let verdict = if passed { "pass" } else { "fail" }.to_owned();
        let plan_revision = self.revision;
        self.checkpoints.push(Checkpoint { checkpoint_index, plan_revision, verdict, short_summary, commit });
        checkpoint_index
    }

    pub(super) fn end(&mut self, state: SwarmState) {
        self.state = state;
        self.ended_at = Some(Timestamp::now());
    }

    /// Makes an ended swarm ready to go on. Work that waits to merge is not done again.
    pub(super) fn reopen(&mut self) {
        for task in self.tasks.iter_mut().filter(|task| task.stage.progress() == Progress::Abandoned) {
            task.set_stage(Stage::Pending, None);
            task.failures = 0;
            task.losses = 0;
        }
        self.state = SwarmState::Running;
        self.reason = None;
        self.ended_at = None;
        self.is_cancelled = false;
    }

    /// Adds the gate's caveats and the places of kept work to a reply about this swarm.
    pub(super) fn with_notes<Reply>(&self, reply: Reply) -> Noted<Reply> {
        let mut notes = Notes::default();
        notes.caveats = self.verify_report.as_ref().map(|report| report.added.clone());
        let with_kept_work = self.plan.subtasks.iter().zip(&self.tasks).filter(|(_, task)| !task.notes.is_empty());
        notes.kept = with_kept_work.map(|(subtask, task)| (subtask.id.clone(), task.notes.clone())).collect();
        Extended { released: reply, added: notes }
    }

    pub(super) fn view(&self) -> Swarm {
        let subtasks: Vec<SubtaskStatus> = (0..self.tasks.len()).map(|at| self.status(at)).collect();
        let mut counters = std::collections::BTreeMap::new();
        subtasks.iter().for_each(|status| *counters.entry(status.state).or_default() += 1);
        let attempts = || self.tasks.iter().flat_map(|task| &task.attempts);
        let waves: Vec<usize> = self.tasks.iter().map(|task| task.wave).collect();
        Swarm {
            swarm_id: self.id.clone(),
            state: self.state,
            host_execution_mode: self.runner,
            goal: self.plan.goal.clone(),
            branch: (self.runner == Runner::Daemon).then(|| self.branch()),
            base: self.base.clone(),
            workspace_root: self.root.clone(),
            topology: self.topology,
            plan_revision: self.revision,
            waves: graph::ids_by_wave(&self.plan.subtasks, &waves),
            subtasks,
            counters,
            cost_usd: known_cost(attempts()),
            unpriced_runs: attempts().filter(|attempt| attempt.cost_usd.is_none()).count(),
            budget_usd: self.options.budget_usd,
            ticket: self.options.ticket.clone(),
            reason: self.reason.clone(),
            verify_report: self.verify_report.as_ref().map(|report| report.released.clone()),
            lineage: self.lineage.clone(),
            created_at: self.created_at,
            ended_at: self.ended_at,
        }
    }

    fn status(&self, at: usize) -> SubtaskStatus {
        let subtask = &self.plan.subtasks[at];
        let task = &self.tasks[at];
        let is_unfinished = task.stage == Stage::Pending || task.stage.is_under_way();
        let state = match &task.stage {
            _ if is_unfinished && self.state == SwarmState::Cancelled => SubtaskState::Cancelled,
            _ if is_unfinished && self.state.is_final() => SubtaskState::Pending,
            Stage::Pending => SubtaskState::Pending,
            Stage::Preparing | Stage::Running { .. } => SubtaskState::Running,
            Stage::Merging { .. } => SubtaskState::Merging,
            Stage::Merged { .. } => SubtaskState::Merged,
            Stage::Done => SubtaskState::Done,
            Stage::Failed => SubtaskState::Failed,
            Stage::Skipped => SubtaskState::Skipped,
            Stage::Cancelled => SubtaskState::Cancelled,
        };
        let last_harness = task.attempts.iter().rev().find_map(|attempt| attempt.harness.clone());
        SubtaskStatus {
            id: subtask.id.clone(),
            state,
            description: one_line(&subtask.description, 160),
            wave: task.wave,
            depends_on: subtask.predecessors().cloned().collect(),
            target_files: subtask.target_files.clone(),
            tier: subtask.tier,
            harness: last_harness.or_else(|| subtask.harness.clone().or_else(|| self.options.harness.clone())),
            attempts: task.attempts.len(),
            sessions: task.attempts.iter().filter_map(|attempt| attempt.session.clone()).collect(),
            reason: task.reason.clone(),
            blocked_on: None,
            result: Some(crate::decide::plan::brief::last_part(&task.result, 400)).filter(|result| !result.is_empty()),
            touched_files: task.touched_files.clone(),
            commit: if let Stage::Merged { commit } = &task.stage { Some(commit.clone()) } else { None },
            saved_work: task.saved_work.clone(),

            cost_usd: known_cost(task.attempts.iter()),
        }
    }
}

fn known_cost<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Option<f64> {
    attempts.filter_map(|attempt| attempt.cost_usd).reduce(|total, cost| total + cost)
}
