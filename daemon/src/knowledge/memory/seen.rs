//! Which memories each session has been shown, so that a prompt brings only new ones.
//!
//! It is kept in memory: a write would slow every launch and prompt, and after a restart a repeat does no harm.

use std::{
    collections::{HashSet, VecDeque},
    sync::Mutex,
};

use tommy_proto::SessionId;

use crate::base::service::{Core, lock};

const SESSIONS_KEPT: usize = 200;

/// The session that was shown something longest ago comes first.
pub(super) type Seen = Mutex<VecDeque<(SessionId, HashSet<String>)>>;

pub(super) fn mark(core: &Core, session: &SessionId, ids: impl IntoIterator<Item = String>) {
    let mut sessions = lock(&core.in_memory.memory.seen);
    let known = sessions.iter().position(|(id, _)| id == session).and_then(|at| sessions.remove(at));
    let mut shown = known.map(|(_, shown)| shown).unwrap_or_default();
    shown.extend(ids);
    sessions.push_back((session.clone(), shown));
    if sessions.len() > SESSIONS_KEPT {
        sessions.pop_front();
    }
}

/// Starts again from `ids`, for a session whose conversation was cleared or compacted.
pub(super) fn reset(core: &Core, session: &SessionId, ids: impl IntoIterator<Item = String>) {
    lock(&core.in_memory.memory.seen).retain(|(id, _)| id != session);
    mark(core, session, ids);
}

pub(super) fn by(core: &Core, session: &SessionId) -> HashSet<String> {
    let sessions = lock(&core.in_memory.memory.seen);
    sessions.iter().find(|(id, _)| id == session).map(|(_, shown)| shown.clone()).unwrap_or_default()
}
