//! Runs plans: `host` keeps the books for a host's own subagents, and `run` starts harnesses and merges their work.

mod branch;
mod briefing;
mod budget;
mod capture;
mod checkpoints;
mod furnish;
mod gate;
mod growth;
mod host;
mod record;
mod records;
mod repo;
mod retention;
mod run;
mod secrets;
mod start;
mod worktree;

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until};
use tommy_proto::{
    Result,
    ops::{
        session::State,
        swarm::{FollowSwarm, GetSwarm, ListSwarms, Swarm},
    },
};

use self::record::{Record, Stage};
use crate::{
    base::service::{Context, Core, Routes},
    state::session,
    team::lease,
};

#[derive(Default)]
pub(crate) struct InMemory {
    previews: budget::Previews,
    record_locks: records::Turns,
    running: run::Driven,
    secrets: secrets::Remembered,
    sweep: retention::Sweep,
}

/// The largest swarm is shown once a second.
const REST_PER_SUBTASK: Duration = Duration::from_millis(2);

pub fn routes(routes: &mut Routes) {
    routes.add(start::handle_start).add(handle_list).add(handle_get).add(handle_follow);
    routes.add(host::handle_report).add(host::handle_expand);
    routes.add(checkpoints::handle_list).add(checkpoints::handle_restart);
    routes.add(run::handle_resume).add(run::handle_cancel).on_start(run::pick_up);
    routes.add(branch::handle_merge).add(branch::handle_clean);
}

async fn handle_list(cx: Context, op: ListSwarms) -> Result<Vec<Swarm>> {
    let records = if op.all { records::newest(&cx.core).await? } else { records::unfinished(&cx.core).await? };
    try_join_all(records.iter().map(|record| live_view(&cx.core, record))).await
}

async fn handle_get(cx: Context, op: GetSwarm) -> Result<Swarm> {
    live_view(&cx.core, &records::find(&cx.core, &op.id).await?).await
}

async fn handle_follow(cx: Context, op: FollowSwarm) -> Result<Swarm> {
    let (mut changes, mut shown) = (cx.core.changes(), None);
    loop {
        let swarm = live_view(&cx.core, &records::find(&cx.core, &op.id).await?).await?;
        if swarm.state.is_final() {
            // Its keeper is released in the same turn as its end is saved.
            let _turn = records::take_turn(&cx.core, &swarm.swarm_id).await;
            return Ok(swarm);
        }
        // A view costs as much as the swarm is large, and so a large one is shown less often.
        let next_view = Instant::now() + REST_PER_SUBTASK * swarm.subtasks.len() as u32;
        if shown.as_ref() != Some(&swarm) {
            cx.send_event(&swarm).await?;
            shown = Some(swarm);
        }
        cx.unless_cancelled(changes.changed()).await??;
        cx.unless_cancelled(sleep_until(next_view)).await?;
    }
}

/// The record, with what its subtasks are waiting for just now.
async fn live_view(core: &Core, record: &Record) -> Result<Swarm> {
    let mut swarm = record.view();
    for (status, task) in swarm.subtasks.iter_mut().zip(&record.tasks).filter(|_| !record.state.is_final()) {
        status.blocked_on = match (&task.stage, &record.terms.ticket) {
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
