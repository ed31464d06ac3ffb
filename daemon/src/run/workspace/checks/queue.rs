//! Lets a repository's checks run one at a time, with landings ahead of those that nobody waits for.

use std::sync::{Arc, Mutex};

use tokio::sync::{MutexGuard, watch};
use tokio_util::sync::CancellationToken;
use tommy_proto::SessionId;

use super::trial_merges::Trials;
use crate::{
    base::service::{Core, lock},
    run::workspace::Workspace,
};

#[derive(Default)]
pub(crate) struct Queue {
    /// Whoever holds it may use the check worktree. It is granted in the order of asking.
    worktree: tokio::sync::Mutex<()>,
    /// How many landings are waiting or under way.
    landings: watch::Sender<usize>,
    /// The latest background check, with the sessions whose work it is about.
    background: Mutex<(Vec<SessionId>, CancellationToken)>,
    pub(super) trials: tokio::sync::Mutex<Trials>,
}

pub(crate) struct BackgroundSlot<'a> {
    _worktree: MutexGuard<'a, ()>,
    /// By a newer turn, a landing, or the daemon's stopping.
    pub cancelled: CancellationToken,
}

pub(crate) struct LandingSlot<'a> {
    _worktree: MutexGuard<'a, ()>,
    _counted: CountedLanding<'a>,
}

struct CountedLanding<'a>(&'a watch::Sender<usize>);

impl Queue {
    pub(crate) fn of(core: &Core, workspace: &Workspace) -> Arc<Self> {
        Arc::clone(lock(&core.in_memory.workspace.checks.queues).entry(workspace.common_dir.clone()).or_default())
    }

    /// Read what is to be checked only after this returns, or a turn that has just ended could be missed.
    pub(crate) async fn background_slot(&self, core: &Core, about: Vec<SessionId>) -> BackgroundSlot<'_> {
        loop {
            let _ = self.landings.subscribe().wait_for(|landings| *landings == 0).await.map(drop);
            let worktree = self.worktree.lock().await;
            let cancelled = core.stopping.child_token();
            *lock(&self.background) = (about.clone(), cancelled.clone());
            if !self.has_landings() {
                return BackgroundSlot { _worktree: worktree, cancelled };
            }
        }
    }

    /// Interrupts the background check, which starts again afterwards.
    pub(crate) async fn landing_slot(&self) -> LandingSlot<'_> {
        self.landings.send_modify(|landings| *landings += 1);
        let counted = CountedLanding(&self.landings);
        lock(&self.background).1.cancel();
        LandingSlot { _worktree: self.worktree.lock().await, _counted: counted }
    }

    pub(crate) fn has_landings(&self) -> bool {
        *self.landings.borrow() > 0
    }

    pub(super) fn cancel_checks_of(&self, id: &SessionId) {
        let (about, cancelled) = &*lock(&self.background);
        if about.contains(id) {
            cancelled.cancel();
        }
    }
}

impl Drop for CountedLanding<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|landings| *landings -= 1);
    }
}
