//! Runs plans. `host_run` records what a host's own subagents do, and `daemon_run` starts harnesses and merges their
//! work.

mod branch;
mod briefing;
mod budget;
mod checkpoints;
mod daemon_run;
mod expansion;
mod gate;
mod harnesses;
mod host_run;
mod planning;
mod record;
mod retention;
mod secrets;
mod start;
mod storage;

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until};
use tommy_proto::{
    Result,
    ops::{
        session::State,
        swarm::{FollowSwarm, GetSwarm, ListSwarms, Noted, Swarm, WithNotes},
    },
};

use self::record::{Record, Stage};
use crate::{
    base::service::{Context, Core, Routes},
    run::launch::DailySweep,
    state::session,
    team::lease,
};

#[derive(Default)]
pub(crate) struct InMemory {
    previews: budget::Previews,
    record_locks: storage::Locks,
    running: daemon_run::Cancellations,
    secrets: secrets::Remembered,
    sweep: DailySweep,
}

/// The pause between two views of a followed swarm, for each subtask. The largest swarm is shown once a second.
const PAUSE_PER_SUBTASK: Duration = Duration::from_millis(2);

pub fn routes(routes: &mut Routes) {
    routes.add(planning::handle_propose);
    routes.add(start::handle_start).add(handle_list).add(handle_get).add(handle_follow);
    routes.add(host_run::handle_report).add(host_run::handle_expand);
    routes.add(checkpoints::handle_list).add(checkpoints::handle_restart);
    routes.add(daemon_run::handle_resume).add(daemon_run::handle_cancel).on_start(daemon_run::resume_after_restart);
    routes.add(branch::handle_merge).add(branch::handle_clean);
}

async fn handle_list(cx: Context, WithNotes(op): WithNotes<ListSwarms>) -> Result<Vec<Noted<Swarm>>> {
    let found = if op.all { storage::newest(&cx.core).await? } else { storage::unfinished(&cx.core).await? };
    try_join_all(found.iter().map(|record| live_view(&cx.core, record))).await
}

async fn handle_get(cx: Context, WithNotes(op): WithNotes<GetSwarm>) -> Result<Noted<Swarm>> {
    live_view(&cx.core, &storage::find(&cx.core, &op.id).await?).await
}

async fn handle_follow(cx: Context, WithNotes(op): WithNotes<FollowSwarm>) -> Result<Noted<Swarm>> {
    let mut changes = cx.core.changes();
    let mut shown = None;
    loop {
        let swarm = live_view(&cx.core, &storage::find(&cx.core, &op.id).await?).await?;
        if swarm.state.is_final() {
            // The driver saves the end and releases the keeper under this lock, so wait until it has done both.
            let _lock = storage::lock(&cx.core, &swarm.swarm_id).await;
            return Ok(swarm);
        }
        // A view costs as much as the swarm is large, and so a large one is shown less often.
        let next_view = Instant::now() + PAUSE_PER_SUBTASK * swarm.subtasks.len() as u32;
        if shown.as_ref() != Some(&swarm) {
            cx.send_event(&swarm).await?;
            shown = Some(swarm);
        }
        cx.unless_cancelled(changes.changed()).await??;
        cx.unless_cancelled(sleep_until(next_view)).await?;
    }
}

/// The record, with what its subtasks are waiting for just now.
async fn live_view(core: &Core, record: &Record) -> Result<Noted<Swarm>> {
    let mut swarm = record.with_notes(record.view());
    if record.state.is_final() {
        return Ok(swarm);
    }
    for (status, task) in swarm.subtasks.iter_mut().zip(&record.tasks) {
        status.blocked_on = match (&task.stage, &record.options.ticket) {
            (Stage::Running { session: id, .. }, _) => {
                let blocked = session::get(core, id).await?.filter(|session| session.state == State::Blocked);
                blocked.and_then(|session| session.reason)
            }
            (Stage::Merging { .. }, Some(ticket)) if !lease::is_confirmed(core, &record.id).await => {
                Some(format!("the lease on {ticket} is not confirmed"))
            }
            _ => None,
        };
    }
    Ok(swarm)
}
