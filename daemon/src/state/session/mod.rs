//! The record of every session, and the ways to reach one that is running. Starting one is `launch`'s job.

mod link;
pub(crate) mod outcome;
pub(crate) mod output;
mod records;

use std::{collections::HashMap, sync::Mutex, time::Duration};

pub use link::{Goodbye, Link, SteerKeeper, enclosing, refuse_inside_session};
pub(crate) use records::is_off_record;
pub use records::{find, get, get_unfinished, in_project, insert, list, new_id, save, supervision, unfinished};
use tommy_proto::{
    Code, Empty, Error, Result, SessionId,
    ops::{
        check::{Checked, LatestCheck, WithCheck},
        session::{Get, Logs, Output, Session, Steer, Steered, Steering, Stop, Tail, Wait},
    },
};

use crate::base::{
    disk,
    service::{Context, Core, Routes},
};

#[derive(Default)]
pub(crate) struct InMemory {
    /// The unfinished sessions that this daemon has written, as it wrote them.
    unfinished: Mutex<HashMap<SessionId, Session>>,
}

pub fn routes(routes: &mut Routes) {
    routes.add(handle_get).add(handle_wait).add(handle_stop).add(handle_steer);
    routes.add(handle_tail).add(handle_logs);
}

/// Whether the call comes from a session that was started with `--no-memory`.
pub(crate) async fn is_caller_off_record(cx: &Context) -> Result<bool> {
    let Some(id) = cx.caller.session() else { return Ok(false) };
    is_off_record(&cx.core, &id).await
}

/// Returns once the session has ended and is journalled.
pub async fn wait(core: &Core, id: &SessionId) -> Result<Session> {
    let mut changes = core.changes();
    loop {
        let session = find(core, id.as_str()).await?;
        if session.state.is_final() {
            return Ok(session);
        }
        changes.changed().await?;
    }
}

/// Ends the session and everything that it started. Stopping a finished session is harmless.
pub async fn stop(core: &Core, id: &SessionId) -> Result<Session> {
    let session = find(core, id.as_str()).await?;
    if session.state.is_final() {
        return Ok(session);
    }
    // A paused keeper would never obey.
    records::keeper(core, id).await?.signal(nix::sys::signal::Signal::SIGCONT);
    // A keeper that does not answer has ended or died, and its supervisor records either.
    let _ = Link::new(core, id).steer(Steering::Abort, false).await;
    wait(core, id).await
}

/// Steers on Tommy's own behalf.
pub async fn steer(core: &Core, id: &SessionId, steering: Steering) -> Result<Steered> {
    Link::new(core, id).steer(steering, false).await
}

/// Tells every keeper that the daemon is stopping on purpose, so that none starts it again.
pub async fn say_goodbye(core: &Core) {
    let links: Vec<Link> = keepers(core).iter().map(|id| Link::new(core, id)).collect();
    let goodbyes = links.iter().map(|link| tokio::time::timeout(Duration::from_secs(2), link.call(&Goodbye {})));
    futures_util::future::join_all(goodbyes).await;
}

/// Every id with a keeper's socket, live or stale.
pub fn keepers(core: &Core) -> Vec<SessionId> {
    let sockets = disk::entries(core.paths.socket_dir());
    let of_keepers = sockets.filter(|path| !path.ends_with(core.paths.socket().file_name().unwrap_or_default()));
    of_keepers.filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".sock")?.parse().ok()).collect()
}

pub(crate) async fn with_checks(core: &Core, sessions: Vec<Session>) -> Result<Vec<Checked<Session>>> {
    let ids: Vec<SessionId> = sessions.iter().map(|session| session.id.clone()).collect();
    let mut checks = records::checks(core, &ids).await?;
    let add = |session: Session| Checked { added: LatestCheck::new(checks.remove(&session.id)), released: session };
    Ok(sessions.into_iter().map(add).collect())
}

async fn with_check(core: &Core, session: Session) -> Result<Checked<Session>> {
    Ok(with_checks(core, vec![session]).await?.remove(0))
}

async fn handle_get(cx: Context, op: Get) -> Result<Session> {
    find(&cx.core, &op.id).await
}

async fn handle_wait(cx: Context, WithCheck(op): WithCheck<Wait>) -> Result<Checked<Session>> {
    let id = find(&cx.core, &op.id).await?.id;
    let ended = cx.unless_cancelled(wait(&cx.core, &id)).await??;
    with_check(&cx.core, ended).await
}

async fn handle_stop(cx: Context, WithCheck(op): WithCheck<Stop>) -> Result<Checked<Session>> {
    let id = find(&cx.core, &op.id).await?.id;
    let ended = cx.unless_cancelled(stop(&cx.core, &id)).await??;
    with_check(&cx.core, ended).await
}

async fn handle_steer(cx: Context, op: Steer) -> Result<Steered> {
    let session = find(&cx.core, &op.id).await?;
    if session.state.is_final() {
        let message = format!("session {} is already {}", session.id, session.state.as_str());
        return Err(Error::new(Code::Conflict, message).next(format!("`tommy resume {}` continues it", session.id)));
    }
    if let Steering::Pivot { message } | Steering::Answer { message } | Steering::Inform { message } = &op.steering
        && message.trim().is_empty()
    {
        return Err(Error::new(Code::Usage, "this action needs a message"));
    }
    let by_person = refuse_inside_session(&cx, "answer").await.is_ok();
    Link::new(&cx.core, &session.id).steer(op.steering, by_person).await
}

async fn handle_tail(cx: Context, WithCheck(op): WithCheck<Tail>) -> Result<Checked<Output>> {
    let session = find(&cx.core, &op.id).await?;
    let output = output::tail(&cx.core, &session, op.lines).await?;
    let Checked { released: session, added } = with_check(&cx.core, session).await?;
    Ok(Checked { released: Output { session, output }, added })
}

async fn handle_logs(cx: Context, op: Logs) -> Result<Empty> {
    output::stream(&cx, &find(&cx.core, &op.id).await?, op.follow, op.offset).await?;
    Ok(Empty {})
}
