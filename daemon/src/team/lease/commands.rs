//! `tommy lease` and `tommy_lease`, for work that is picked up after a launch.

use tommy_proto::{
    Code, Error, Result,
    ops::lease::{self as shown, AcquireLease, LeaseState, ListLeases, ReleaseLease, Released},
};

use super::{
    claim::{self, Request},
    heartbeat,
    holder::Holding,
    model::{Lease, Member, Standing, Who},
    remote, table, ticket,
};
use crate::{
    base::{service::Context, store},
    state::{config::Scope, session},
    team::memnos::{self, Client},
};

/// Held for moments while a handoff changes, and of no interest to anyone.
pub const LOCK_PREFIX: &str = "tommy-lock:";

pub(super) async fn acquire(cx: Context, op: AcquireLease) -> Result<shown::Lease> {
    let scope = Scope::of(&cx).await?;
    scope.show_warnings(&cx);
    if op.local {
        session::refuse_inside_session(&cx, "take a ticket without memnos's word").await?;
    }
    let (ticket, (who, kin)) = (claim::parse_ticket(&scope, &op.key).await?, identify(&cx).await?);
    let was_lost = |lease: &Lease, member: &Member| lease.ticket == ticket && is_lost(lease) && member.who == who;
    let leases = table::all(&cx.core).await?;
    let lost = leases.iter().find_map(|lease| lease.members.iter().find(|member| was_lost(lease, member)));
    let is_bound = lost.is_some_and(|member| member.is_bound);
    let request = Request {
        ticket: ticket.clone(),
        who: who.clone(),
        is_bound,
        kin,
        is_local_enough: op.local,
        is_inferred: false,
        is_hurried: false,
    };
    let lease = claim::take(&cx, &scope, request).await?;
    if lost.is_some() {
        heartbeat::leave(&cx.core, was_lost).await?;
    }
    Ok(lease.shown(store::now()))
}

pub(super) async fn release(cx: Context, op: ReleaseLease) -> Result<Released> {
    let scope = Scope::of(&cx).await?;
    let (ticket, (who, _)) = (ticket::parse(&op.key)?, identify(&cx).await?);
    let namespace = memnos::team_namespace(&scope);
    heartbeat::drop_the_departed(&cx.core, |lease| lease.ticket == ticket).await?;
    let may_end = |lease: &Lease, member: &Member| match &who {
        // A person also speaks for their editors, and may let a session go on without a ticket that it has lost.
        Who::Person => lease.namespace == namespace && (member.who.as_session().is_none() || is_lost(lease)),
        who => member.who == *who && !member.is_bound,
    };
    let left = heartbeat::leave(&cx.core, |lease, member| lease.ticket == ticket && may_end(lease, member)).await?;
    let is_this = |lease: &Lease| lease.ticket == ticket && (lease.namespace == namespace || lease.has(&who));
    let remaining: Vec<Lease> = table::all(&cx.core).await?.into_iter().filter(is_this).collect();
    let kept = remaining.iter().find(|lease| !lease.members.is_empty());
    if !left.is_empty() {
        if remaining.iter().any(|lease| lease.members.is_empty()) {
            cx.warn("memnos has not heard of the release yet; Tommy keeps trying until the lease lapses by itself");
        }
        return Ok(Released { kept_by: kept.map(Lease::sessions).unwrap_or_default(), ticket, released: true });
    }
    if let Some(lease) = kept {
        let bound = Error::new(Code::Refused, format!("this session was launched for {ticket}"));
        return Err(if lease.has(&who) {
            bound.next("the lease is released when the session ends")
        } else {
            lease.refusal()
        });
    }
    if remaining.is_empty()
        && let Some(client) = Client::of(&scope)?
        && let Some(other) = remote::who_holds(&client, namespace, &ticket::key(&ticket)).await?
    {
        return Err(other.refusal(&ticket));
    }
    Ok(Released { ticket, released: false, kept_by: Vec::new() })
}

pub(super) async fn list(cx: Context, op: ListLeases) -> Result<Vec<shown::Lease>> {
    heartbeat::resume(&cx.core).await?;
    heartbeat::drop_the_departed(&cx.core, |_| true).await?;
    let (own, now) = (table::all(&cx.core).await?, store::now());
    let settled = own.iter().filter(|lease| lease.is_ours() || is_lost(lease));
    let mut leases: Vec<shown::Lease> = settled.map(|lease| lease.shown(now)).collect();
    if op.team
        && let scope = Scope::of(&cx).await?
        && let Some(client) = Client::of(&scope)?
    {
        scope.show_warnings(&cx);
        let namespace = memnos::team_namespace(&scope);
        let is_others = |holding: &Holding| {
            !holding.key.starts_with(LOCK_PREFIX)
                && !own.iter().any(|lease| holding.holder_id.as_ref() == Some(&lease.id))
        };
        match remote::list(&client, namespace).await {
            Ok(all) => {
                leases.extend(all.into_iter().filter(is_others).map(|holding| someone_elses(holding, namespace)))
            }
            Err(failure) => cx.warn(format!("only this machine's leases are listed: {failure}")),
        }
    }
    Ok(leases)
}

fn someone_elses(holding: Holding, namespace: &str) -> shown::Lease {
    let (holder, session) = holding.person_and_session();
    shown::Lease {
        ticket: ticket::of_key(&holding.key).to_owned(),
        key: holding.key,
        namespace: namespace.to_owned(),
        holder,
        sessions: session.into_iter().collect(),
        state: LeaseState::Held,
        reason: None,
        is_ours: false,
        is_shared: true,
        acquired_at: holding.acquired_at,
        expires_at: holding.expires_at,
    }
}

/// The caller, and whose leases it shares.
async fn identify(cx: &Context) -> Result<(Who, Vec<Who>)> {
    Ok(match session::enclosing(cx).await? {
        Some(session) => (Who::session(&session.id), session.parent.iter().map(Who::session).collect()),
        None => (claim::editor(cx).unwrap_or(Who::Person), Vec::new()),
    })
}

fn is_lost(lease: &Lease) -> bool {
    matches!(lease.standing, Standing::Lost { .. })
}
