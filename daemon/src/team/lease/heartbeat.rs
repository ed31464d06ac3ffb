//! A task for each lease, which renews it, notices its loss, and gives it back. After the claim, only it asks memnos,
//! so a renewal can never overtake a release.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;
use tommy_proto::{
    Result, SessionId,
    ops::session::{Mode, State, Steering},
};

use super::{
    holder::Holding,
    model::{self, Lease, Member, Standing, Who},
    remote::{self, Verdict},
    table,
};
use crate::{
    base::{
        disk,
        service::{Core, lock, spawn_logged},
        store,
    },
    state::session::{self, Link},
    team::memnos::Client,
};

/// A session has neither a record nor a keeper for a moment after its claim.
const LAUNCH_MILLIS: i64 = 120_000;
/// Timers stand still while a laptop sleeps, so long waits are checked against the clock this often.
const LONGEST_SLEEP_MILLIS: i64 = 15_000;
const RETRY_MILLIS: i64 = 5000;
/// A release is waited for this long, so that a ticket is normally free by the time its session is seen to have ended.
const RELEASE_WAIT: Duration = Duration::from_secs(3);
const WRAP_UP_SECONDS: u64 = 60;

/// Takes over the leases of the previous daemon. Only the first call does anything.
pub(super) async fn resume(core: &Core) -> Result<()> {
    let take_over = || async {
        let now = store::now();
        if !table::all(core).await?.is_empty() {
            // Whoever was waiting for these claims saw the daemon die.
            let is_unanswered = |lease: &Lease, _: &Member| lease.standing == Standing::Claiming;
            table::edit(core, |leases| model::remove_members(leases, now, is_unanswered)).await?;
            table::all(core).await?.iter().for_each(|lease| wake(core, &lease.id));
        }
        Ok(now)
    };
    core.in_memory.lease.resumed_at.get_or_try_init(take_over).await.map(drop)
}

/// Removes a claim whose outcome could not be recorded, since every other claim on its ticket would wait for it.
pub(super) fn abandon_claim(core: &Core, id: &str) {
    let core = core.clone();
    let id = id.to_owned();
    spawn_logged("giving up a claim", async move {
        let is_it = |lease: &Lease, _: &Member| lease.id == id && lease.standing == Standing::Claiming;
        store::retry_while_disk_full(|| remove(&core, is_it)).await.map(drop)
    });
}

/// Has the lease's task look at it now, and starts that task if need be.
pub(super) fn wake(core: &Core, id: &str) {
    let mut tasks = lock(&core.in_memory.lease.heartbeats);
    if let Some(task) = tasks.get(id) {
        return task.notify_one();
    }
    let woken = Arc::new(Notify::new());
    tasks.insert(id.to_owned(), Arc::clone(&woken));
    tokio::spawn(disk::may_block(run(core.clone(), id.to_owned(), woken)));
}

/// Removes members, and waits briefly for memnos to hear of each lease that this ends.
pub(super) async fn leave(core: &Core, leaves: impl Fn(&Lease, &Member) -> bool) -> Result<Vec<Lease>> {
    let mut changes = core.changes();
    let left = remove(core, leaves).await?;
    let heard = async {
        // If memnos was not answering before, it is not waited for now.
        let is_awaited = |lease: &Lease| left.iter().any(|was| was.id == lease.id && was.standing == Standing::Held);
        let is_failing = |lease: &Lease| lock(&core.in_memory.lease.failed_releases).contains(&lease.id);
        let is_pending = |lease: &Lease| lease.members.is_empty() && is_awaited(lease) && !is_failing(lease);
        while table::all(core).await?.iter().any(is_pending) {
            changes.changed().await?;
        }
        Ok::<_, tommy_proto::Error>(())
    };
    tokio::time::timeout(RELEASE_WAIT, heard).await.unwrap_or(Ok(()))?;
    Ok(left)
}

/// Removes the members of the chosen leases that have ended without saying so.
pub(super) async fn remove_ended_members(core: &Core, chosen: impl Fn(&Lease) -> bool) -> Result<()> {
    for lease in table::all(core).await? {
        if chosen(&lease) {
            remove_ended_members_from(core, &lease).await?;
        }
    }
    Ok(())
}

pub(super) fn loss_notice(ticket: &str, to: &Holding) -> String {
    format!(
        "This session has lost its lease on {ticket}, which {} took while Tommy could not renew it. Stop working on \
         {ticket} and report where you got to. Edits are denied until `tommy lease acquire {ticket}` succeeds here, \
         or the user runs `tommy lease release {ticket}` in another terminal.",
        to.name()
    )
}

async fn remove(core: &Core, leaves: impl Fn(&Lease, &Member) -> bool) -> Result<Vec<Lease>> {
    let left = table::edit(core, |leases| model::remove_members(leases, store::now(), leaves)).await?;
    left.iter().for_each(|lease| wake(core, &lease.id));
    Ok(left)
}

/// Returns whether it removed any.
async fn remove_ended_members_from(core: &Core, lease: &Lease) -> Result<bool> {
    let mut ended = Vec::new();
    for member in &lease.members {
        if lease.standing != Standing::Claiming && !is_present(core, lease, member).await? {
            ended.push(member.who.clone());
        }
    }
    if !ended.is_empty() {
        remove(core, |each, member| each.id == lease.id && ended.contains(&member.who)).await?;
    }
    Ok(!ended.is_empty())
}

async fn is_present(core: &Core, lease: &Lease, member: &Member) -> Result<bool> {
    let age = store::now() - member.joined_at;
    Ok(match &member.who {
        Who::Person => age < lease.ttl_millis,
        Who::Editor { process } => process.is_alive(),
        // Its supervisor ends a session whose keeper has died, once nothing of it is left running.
        Who::Session { id } => match session::get(core, id).await? {
            Some(session) => !session.state.is_final(),
            None if core.paths.keeper_socket(id).exists() => {
                tokio::net::UnixStream::connect(core.paths.keeper_socket(id)).await.is_ok()
            }
            // Only a launch that this daemon began can still be under way.
            None => {
                age < LAUNCH_MILLIS && core.in_memory.lease.resumed_at.get().is_some_and(|at| member.joined_at >= *at)
            }
        },
    })
}

async fn run(core: Core, id: String, woken: Arc<Notify>) {
    // A new task renews at once, unless the lease was only just granted.
    let mut tried_at = 0;
    loop {
        let wait = match step(&core, &id, &mut tried_at).await {
            Ok(Some(due)) => (due - store::now()).clamp(0, LONGEST_SLEEP_MILLIS),
            Ok(None) => break,
            Err(error) => {
                tracing::error!("cannot renew or release a lease: {error}");
                RETRY_MILLIS
            }
        };
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(wait as u64)) => {}
            () = woken.notified() => {}
            () = core.stopping.cancelled() => break,
        }
    }
    lock(&core.in_memory.lease.failed_releases).remove(&id);
    lock(&core.in_memory.lease.heartbeats).remove(&id);
}

/// Does what is due, and says when to look again. None when the lease is no more.
async fn step(core: &Core, id: &str, tried_at: &mut i64) -> Result<Option<i64>> {
    let Some(lease) = table::get(core, id).await? else { return Ok(None) };
    let now = store::now();
    let interval = lease.ttl_millis / 3;
    if remove_ended_members_from(core, &lease).await? {
        return Ok(Some(now));
    }
    let retry = interval.min(RETRY_MILLIS);
    let renewal = match &lease.standing {
        Standing::Releasing { since } if release(core, &lease, *since).await? => return Ok(None),
        Standing::Releasing { .. } => return Ok(Some(store::now() + retry)),
        Standing::Lost { to } if !tell_of_loss(core, &lease, to).await? => return Ok(Some(now + retry.min(1000))),
        Standing::Held if lease.needs_renewal() => Some((lease.renewed_at, interval)),
        Standing::Unconfirmed { .. } => Some((*tried_at, retry)),
        _ => None,
    };
    // A clock that was set back must not put a renewal off.
    let due = renewal.map(|(last, wait)| if last > now { now } else { last + wait });
    if due.is_some_and(|due| due <= now) {
        renew(core, &lease).await?;
        *tried_at = store::now();
        return Ok(Some(now));
    }
    let people = lease.members.iter().filter(|member| member.who == Who::Person);
    Ok(people.map(|person| person.joined_at + lease.ttl_millis).chain(due).chain([now + interval]).min())
}

async fn renew(core: &Core, lease: &Lease) -> Result<()> {
    let Some(credential) = &lease.server else { return Ok(()) };
    let asked_at = store::now();
    let verdict = match Client::from_credential(core, credential).await {
        Ok(client) => remote::renew(&client.insisting(), &lease.terms()).await,
        Err(failure) => Err(failure),
    };
    let standing = match verdict {
        Ok(Verdict::Granted) => Standing::Held,
        // The other lease is our own from before an outage, and its task is about to give it back.
        Ok(Verdict::HeldBy(to)) if table::get(core, to.holder_id.as_deref().unwrap_or_default()).await?.is_some() => {
            Standing::Unconfirmed { reason: "an earlier lease on it is still being released".into() }
        }
        Ok(Verdict::HeldBy(to)) => Standing::Lost { to },
        Err(failure) => Standing::Unconfirmed { reason: failure.message },
    };
    if std::mem::discriminant(&standing) != std::mem::discriminant(&lease.standing) {
        tracing::info!("the lease on {} is now {standing:?}", lease.ticket);
    }
    let settle = |lease: &mut Lease| {
        if standing == Standing::Held {
            lease.renewed_at = asked_at;
        }
        if lease.is_ours() {
            lease.standing = standing;
        }
    };
    table::update(core, &lease.id, settle).await
}

/// Returns whether the lease is gone: memnos has heard of the release, or the lease has lapsed anyway.
async fn release(core: &Core, lease: &Lease, since: i64) -> Result<bool> {
    let has_lapsed = store::now() > since.max(lease.renewed_at) + lease.ttl_millis;
    let is_released = match &lease.server {
        Some(credential) if !has_lapsed => match Client::from_credential(core, credential).await {
            Ok(client) => remote::release(&client.insisting(), &lease.terms()).await.is_ok(),
            Err(_) => false,
        },
        _ => true,
    };
    if is_released {
        table::edit(core, |leases| leases.retain(|each| each.id != lease.id)).await?;
    } else if lock(&core.in_memory.lease.failed_releases).insert(lease.id.clone()) {
        core.announce_change();
    }
    Ok(is_released)
}

/// Returns whether every session that can be told has been told.
async fn tell_of_loss(core: &Core, lease: &Lease, to: &Holding) -> Result<bool> {
    let mut are_all_told = true;
    for member in lease.members.iter().filter(|member| !member.knows_of_loss) {
        let Some(id) = member.who.as_session() else { continue };
        if tell(core, id, loss_notice(&lease.ticket, to)).await? {
            let note = |lease: &mut Lease| {
                for each in lease.members.iter_mut().filter(|each| each.who == member.who) {
                    each.knows_of_loss = true;
                }
            };
            table::update(core, &lease.id, note).await?;
        } else {
            // Past that age, a member with no record is a swarm, which asks for itself before it merges.
            are_all_told &= store::now() - member.joined_at > LAUNCH_MILLIS;
        }
    }
    Ok(are_all_told)
}

async fn tell(core: &Core, id: &SessionId, message: String) -> Result<bool> {
    let Some(session) = session::get(core, id).await? else { return Ok(false) };
    let steering = match (session.mode, session.state) {
        (Mode::Interactive, _) => Steering::Inform { message },
        (Mode::Headless, State::Queued) => Steering::Abort,
        (Mode::Headless, _) => Steering::WrapUp { budget_seconds: WRAP_UP_SECONDS, message: Some(message) },
    };
    Ok(Link::new(core, id).steer(steering, false).await.is_ok())
}
