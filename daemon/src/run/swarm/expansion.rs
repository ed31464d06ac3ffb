//! Adds subtasks to a recorded swarm, within its limits.

use tommy_proto::{
    Result,
    ops::{
        plan::{Adds, Subtask},
        swarm::{Expansion, Runner},
    },
};

use super::{
    budget::CostEstimator,
    record::{Record, Task},
};
use crate::{
    decide::{
        plan::{
            graph,
            grow::{self, Finding},
        },
        routing::Router,
    },
    state::config::Scope,
};

pub(super) struct PlanExpander<'a> {
    router: Router<'a>,
    estimator: CostEstimator,
}

impl<'a> PlanExpander<'a> {
    pub(super) async fn load(scope: &'a Scope, record: &Record) -> Result<Self> {
        let estimator = CostEstimator::load(scope, record.runner, record.options.harness.as_deref())?;
        Ok(Self { router: Router::load(scope).await?, estimator })
    }

    /// Acts on the answer of the subtask at `at`, if it is one whose answer may add to the plan.
    pub(super) fn after_answer(&self, record: &mut Record, at: usize, answer: &str) -> Result<Option<Expansion>> {
        let subtask = record.plan.subtasks[at].clone();
        match subtask.adds {
            Some(Adds::Files) => {
                let expansion = self.add_files(record, grow::findings(answer), Some(at))?;
                let has_worker = record.plan.subtasks.iter().any(|subtask| !subtask.is_read_only());
                if has_worker || record.runner == Runner::Host {
                    return Ok(Some(expansion));
                }
                // No files were found and there is no host to ask, so one subtask takes on the whole goal.
                let whole_goal = grow::subtasks_for(&record.plan, &[], 1);
                self.append(record, whole_goal, Some(at)).map(Some)
            }
            Some(Adds::Rework) => {
                let reworks = grow::reworks(&record.plan, &subtask, answer);
                if reworks.is_empty() { Ok(None) } else { self.append(record, reworks, Some(at)).map(Some) }
            }
            None => Ok(None),
        }
    }

    pub(super) fn add_files(
        &self,
        record: &mut Record,
        findings: Vec<Finding>,
        cause: Option<usize>,
    ) -> Result<Expansion> {
        let sorted = grow::filter_findings(&record.plan, &record.root, findings);
        let added = match sorted.new.is_empty() {
            true => Vec::new(),
            false => grow::subtasks_for(&record.plan, &sorted.new, agents_left(record).max(1)),
        };
        Ok(Expansion { skipped_files: sorted.skipped, ..self.append(record, added, cause)? })
    }

    /// What followed `cause` now follows the new subtasks too. With no cause, they come after every wave so far.
    fn append(&self, record: &mut Record, added: Vec<Subtask>, cause: Option<usize>) -> Result<Expansion> {
        let first = record.tasks.len();
        let mut expansion = Expansion::default();
        let wave = cause.map_or(record.last_wave(), |at| record.tasks[at].wave) + 1;
        let cause = cause.map(|at| record.plan.subtasks[at].id.clone());
        for mut subtask in added {
            subtask.tier = subtask.tier.max(Some(self.router.tier(&subtask.description)?));
            let estimate_usd = self.estimator.estimate(&subtask);
            // The daemon checks its budget against real costs as it goes.
            let is_over_budget = record.runner == Runner::Host
                && record.options.budget_usd.is_some_and(|budget| record.estimate_usd() + estimate_usd > budget);
            if agents_left(record) == 0 || is_over_budget || !expansion.deferred_files.is_empty() {
                expansion.deferred_files.extend(subtask.target_files);
                continue;
            }
            if let Some(cause) = &cause {
                let followers = record.plan.subtasks[..first].iter_mut();
                let followers = followers.filter(|other| other.predecessors().any(|id| id == cause));
                followers.for_each(|follower| follower.after.push(subtask.id.clone()));
                if !subtask.after.contains(cause) {
                    subtask.depends_on.push(cause.clone());
                }
            }
            expansion.new_files.extend(subtask.target_files.iter().cloned());
            record.plan.subtasks.push(subtask);
            record.tasks.push(Task { wave, estimate_usd, ..Task::default() });
        }
        if record.tasks.len() > first {
            graph::order_overlaps(&mut record.plan.subtasks);
            record.number_waves();
            record.revision += 1;
            expansion.expanded = true;
            expansion.start_wave = record.tasks[first..].iter().map(|task| task.wave).min();
        }
        Ok(expansion)
    }
}

fn agents_left(record: &Record) -> usize {
    record.options.max_agents.saturating_sub(record.tasks.len())
}
