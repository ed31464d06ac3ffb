//! The keeper's tie to the daemon. A daemon that vanishes without a goodbye is started again, so leases go on.

use std::{
    cell::Cell,
    process::{Command, Stdio},
    rc::Rc,
    time::Duration,
};

use tokio::{net::UnixStream, time::timeout};
use tommy_proto::sibling_binary;

use super::{Interruption, Keeper};
use crate::base::platform;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// About a minute. A daemon that runs and still does not follow this keeper has no record of its session.
const TRIES_UNTIL_FORGOTTEN: u32 = 9;

#[derive(Default)]
pub(super) struct Tether {
    followers: Cell<u32>,
    /// The daemon stopped on purpose, and only the user may start it again.
    said_goodbye: Cell<bool>,
    /// No daemon is going to follow again.
    is_cut: Cell<bool>,
}

impl Tether {
    pub(super) fn follow(&self) {
        self.followers.set(self.followers.get() + 1);
        self.said_goodbye.set(false);
    }

    pub(super) fn unfollow(&self) {
        self.followers.set(self.followers.get() - 1);
    }

    pub(super) fn is_followed(&self) -> bool {
        self.followers.get() > 0 && !self.said_goodbye.get()
    }

    pub(super) fn goodbye(&self) {
        self.said_goodbye.set(true);
    }

    pub(super) fn let_go(&self) {
        self.is_cut.set(true);
    }

    /// Whether a finished keeper may go unreleased. Only it knows the secrets that the journal must mask.
    pub(super) fn may_leave(&self, holds_secrets: bool) -> bool {
        self.followers.get() == 0 && (self.is_cut.get() || (self.said_goodbye.get() && !holds_secrets))
    }
}

pub(super) async fn keep_daemon_alive(keeper: Rc<Keeper>) {
    let tether = &keeper.tether;
    let is_missed = || tether.followers.get() == 0 && !tether.said_goodbye.get() && !tether.is_cut.get();
    loop {
        keeper.until(is_missed).await;
        // The jitter keeps hundreds of keepers from all starting a daemon at once.
        let mut pause = FIRST_PAUSE + FIRST_PAUSE.mul_f32(fastrand::f32() * 2.0);
        let mut times_ignored = 0;
        while timeout(pause, keeper.until(|| !is_missed())).await.is_err() {
            if UnixStream::connect(keeper.paths.socket()).await.is_ok() {
                times_ignored += 1;
            } else if keeper.paths.session(&keeper.id).exists() {
                start_daemon();
            } else {
                times_ignored = TRIES_UNTIL_FORGOTTEN;
            }
            if times_ignored == TRIES_UNTIL_FORGOTTEN {
                forgotten(&keeper);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// Work in progress goes on, but nothing waits for the daemon any more.
fn forgotten(keeper: &Keeper) {
    keeper.tether.let_go();
    keeper.orders.gave_up.set(true);
    if !keeper.orders.started.get() {
        keeper.interrupt(Interruption::Stopped("the daemon has no record of it".into()));
    }
    keeper.wake();
}

fn start_daemon() {
    let Ok(program) = sibling_binary("tommyd") else { return };
    // The daemon must not be adopted, or what it later leaves running would be ended with this session.
    let _ = platform::adopt_orphans(false);
    let _ = Command::new(program).arg("--detach").stdin(Stdio::null()).stdout(Stdio::null()).status();
    let _ = platform::adopt_orphans(true);
}
