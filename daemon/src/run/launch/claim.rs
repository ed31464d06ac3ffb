//! Which sessions this daemon supervises, and who launched each.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio_util::sync::DropGuard;
use tommy_proto::{
    Caller, SessionId, Via,
    ops::session::{Mode, Session},
};

use crate::base::service::{Core, lock};

/// The claimed sessions, each with the caller that launched it once that is known.
pub(super) type Callers = Mutex<HashMap<SessionId, Option<Arc<Caller>>>>;

/// The right to supervise one keeper, which only one task has.
pub(super) struct Claim {
    core: Core,
    id: SessionId,
    /// Set for a session that may have ended while no daemon was running. Calls wait until its events are read.
    pub held_calls: Option<DropGuard>,
}

impl Claim {
    pub(super) fn take(core: &Core, id: &SessionId) -> Option<Self> {
        let mut callers = lock(&core.in_memory.launch.callers);
        if callers.contains_key(id) {
            return None;
        }
        callers.insert(id.clone(), None);
        Some(Self { core: core.clone(), id: id.clone(), held_calls: None })
    }

    /// The session's stored record shows its event log up to `offset`.
    pub(super) fn note_saved(&self, session: &Session, offset: u64) {
        if session.mode == Mode::Interactive {
            self.core.in_memory.launch.pending_exits.note_saved(&self.id, offset);
        }
    }

    pub(super) fn set_caller(&self, caller: &Arc<Caller>) {
        lock(&self.core.in_memory.launch.callers).insert(self.id.clone(), Some(Arc::clone(caller)));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.core.in_memory.launch.callers).remove(&self.id);
        self.core.in_memory.launch.pending_exits.forget(&self.id);
    }
}

/// Gives a call from inside a session the flags that the session was launched with.
///
/// An MCP server also gets the launch's environment: its own may be stripped, or hold the session's secrets.
pub fn inherit_from_session(core: &Core, caller: &mut Caller) {
    let Some(id) = caller.session() else { return };
    let Some(origin) = lock(&core.in_memory.launch.callers).get(&id).cloned().flatten() else { return };
    caller.conf = caller.conf.take().or(origin.conf.clone());
    caller.ask_permissions |= origin.ask_permissions;
    caller.no_memnos_check |= origin.no_memnos_check;
    if caller.via != Via::Cli {
        caller.process = origin.process.clone();
        caller.process.env.set("TOMMY_SESSION", id.as_str());
    }
}
