//! What the daemon keeps in memory about running sessions.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tommy_proto::{Caller, SessionId, Via};

use crate::service::{Core, lock};

/// A huge transcript takes longer than this, and is not worth making every other call wait for.
const LONGEST_SETTLING: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Live {
    callers: Mutex<HashMap<SessionId, Option<Arc<Caller>>>>,
    unsettled: Mutex<Vec<(CancellationToken, Instant)>>,
}

/// The right to look after one keeper, which only one task has.
pub struct Claim {
    live: Arc<Live>,
    id: SessionId,
    unsettled: Option<DropGuard>,
}

impl Claim {
    pub fn take(core: &Core, id: &SessionId) -> Option<Self> {
        let live = core.state::<Live>();
        let mut callers = lock(&live.callers);
        if callers.contains_key(id) {
            return None;
        }
        callers.insert(id.clone(), None);
        drop(callers);
        Some(Self { live, id: id.clone(), unsettled: None })
    }

    /// For a session that may have ended while no daemon was running. Calls wait until `caught_up`.
    pub fn behind(mut self, core: &Core) -> Self {
        self.unsettled = Some(unsettle(core));
        self
    }

    pub fn caught_up(&mut self) {
        self.unsettled = None;
    }

    pub fn remember(&self, caller: &Arc<Caller>) {
        lock(&self.live.callers).insert(self.id.clone(), Some(Arc::clone(caller)));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.live.callers).remove(&self.id);
    }
}

/// Makes new calls wait, briefly, until the guard is dropped.
pub fn unsettle(core: &Core) -> DropGuard {
    let (live, token) = (core.state::<Live>(), CancellationToken::new());
    let mut unsettled = lock(&live.unsettled);
    unsettled.retain(|(other, _)| !other.is_cancelled());
    unsettled.push((token.clone(), Instant::now() + LONGEST_SETTLING));
    token.drop_guard()
}

/// A user's exit does not wait for the journal. Their next command does instead, so it sees the session as ended.
pub async fn settle(core: &Core) {
    let unsettled = lock(&core.state::<Live>().unsettled).clone();
    for (token, deadline) in unsettled {
        let _ = timeout_at(deadline, token.cancelled()).await;
    }
}

/// Gives a call from inside a session the flags that the session was launched with.
///
/// An MCP server also gets the launch's environment: its own may be stripped, or hold the session's secrets.
pub fn inherit_from_session(core: &Core, caller: &mut Caller) {
    let Some(id) = caller.session() else { return };
    let Some(origin) = lock(&core.state::<Live>().callers).get(&id).cloned().flatten() else { return };
    caller.conf = caller.conf.take().or(origin.conf.clone());
    caller.ask_permissions |= origin.ask_permissions;
    caller.no_memnos_check |= origin.no_memnos_check;
    if caller.via != Via::Cli {
        caller.process = origin.process.clone();
        caller.process.env.set("TOMMY_SESSION", id.as_str());
    }
}
