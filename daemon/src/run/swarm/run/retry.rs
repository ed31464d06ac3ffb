//! What follows a setback, and how a swarm ends. No I/O happens here.

use tommy_proto::{
    ops::{routing::Tier, swarm::SwarmState},
    text::one_line,
};

use crate::run::swarm::{
    gate,
    record::{Record, Stage},
};

/// A keeper that dies every time is a fault of the machine, which more tries will not cure.
/// Limit (swarms): Extra attempts at a subtask whose agent was lost. It fails, and its work is kept.
const MAX_LOSSES: u64 = 5;

pub(super) struct Setback {
    /// One line, for people.
    pub reason: String,
    /// For the next attempt.
    pub evidence: String,
}

/// Tries the subtask again, on the ladder's next rung, or gives up on it.
pub(super) fn after_failure(record: &mut Record, at: usize, setback: Setback, retries: u64, ladder: &[Tier]) {
    let (subtask, task) = (&mut record.plan.subtasks[at], &mut record.tasks[at]);
    task.failures += 1;
    task.evidence = Some(format!("{}.\n\n{}", setback.reason, setback.evidence));
    if task.failures > retries {
        return give_up(record, at, &setback.reason);
    }
    subtask.tier = ladder.iter().copied().find(|&rung| Some(rung) > subtask.tier).or(subtask.tier);
    (task.stage, task.reason) = (Stage::Pending, Some(one_line(&setback.reason, 300)));
}

/// An attempt that was lost says nothing of the work, so it neither escalates nor uses a retry.
pub(super) fn after_loss(record: &mut Record, at: usize) {
    let task = &mut record.tasks[at];
    task.losses += 1;
    (task.stage, task.reason) = (Stage::Pending, Some("its agent was lost".to_owned()));
    if task.losses > MAX_LOSSES {
        give_up(record, at, "its agent was lost again and again");
    }
}

pub(super) fn give_up(record: &mut Record, at: usize, reason: &str) {
    let reason = one_line(reason, 600);
    let summary = format!("{} failed: {}", record.plan.subtasks[at].id, one_line(&reason, 120));
    (record.tasks[at].stage, record.tasks[at].reason) = (Stage::Failed, Some(reason));
    record.add_checkpoint(false, summary, record.last_commit().cloned());
}

/// Gives a swarm in which nothing more can happen its final state.
pub(super) fn settle(record: &mut Record) {
    if record.is_cancelled && !record.tasks.iter().all(|task| task.stage.has_succeeded()) {
        return record.end(SwarmState::Cancelled);
    }
    let failed = record.ids_in(|stage| !stage.has_succeeded() && *stage != Stage::Skipped);
    let degraded = record.verify_report.iter().flat_map(|report| &report.degraded_signals);
    let mut never_ran =
        degraded.filter(|name| record.terms.checks.iter().any(|check| check.name == **name && !check.detected));
    if record.reason.is_none() {
        record.reason = match failed.is_empty() {
            true => {
                let missing = |name| format!("nothing is verified, because the check {name} could not be run");
                record.verify_report.as_ref().and_then(gate::objection).or(never_ran.next().map(missing))
            }
            false => Some(format!("{} did not succeed", one_line(&failed.join(", "), 300))),
        };
    }
    record.end(if record.reason.is_none() { SwarmState::Completed } else { SwarmState::Failed });
}
