//! Keeps a headless run queued until a harness has quota again. The wait is stored, so it outlives the daemon.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tommy_proto::{Result, ops::session::State, text};

use super::supervisor::Supervisor;
use crate::{
    base::{agent::Failure, service::spawn_logged},
    decide::routing::{self, Pause},
    knowledge::{journal::Format, usage},
    state::{config::Scope, session},
};

/// Limit (routing): Usage limits that one run waits out or moves away from. It fails at the next.
const MOST_LIMITS: usize = 10;
/// A timer stands still while the machine sleeps, so the time of day is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct QuotaWait {
    pub pause: Pause,
    /// What cut the last attempt short. `None` before the first.
    pub failure: Option<Failure>,
}

impl QuotaWait {
    pub(super) fn reason(&self) -> String {
        let Pause { harness, until, why, .. } = &self.pause;
        let time = TimeZone::system().to_datetime(*until).strftime("%a %d %b %R");
        format!("waits for {harness} until {time}, because {why}")
    }

    pub(super) fn announcement(&self) -> String {
        let left = text::span((self.pause.until.as_second() - Timestamp::now().as_second()).max(0));
        format!("the run {}; it goes on by itself in {left}", self.reason())
    }

    /// Returns at once if there is no wait.
    pub(super) async fn await_end(wait: Option<&Self>) {
        let Some(Self { pause, .. }) = wait else { return };
        while let Ok(left) = Duration::try_from(pause.until.duration_since(Timestamp::now())) {
            tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
        }
    }
}

impl Supervisor {
    /// Queues the run after a usage limit. Returns false if there is nothing that it may wait for.
    pub(super) async fn wait_for_quota(&mut self, pause: Option<Pause>, failure: &Failure) -> Result<bool> {
        let limits = self.supervision.route.limited.len();
        let Some(mut pause) = pause.filter(|_| limits < MOST_LIMITS) else { return Ok(false) };
        // The provider's clock may be behind this one, so each wait ends later after the reset than the last.
        pause.until = pause.until.max(Timestamp::now()).checked_add(SignedDuration::from_secs(1 << limits))?;
        self.queue(QuotaWait { pause, failure: Some(failure.clone()) }).await;
        Ok(true)
    }

    async fn queue(&mut self, wait: QuotaWait) {
        self.session.state = State::Queued;
        self.session.reason = Some(wait.reason());
        self.announce(wait.announcement()).await;
        self.supervision.quota_wait = Some(wait);
    }

    /// Lets a queued run go on, now that its time has come. Returns false if other work has used up a window meanwhile.
    pub(super) async fn leave_queue(&mut self) -> Result<bool> {
        if self.session.state != State::Queued || !self.supervision.waits_for_quota {
            return Ok(true);
        }
        let wait = self.supervision.quota_wait.clone();
        let harness = wait.as_ref().map_or(&self.session.harness, |wait| &wait.pause.harness).clone();
        let failure = wait.and_then(|wait| wait.failure);
        if let Ok(scope) = Scope::of(&self.context()).await
            && let Ok(Some(pause)) = routing::pause_before_start(&scope, &harness).await
        {
            self.queue(QuotaWait { pause, failure }).await;
            session::save(&self.core, &self.session, &self.supervision).await?;
            return Ok(false);
        }
        if let Some(failure) = &failure {
            self.retry_after_pause(failure, &harness).await?;
        }
        self.supervision.quota_wait = None;
        self.session.reason = None;
        Ok(true)
    }

    /// An interactive Codex has no driver, but writes its windows into its transcript.
    pub(super) fn read_quota_after_turn(&self) {
        if self.supervision.journal.as_ref().is_some_and(|source| source.format == Some(Format::Codex)) {
            let cx = self.context();
            let read = async move { usage::read_latest_codex_quota(&cx.core, &cx.caller.process.env).await };
            spawn_logged("reading the quota", read);
        }
    }
}
