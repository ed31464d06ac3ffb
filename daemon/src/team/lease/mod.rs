//! Leases, which keep two runs off one ticket. This daemon's store decides among its own sessions, and memnos decides
//! among machines.

mod claim;
mod commands;
mod heartbeat;
mod holder;
mod model;
pub(crate) mod remote;
mod table;
mod ticket;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

pub use claim::{Claim, claim};
pub use commands::LOCK_PREFIX;
pub use holder::{person, unique_id};
use model::{Lease, Standing, Who};
pub(crate) use ticket::infer as infer_ticket;
use tokio::sync::{Notify, OnceCell};
use tommy_proto::{
    Code, Error, Result, SessionId,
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
    /// The ids of the leases whose release has failed at least once.
    failed_releases: Mutex<HashSet<String>>,
    /// What wakes each lease's heartbeat task, by the lease's id.
    heartbeats: Mutex<HashMap<String, Arc<Notify>>>,
    /// When this daemon took over the leases of the previous one.
    resumed_at: OnceCell<i64>,
    /// The table as it was last read. Every edit clears it.
    cached_table: tokio::sync::Mutex<Option<Vec<Lease>>>,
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
    Ok(table::all(core).await?.into_iter().filter(Lease::is_ours).map(|lease| lease.ticket).collect())
}

/// Whether the session or swarm certainly holds each of its leases. With `--local-lease`, memnos need not confirm one.
pub async fn is_confirmed(core: &Core, session: &SessionId) -> bool {
    let who = Who::session(session);
    let is_sure = |lease: &Lease| match lease.state(store::now()) {
        LeaseState::Held => true,
        LeaseState::Unconfirmed => lease.is_local_enough,
        LeaseState::Lost => false,
    };
    table::all(core).await.is_ok_and(|leases| leases.iter().filter(|lease| lease.has(&who)).all(is_sure))
}

/// Waits for the lease to be confirmed, for at most its lifetime, within which it is either renewed or lost.
pub(crate) async fn await_confirmed(scope: &Scope, session: &SessionId, ticket: &str) -> Result<()> {
    let mut changes = scope.core.changes();
    let confirmed = async { while !is_confirmed(&scope.core, session).await && changes.changed().await.is_ok() {} };
    tokio::time::timeout(scope.config.team.lease_ttl, confirmed).await.map_err(|_| {
        Error::new(Code::TicketHeld, format!("the lease on {ticket} is not confirmed, so nothing may merge"))
            .next("`tommy lease list` shows who holds it")
    })
}

/// Denies the edits of a session whose ticket someone else now holds.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<HookReply> {
    let who = Who::session(&session.id);
    let mut reply = HookReply::default();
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
