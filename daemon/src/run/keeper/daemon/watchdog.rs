//! Starts the daemon again if it vanishes without a goodbye, so that the session's lease is still renewed.

use std::{
    cell::Cell,
    process::{Command, Stdio},
    time::Duration,
};

use tokio::{net::UnixStream, time::timeout};
use tommy_proto::{Paths, SessionId, sibling_binary};

use super::{orders::Orders, protocol::Order};
use crate::{
    base::platform,
    run::keeper::state::{RunState, until, wake},
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// About a minute. A daemon that runs and still does not follow this keeper has no record of its session.
const TRIES_UNTIL_FORGOTTEN: u32 = 9;

#[derive(Default)]
pub(crate) struct Watchdog {
    /// How many `Follow` calls are open.
    followers: Cell<u32>,
    /// The daemon stopped on purpose, and only the user may start it again.
    said_goodbye: Cell<bool>,
    /// No daemon is going to follow again.
    has_given_up: Cell<bool>,
}

impl Watchdog {
    pub(crate) fn add_follower(&self) {
        self.followers.update(|count| count + 1);
        self.said_goodbye.set(false);
        wake();
    }

    pub(crate) fn remove_follower(&self) {
        self.followers.update(|count| count - 1);
        wake();
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.followers.get() > 0 && !self.said_goodbye.get()
    }

    pub(crate) fn note_goodbye(&self) {
        self.said_goodbye.set(true);
        wake();
    }

    pub(crate) fn give_up(&self) {
        self.has_given_up.set(true);
        wake();
    }

    /// Whether a finished keeper may exit unreleased. One with secrets waits, since the journal has to mask them.
    pub(crate) fn may_exit(&self, holds_secrets: bool) -> bool {
        self.followers.get() == 0 && (self.has_given_up.get() || (self.said_goodbye.get() && !holds_secrets))
    }

    pub(crate) async fn keep_daemon_alive(&self, paths: &Paths, id: &SessionId, orders: &Orders, state: &RunState) {
        let is_missing = || self.followers.get() == 0 && !self.said_goodbye.get() && !self.has_given_up.get();
        loop {
            until(is_missing).await;
            // The jitter keeps hundreds of keepers from all starting a daemon at once.
            let mut pause = FIRST_PAUSE + FIRST_PAUSE.mul_f32(fastrand::f32() * 2.0);
            let mut times_ignored = 0;
            while timeout(pause, until(|| !is_missing())).await.is_err() {
                if UnixStream::connect(paths.socket()).await.is_ok() {
                    times_ignored += 1;
                } else if paths.session(id).exists() {
                    start_daemon();
                } else {
                    times_ignored = TRIES_UNTIL_FORGOTTEN;
                }
                if times_ignored == TRIES_UNTIL_FORGOTTEN {
                    // Work in progress goes on, but nothing waits for the daemon any more.
                    self.give_up();
                    orders.receive(Order::GiveUp);
                    if !orders.has_started.get() {
                        state.stop("the daemon has no record of it");
                    }
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
}

fn start_daemon() {
    let Ok(program) = sibling_binary("tommyd") else { return };
    // The daemon must not be adopted, or what it later leaves running would be ended with this session.
    let _ = platform::adopt_orphans(false);
    let _ = Command::new(program).arg("--detach").stdin(Stdio::null()).stdout(Stdio::null()).status();
    let _ = platform::adopt_orphans(true);
}
