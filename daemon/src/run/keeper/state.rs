//! The few facts about the run that every part of the keeper shares, and how its tasks wait for a change.

use std::cell::{Cell, OnceCell};

use tokio::{sync::Notify, time::Instant};
use tommy_proto::ops::session::State;

/// A keeper runs one session, so one signal serves the whole process.
static CHANGED: Notify = Notify::const_new();

/// Waits until `holds`, which is tried again after every `wake`.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        CHANGED.notified().await;
    }
}

/// Call this after changing anything that a task may be waiting for.
pub(crate) fn wake() {
    CHANGED.notify_waiters();
}

#[derive(Default)]
pub(crate) struct RunState {
    /// In which state the session has to end early, and why. The first reason stands.
    pub interruption: OnceCell<(State, String)>,
    pub last_activity: Cell<Option<Instant>>,
    /// Tells the tasks that read the harness's output that no more is coming.
    pub is_harness_gone: Cell<bool>,
    /// The session cannot go on without the daemon, or has ended.
    pub needs_daemon: Cell<bool>,
    pub has_ended: Cell<bool>,
}

impl RunState {
    pub(crate) fn stop(&self, reason: &str) {
        let _ = self.interruption.set((State::Stopped, reason.to_owned()));
        wake();
    }

    pub(crate) fn fail(&self, reason: &str) {
        let _ = self.interruption.set((State::Failed, reason.to_owned()));
        wake();
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interruption.get().is_some()
    }

    pub(crate) fn note_activity(&self) {
        self.last_activity.set(Some(Instant::now()));
    }
}
