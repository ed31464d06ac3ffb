//! The record of every session, and the ways to reach one that is running. Starting one is `launch`'s job.

mod details;
mod find;
mod link;
mod messages;
pub(crate) mod notices;
pub(crate) mod outcome;
pub(crate) mod output;
mod project_command;
mod records;

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Duration,
};

pub(crate) use details::{LONGEST_TITLE, detailed, save_with_details, update_details, with_details};
pub use find::find;
pub(crate) use find::{Candidate, choose, note_unmanaged};
pub use link::{Goodbye, Link, SteerKeeper, enclosing, refuse_inside_session};
pub(crate) use messages::{AnswerAtKeeper, SendToKeeper, wake_with};
pub(crate) use project_command::ProjectCommand;
pub(crate) use records::{end_of_conversation, insert_with_details, is_off_record};
pub use records::{get, get_unfinished, in_project, insert, list, new_id, save, supervision, unfinished};
use tommy_proto::{
    Empty, Result, SessionId,
    ops::{
        board::{ListRecent, Row},
        details::{Detailed, WithDetails},
        session::{Get, Logs, Output, Session, Steered, Steering, Stop, Tail, Wait},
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
    project_commands: Mutex<HashSet<i32>>,
    /// The latest list of sessions that Tommy did not start.
    unmanaged: Mutex<Vec<Candidate>>,
}

pub fn routes(routes: &mut Routes) {
    routes.add(handle_get).add(handle_wait).add(handle_stop);
    routes.add(messages::handle_steer).add(messages::handle_send).add(messages::handle_answer);
    routes.add(handle_tail).add(handle_logs).add(handle_list_recent);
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

async fn handle_get(cx: Context, op: Get) -> Result<Session> {
    find(&cx.core, &op.id).await
}

async fn handle_list_recent(cx: Context, op: ListRecent) -> Result<Vec<Row>> {
    let mut sessions = unfinished(&cx.core).await?;
    let ended = records::last_ended(&cx.core, op.finished).await?;
    // One may have ended between the two readings.
    sessions.retain(|session| ended.iter().all(|other| other.id != session.id));
    sessions.extend(ended);
    let sessions = with_details(&cx.core, sessions).await?;
    Ok(sessions.into_iter().filter(|session| session.added.managed).map(Row::from).collect())
}

async fn handle_wait(cx: Context, WithDetails(op): WithDetails<Wait>) -> Result<Detailed<Session>> {
    let id = find(&cx.core, &op.id).await?.id;
    let ended = cx.unless_cancelled(wait(&cx.core, &id)).await??;
    detailed(&cx.core, ended).await
}

async fn handle_stop(cx: Context, WithDetails(op): WithDetails<Stop>) -> Result<Detailed<Session>> {
    let id = find(&cx.core, &op.id).await?.id;
    let ended = cx.unless_cancelled(stop(&cx.core, &id)).await??;
    detailed(&cx.core, ended).await
}

async fn handle_tail(cx: Context, WithDetails(op): WithDetails<Tail>) -> Result<Detailed<Output>> {
    let session = find(&cx.core, &op.id).await?;
    let output = output::tail(&cx.core, &session, op.lines).await?;
    let Detailed { released: session, added } = detailed(&cx.core, session).await?;
    Ok(Detailed { released: Output { session, output }, added })
}

async fn handle_logs(cx: Context, op: Logs) -> Result<Empty> {
    output::stream(&cx, &find(&cx.core, &op.id).await?, op.follow, op.offset).await?;
    Ok(Empty {})
}
