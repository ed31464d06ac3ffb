//! Holds each caller to its `wave_limit`, first come first served.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tommy_proto::SessionId;

use crate::base::service::Core;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Wave {
    /// The parent session or MCP connection.
    pub group: String,
    pub limit: u32,
}

/// Each group's unfinished sessions, oldest first.
pub(super) type Queues = watch::Sender<HashMap<String, Vec<SessionId>>>;

/// A session's place in its group, until it is dropped.
pub(super) struct Place {
    core: Core,
    id: SessionId,
    wave: Wave,
}

impl Place {
    pub(super) fn join(core: &Core, id: &SessionId, wave: Wave) -> Self {
        let queues = &core.in_memory.launch.queues;
        queues.send_modify(|groups| groups.entry(wave.group.clone()).or_default().push(id.clone()));
        Self { core: core.clone(), id: id.clone(), wave }
    }

    pub(super) fn is_admitted(&self) -> bool {
        let groups = self.core.in_memory.launch.queues.borrow();
        groups[&self.wave.group].iter().take(self.wave.limit as usize).any(|id| *id == self.id)
    }

    /// Returns when the session may start, which without a place is at once.
    pub(super) async fn await_turn(place: Option<&Self>) {
        let Some(place) = place else { return };
        let mut changes = place.core.in_memory.launch.queues.subscribe();
        while !place.is_admitted() && changes.changed().await.is_ok() {}
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.core.in_memory.launch.queues.send_modify(|groups| {
            groups.entry(self.wave.group.clone()).or_default().retain(|id| *id != self.id);
            groups.retain(|_, members| !members.is_empty());
        });
    }
}
