//! The points that a swarm can be restarted from.

use jiff::Timestamp;
use tommy_proto::{
    Code, Error, Result,
    ops::swarm::{Checkpoint, Checkpoints, Lineage, ListCheckpoints, Registered, RestartSwarm, Runner, SwarmState},
};

use super::{
    harnesses,
    record::{Record, Task},
    start, storage,
};
use crate::{base::service::Context, decide::routing, state::config::Scope};

pub(super) async fn handle_list(cx: Context, op: ListCheckpoints) -> Result<Checkpoints> {
    let record = storage::find(&cx.core, &op.id).await?;
    let checkpoints: Vec<Checkpoint> = of_revision(&record, op.plan_revision).rev().cloned().collect();
    Ok(Checkpoints {
        failed_swarm_id: record.id,
        status: record.state,
        checkpoint_count: checkpoints.len(),
        checkpoints,
    })
}

pub(super) async fn handle_restart(cx: Context, op: RestartSwarm) -> Result<Registered> {
    let (mut parent, _lock) = storage::find_and_lock(&cx.core, &op.id).await?;
    let scope = Scope::at(&cx, &parent.dir.to_string_lossy()).await?;
    if parent.runner == Runner::Daemon && !parent.state.is_final() {
        return Err(Error::new(Code::Conflict, format!("swarm {} is still running", parent.id))
            .next("inspect_swarm shows its progress"));
    }
    let wanted = of_revision(&parent, op.plan_revision).find(|point| point.checkpoint_index == op.checkpoint_index);
    let checkpoint = wanted.ok_or_else(|| {
        Error::new(Code::NotFound, format!("swarm {} has no checkpoint {}", parent.id, op.checkpoint_index))
            .next("resume_swarm_inspect lists its checkpoints")
    })?;
    let mut record = restarted(&parent, checkpoint);
    if record.runner == Runner::Daemon {
        harnesses::choose(&scope, &mut record)?;
    } else if !parent.state.is_final() {
        // The old run has to end, or two open runs would own the same files.
        parent.reason = Some(format!("it was restarted from checkpoint {}", op.checkpoint_index));
        parent.end(SwarmState::Failed);
        storage::save(&cx.core, &parent).await?;
        routing::lift_guard(&cx.core, parent.id.as_str()).await?;
    }
    start::register(&cx, &scope, record, Vec::new()).await
}

fn of_revision(record: &Record, revision: Option<u32>) -> impl DoubleEndedIterator<Item = &Checkpoint> {
    record.checkpoints.iter().filter(move |point| revision.is_none_or(|wanted| wanted == point.plan_revision))
}

/// A new swarm in which only what had succeeded by `checkpoint` counts as done.
fn restarted(parent: &Record, checkpoint: &Checkpoint) -> Record {
    let checkpoint_index = checkpoint.checkpoint_index;
    let carried_over = |task: &Task| match task.checkpoint {
        Some(finished) if finished <= checkpoint_index => {
            Task { checkpoint: Some(0), attempts: Vec::new(), estimate_usd: 0.0, saved_work: None, ..task.clone() }
        }
        _ => Task { wave: task.wave, estimate_usd: task.estimate_usd, ..Task::default() },
    };
    let mut record = Record {
        tasks: parent.tasks.iter().map(carried_over).collect(),
        base: checkpoint.commit.clone().or_else(|| parent.base.clone()),
        checkpoints: Vec::new(),
        verify_report: None,
        lineage: Some(Lineage { parent_swarm_id: parent.id.clone(), checkpoint_index }),
        created_at: Timestamp::now(),
        ..parent.clone()
    };
    record.reopen();
    if record.runner == Runner::Host {
        record.state = SwarmState::AwaitingHostExecution;
    }
    record.number_waves();
    record
}
