//! Leases on tickets. This daemon's store keeps its own sessions apart, and memnos keeps machines apart.

mod claim;
mod commands;
mod heartbeat;
mod holder;
mod model;
pub(crate) mod remote;
mod table;
mod ticket;

pub use claim::{Claim, claim};
pub use commands::LOCK_PREFIX;
pub use holder::{person, unique_id};
use model::{Standing, Who};
use tommy_proto::{
    Result, SessionId,
    ops::{
        hook::{Hook, HookEvent, HookReply},
        lease::LeaseState,
        session::Session,
    },
};

use crate::{
    base::{
        service::{Core, Routes},
        store,
    },
    state::config::Scope,
};

#[derive(Default)]
pub(crate) struct InMemory {
    failed_releases: heartbeat::FailedReleases,
    heartbeats: heartbeat::Heartbeats,
    table: table::LastRead,
}

pub fn routes(routes: &mut Routes) {
    routes.add(commands::acquire).add(commands::release).add(commands::list);
    routes.on_start(|core| async move { store::retry_while_disk_full(|| heartbeat::resume(&core)).await });
}

/// A lease is given back when the last session that shares it has left.
pub async fn release_session(core: &Core, session: &SessionId) -> Result<()> {
    let who = Who::session(session);
    if table::all(core).await?.iter().any(|lease| lease.has(&who)) {
        heartbeat::leave(core, |_, member| member.who == who).await?;
    }
    Ok(())
}

/// The tickets that this daemon holds.
pub async fn held(core: &Core) -> Result<Vec<String>> {
    Ok(table::all(core).await?.into_iter().filter(model::Lease::is_ours).map(|lease| lease.ticket).collect())
}

/// Whether the session or swarm can be sure of every lease that it has. With `--local-lease`, this machine's word counts.
pub async fn is_confirmed(core: &Core, session: &SessionId) -> bool {
    let (who, now) = (Who::session(session), store::now());
    let is_sure = |lease: &model::Lease| match lease.state(now) {
        LeaseState::Held => true,
        LeaseState::Unconfirmed => lease.is_local_enough,
        LeaseState::Lost => false,
    };
    table::all(core).await.is_ok_and(|leases| leases.iter().filter(|lease| lease.has(&who)).all(is_sure))
}

/// Denies the edits of a session whose ticket someone else now holds.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<HookReply> {
    let (who, mut reply) = (Who::session(&session.id), HookReply::default());
    for lease in table::all_cached(&scope.core).await?.iter().filter(|lease| lease.has(&who)) {
        let Standing::Lost { to } = &lease.standing else {
            // Timers stand still while a laptop sleeps, so a hook may be the first to see that a renewal is overdue.
            if lease.standing == Standing::Held && lease.state(store::now()) != LeaseState::Held {
                heartbeat::wake(&scope.core, &lease.id);
            }
            continue;
        };
        let notice = heartbeat::loss_notice(&lease.ticket, to);
        match hook.event {
            HookEvent::PreToolUse | HookEvent::PermissionRequest if !hook.edits.is_empty() => reply.deny = Some(notice),
            HookEvent::SessionStart | HookEvent::UserPromptSubmit => reply.context.push(notice),
            _ => {}
        }
    }
    Ok(reply)
}
