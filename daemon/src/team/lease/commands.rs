//! `tommy lease` and `tommy_lease`, for work that is picked up after a launch.

use tommy_proto::{
    Code, Error, Result,
    ops::lease::{self as shown, AcquireLease, LeaseState, ListLeases, ReleaseLease, Released},
};

use super::{
    claim, heartbeat,
    holder::Holding,
    model::{Lease, Member, Request, Who},
    remote, table, ticket,
};
use crate::{
    base::{service::Context, store},
    state::{config::Scope, session},
    team::memnos::{self, Client},
};

/// Starts the key of a lease that locks a handoff while it changes. Lists leave such leases out.
pub const LOCK_PREFIX: &str = "tommy-lock:";

pub(super) async fn acquire(cx: Context, op: AcquireLease) -> Result<shown::Lease> {
    let scope = Scope::of(&cx).await?;
    scope.show_warnings(&cx);
    if op.local {
        session::refuse_inside_session(&cx, "take a ticket without memnos's word").await?;
    }
    let ticket = claim::parse_ticket(&scope, &op.key).await?;
    let (who, shares_with) = identify(&cx).await?;
    let was_lost = |lease: &Lease, member: &Member| lease.ticket == ticket && lease.is_lost() && member.who == who;
    let leases = table::all(&cx.core).await?;
    let lost = leases.iter().find_map(|lease| lease.members.iter().find(|member| was_lost(lease, member)));
    let is_bound = lost.is_some_and(|member| member.is_bound);
    let request = Request {
        ticket: ticket.clone(),
        member: Member::new(who.clone(), is_bound, store::now()),
        shares_with,
        is_local_enough: op.local,
        is_inferred: false,
        must_be_quick: false,
    };
    let lease = claim::take(&cx, &scope, request).await?;
    if lost.is_some() {
        heartbeat::leave(&cx.core, was_lost).await?;
    }
    Ok(lease.shown(store::now()))
}

pub(super) async fn release(cx: Context, op: ReleaseLease) -> Result<Released> {
    let scope = Scope::of(&cx).await?;
    let ticket = ticket::parse(&op.key)?;
    let (who, _) = identify(&cx).await?;
    let namespace = memnos::team_namespace(&scope);
    heartbeat::remove_ended_members(&cx.core, |lease| lease.ticket == ticket).await?;
    let may_end = |lease: &Lease, member: &Member| match &who {
        // A person may release their editors' leases too, and may let a session go on without a ticket that it lost.
        Who::Person => lease.namespace == namespace && (member.who.as_session().is_none() || lease.is_lost()),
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
        let bound = Error::new(Code::Refused, format!("this session was launched for {ticket}"))
            .next("the lease is released when the session ends");
        return Err(if lease.has(&who) { bound } else { lease.refusal() });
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
    heartbeat::remove_ended_members(&cx.core, |_| true).await?;
    let own = table::all(&cx.core).await?;
    let settled = own.iter().filter(|lease| lease.is_ours() || lease.is_lost());
    let mut leases: Vec<shown::Lease> = settled.map(|lease| lease.shown(store::now())).collect();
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
