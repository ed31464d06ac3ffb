//! All that the daemon keeps in memory between calls: caches, locks and running tasks.
//!
//! This is the one file that every layer uses and that names the later ones. It opens no way around the layers, since
//! the fields of each folder's `InMemory` are private to that folder.

use jiff::Timestamp;

use crate::{
    decide::prompt, decide::routing, knowledge::corpus, knowledge::handoff, knowledge::journal, knowledge::memory,
    run::delegate, run::launch, run::swarm, run::workspace, state::config, state::project, state::session, team::lease,
    team::memnos, team::secret,
};

#[derive(Default)]
pub(crate) struct InMemory {
    pub(crate) config: config::InMemory,
    pub(crate) corpus: corpus::InMemory,
    pub(crate) delegate: delegate::InMemory,
    pub(crate) handoff: handoff::InMemory,
    pub(crate) journal: journal::InMemory,
    pub(crate) launch: launch::InMemory,
    pub(crate) lease: lease::InMemory,
    pub(crate) memnos: memnos::InMemory,
    pub(crate) memory: memory::InMemory,
    pub(crate) notify: crate::run::notify::InMemory,
    pub(crate) project: project::InMemory,
    pub(crate) prompt: prompt::InMemory,
    pub(crate) quota: crate::harness::quota::InMemory,
    pub(crate) routing: routing::InMemory,
    pub(crate) secret: secret::InMemory,
    pub started_at: StartedAt,
    pub(crate) session: session::InMemory,
    pub(crate) swarm: swarm::InMemory,
    pub(crate) unmanaged: crate::run::unmanaged::InMemory,
    pub(crate) workspace: workspace::InMemory,
    pub(crate) released: crate::released::States,
}

pub(crate) struct StartedAt(pub Timestamp);

impl Default for StartedAt {
    fn default() -> Self {
        Self(Timestamp::now())
    }
}
