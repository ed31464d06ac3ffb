//! Decides what follows a failed attempt, and how a swarm ends. No I/O happens here.

use tommy_proto::{ops::swarm::SwarmState, text::one_line};

use crate::{
    run::{
        swarm::record::{Record, Stage},
        workspace::gate,
    },
    state::config::Config,
};

/// A keeper that dies every time is a fault of the machine, which more tries will not cure.
/// Limit (swarms): Extra attempts at a subtask whose agent was lost. It fails, and its work is kept.
const MAX_LOSSES: u64 = 5;

pub(super) struct Failure {
    /// One line, for people.
    pub reason: String,
    /// For the next attempt.
    pub evidence: String,
}

/// Tries the subtask again on the next higher tier, or gives up on it.
pub(super) fn after_failure(record: &mut Record, at: usize, failure: Failure, config: &Config) {
    let subtask = &mut record.plan.subtasks[at];
    let task = &mut record.tasks[at];
    task.failures += 1;
    task.evidence = Some(format!("{}.\n\n{}", failure.reason, failure.evidence));
    if task.failures > config.swarm.retries {
        return give_up(record, at, &failure.reason);
    }
    subtask.tier = config.routing.ladder.iter().copied().find(|&tier| Some(tier) > subtask.tier).or(subtask.tier);
    task.set_stage(Stage::Pending, Some(one_line(&failure.reason, 300)));
}

/// An attempt that was lost says nothing of the work, so it neither escalates nor uses a retry.
pub(super) fn after_loss(record: &mut Record, at: usize) {
    let task = &mut record.tasks[at];
    task.losses += 1;
    task.set_stage(Stage::Pending, Some("its agent was lost".to_owned()));
    if task.losses > MAX_LOSSES {
        give_up(record, at, "its agent was lost again and again");
    }
}

pub(super) fn give_up(record: &mut Record, at: usize, reason: &str) {
    let reason = one_line(reason, 600);
    let summary = format!("{} failed: {}", record.plan.subtasks[at].id, one_line(&reason, 120));
    record.tasks[at].set_stage(Stage::Failed, Some(reason));
    record.add_checkpoint(false, summary, record.last_commit().cloned());
}

/// Gives a swarm in which nothing more can happen its final state.
pub(super) fn set_final_state(record: &mut Record) {
    if record.is_cancelled && !record.tasks.iter().all(|task| task.stage.has_succeeded()) {
        return record.end(SwarmState::Cancelled);
    }
    let failed = record.ids_in(|stage| !stage.has_succeeded() && *stage != Stage::Skipped);
    let degraded = record.verify_report.iter().flat_map(|report| &report.degraded_signals);
    let mut never_ran =
        degraded.filter(|name| record.options.checks.iter().any(|check| check.name == **name && !check.detected));
    if record.reason.is_none() {
        record.reason = match failed.is_empty() {
            true => {
                let missing = |name| format!("nothing is verified, because the check {name} could not be run");
                record.verify_report.as_ref().and_then(gate::failure_reason).or(never_ran.next().map(missing))
            }
            false => Some(format!("{} did not succeed", one_line(&failed.join(", "), 300))),
        };
    }
    record.end(if record.reason.is_none() { SwarmState::Completed } else { SwarmState::Failed });
}
