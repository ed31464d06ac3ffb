//! Swarms that the daemon runs. The store and git are their only memory, and every step may be repeated.

mod attempt;
mod driver;
mod merge;
mod retry;
mod running;
mod save_work;

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

pub(super) use save_work::save_work;
use tokio_util::sync::CancellationToken;
use tommy_proto::{
    Caller, Code, Error, Result, SessionId,
    ops::{
        session::Mode,
        swarm::{CancelSwarm, Noted, ResumeSwarm, Runner, Swarm, SwarmState, WithNotes},
    },
};

use super::{
    budget, gate, harnesses,
    record::Record,
    secrets::{self, Secrets},
    storage,
};
use crate::{
    base::{
        disk,
        service::{Context, Core, lock, spawn_logged},
        store,
    },
    decide::routing,
    run::{launch, workspace::repo::Repo},
    state::{
        config::Scope,
        session::{self, Link},
    },
    team::lease,
};

/// The swarms that this daemon is driving, each with the token that cancels it.
pub(super) type Cancellations = Mutex<HashMap<SessionId, CancellationToken>>;

/// Records a new swarm, makes its branch and starts it.
pub(super) async fn begin(cx: &Context, scope: &Scope, record: &mut Record) -> Result<()> {
    let _lock = storage::lock(&cx.core, &record.id).await;
    if record.options.checks.is_empty() {
        cx.warn(gate::why_none(scope));
    }
    // The record comes first, so that a daemon that is killed now leaves no keeper or lease that nothing names.
    storage::save(&cx.core, record).await?;
    let started = acquire_and_drive(cx, scope, record).await;
    // A record that cannot be deleted now is ended later, or it would show as running with nothing driving it.
    if started.is_err() && storage::delete(&cx.core, &record.id).await.is_err() {
        spawn_resume_or_end("ending a swarm", cx.core.clone(), record.id.clone());
    }
    started
}

pub(super) async fn handle_resume(cx: Context, WithNotes(op): WithNotes<ResumeSwarm>) -> Result<Noted<Swarm>> {
    budget::check_amount(op.budget_usd)?;
    let (mut record, _lock) = storage::find_and_lock(&cx.core, &op.id).await?;
    if record.runner == Runner::Host {
        return Err(Error::new(Code::Conflict, format!("swarm {} is run by a host's own subagents", record.id))
            .next("the host can restart it with resume_swarm_confirm"));
    }
    if record.state == SwarmState::Completed || cancellation(&cx.core, &record.id).is_some() {
        if op.budget_usd.is_some() {
            cx.warn(format!("the swarm is {}, so its budget stays as it is", record.state.as_str()));
        }
        return Ok(record.with_notes(record.view()));
    }
    let scope = Scope::at(&cx, &record.dir.to_string_lossy()).await?;
    if record.state.is_final() {
        // The user may have corrected a check or the set-up command. Losing its trust must not remove the gate.
        if record.options.checks.is_empty() || scope.config.trusted {
            gate::read_checks(&scope, &mut record.options, &record.plan.verify)?;
        }
        record.reopen();
    }
    record.options.budget_usd = op.budget_usd.or(record.options.budget_usd);
    record.options.local_lease |= op.local_lease;
    harnesses::choose(&scope, &mut record)?;
    acquire_and_drive(&cx, &scope, &mut record).await?;
    Ok(record.with_notes(record.view()))
}

pub(super) async fn handle_cancel(cx: Context, WithNotes(op): WithNotes<CancelSwarm>) -> Result<Noted<Swarm>> {
    let core = &cx.core;
    let mut changes = cx.core.changes();
    let (mut record, lock) = storage::find_and_lock(core, &op.id).await?;
    if record.runner == Runner::Host && !record.state.is_final() {
        record.end(SwarmState::Cancelled);
        storage::save(core, &record).await?;
        routing::lift_guard(core, record.id.as_str()).await?;
    } else if !record.state.is_final() {
        if cancellation(core, &record.id).is_none() {
            record.is_cancelled = true;
            storage::save(core, &record).await?;
            // Its own keeper may be gone, and saving its work needs nothing of the original caller's.
            drive(core, Caller::clone(&cx.caller), &record);
        }
        if let Some(token) = cancellation(core, &record.id) {
            token.cancel();
        }
    }
    drop(lock);
    while !record.state.is_final() {
        cx.unless_cancelled(changes.changed()).await??;
        record = storage::find_and_lock(core, record.id.as_str()).await?.0;
    }
    Ok(record.with_notes(record.view()))
}

/// Goes on with the swarms that an earlier daemon was driving, and releases the keepers of those that had ended.
pub(super) async fn resume_after_restart(core: Core) -> Result<()> {
    let unfinished = storage::unfinished(&core).await?.into_iter().map(|record| record.id);
    for id in unfinished.chain(session::keepers(&core)).collect::<HashSet<_>>() {
        // Each gets its own task, so that one which has to wait, or fails, holds up no other.
        spawn_resume_or_end("picking up a swarm", core.clone(), id);
    }
    Ok(())
}

fn spawn_resume_or_end(what: &'static str, core: Core, id: SessionId) {
    spawn_logged(what, async move { store::retry_while_disk_full(|| resume_or_end(&core, &id)).await });
}

async fn resume_or_end(core: &Core, id: &SessionId) -> Result<()> {
    let Ok((mut record, _lock)) = storage::find_and_lock(core, id.as_str()).await else { return Ok(()) };
    if record.runner == Runner::Host || record.state.is_final() {
        return release_keeper_and_lease(core, id).await;
    } else if cancellation(core, id).is_some() {
        return Ok(());
    } else if let Ok(caller) = Link::new(core, id).origin().await {
        drive(core, caller, &record);
        return Ok(());
    }
    record.reason = Some("it was interrupted, and the environment that it ran in is gone".to_owned());
    record.end(SwarmState::Failed);
    release_keeper_and_lease(core, id).await?;
    storage::save(core, &record).await
}

/// Takes the swarm's keeper and lease, saves it and drives it. The caller holds the record's lock.
async fn acquire_and_drive(cx: &Context, scope: &Scope, record: &mut Record) -> Result<()> {
    // An unreadable tommy.yaml may define the gates, and work that they have not seen must not merge.
    if let Some(error) = &scope.config.yaml_error {
        return Err(error.clone());
    }
    scope.check_launchable(record.options.ticket.is_some())?;
    let mut caller = Caller { cwd: record.dir.clone().into(), project: None, ..Caller::clone(&cx.caller) };
    let enclosing = session::enclosing(cx).await?;
    if let Some(parent) = &enclosing {
        // Its agents get no more than that session has, even once it has ended.
        caller.process.env.set("TOMMY_SESSION", parent.id.as_str());
        caller.ask_permissions |= !parent.skip_permissions;
    }
    let secrets = Secrets::find(scope, record);
    secrets.require(record)?;
    secrets.add_to_env(&mut caller.process.env);
    let id = record.id.clone();
    let taking = async {
        launch::start_swarm_keeper(&cx.core, &id, &caller).await?;
        let claim = lease::Claim {
            session: &id,
            parent: enclosing.as_ref().map(|parent| &parent.id),
            ticket: record.options.ticket.as_deref(),
            task: Some(record.plan.goal.as_str()),
            local: record.options.local_lease,
            mode: Mode::Headless,
        };
        record.options.ticket = lease::claim(cx, scope, claim).await?;
        merge::ensure_branch(&Repo::open(&caller.process.env, &record.root)?, record).await?;
        storage::save(&cx.core, record).await
    };
    if let Err(error) = taking.await {
        return release_keeper_and_lease(&cx.core, &id).await.and(Err(error));
    }
    drive(&cx.core, caller, record);
    Ok(())
}

fn drive(core: &Core, caller: Caller, record: &Record) {
    let cancelled = CancellationToken::new();
    lock(&core.in_memory.swarm.running).insert(record.id.clone(), cancelled.clone());
    let mut caller = Caller { cwd: record.dir.clone().into(), project: None, ..caller };
    secrets::remove_from_env(core, record, &mut caller.process.env);
    let core = core.clone();
    let record = record.clone();
    spawn_logged("a swarm", async move {
        let id = record.id.clone();
        let cx = Context::background(core.clone(), caller);
        let driving = tokio::spawn(disk::may_block(driver::drive(cx, record, cancelled)));
        let Some(driven) = core.stopping.run_until_cancelled(driving).await else { return Ok(()) };
        conclude(&core, &id, driven.map_err(Error::from).and_then(|result| result)).await
    });
}

async fn conclude(core: &Core, id: &SessionId, result: Result<()>) -> Result<()> {
    let _lock = storage::lock(core, id).await;
    lock(&core.in_memory.swarm.running).remove(id);
    let mut record = storage::find(core, id.as_str()).await?;
    record.reason = record.reason.take().or(result.err().map(|error| error.to_string()));
    retry::set_final_state(&mut record);
    store::retry_while_disk_full(|| lease::release_session(core, id)).await?;
    store::retry_while_disk_full(|| storage::save(core, &record)).await?;
    launch::stop_swarm_keeper(core, id).await
}

async fn release_keeper_and_lease(core: &Core, id: &SessionId) -> Result<()> {
    let released = lease::release_session(core, id).await;
    launch::stop_swarm_keeper(core, id).await.and(released)
}

fn cancellation(core: &Core, id: &SessionId) -> Option<CancellationToken> {
    lock(&core.in_memory.swarm.running).get(id).cloned()
}
