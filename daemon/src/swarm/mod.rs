//! Runs plans: `host` keeps the books for a host's own subagents, and `run` starts harnesses and merges their work.

mod branch;
mod briefing;
mod budget;
mod checkpoints;
mod furnish;
mod gate;
mod growth;
mod host;
mod record;
mod records;
mod repo;
mod run;
mod start;
mod worktree;

use tommy_proto::{
    Result,
    ops::swarm::{FollowSwarm, GetSwarm, ListSwarms, Swarm},
};

use self::record::Record;
use crate::service::{Context, Routes};

pub fn routes(routes: &mut Routes) {
    routes.add(start::handle_start).add(handle_list).add(handle_get).add(handle_follow);
    routes.add(host::handle_report).add(host::handle_expand);
    routes.add(checkpoints::handle_list).add(checkpoints::handle_restart);
    routes.add(run::handle_resume).add(run::handle_cancel).on_start(run::pick_up);
    routes.add(branch::handle_merge).add(branch::handle_clean);
}

async fn handle_list(cx: Context, op: ListSwarms) -> Result<Vec<Swarm>> {
    let records = if op.all { records::newest(&cx.core).await? } else { records::unfinished(&cx.core).await? };
    Ok(records.iter().map(Record::view).collect())
}

async fn handle_get(cx: Context, op: GetSwarm) -> Result<Swarm> {
    Ok(records::find(&cx.core, &op.id).await?.view())
}

async fn handle_follow(cx: Context, op: FollowSwarm) -> Result<Swarm> {
    let (mut changes, mut shown) = (cx.core.changes(), None);
    loop {
        let swarm = records::find(&cx.core, &op.id).await?.view();
        if swarm.state.is_final() {
            // Its keeper is released in the same turn as its end is saved.
            let _turn = records::take_turn(&cx.core, &swarm.swarm_id).await;
            return Ok(swarm);
        } else if shown.as_ref() != Some(&swarm) {
            cx.send_event(&swarm).await?;
            shown = Some(swarm);
        }
        cx.unless_cancelled(changes.changed()).await??;
    }
}
