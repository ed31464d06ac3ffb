//! Enforces the time limits of a session. It sets no timer but for the one that is due first.

use std::{
    cell::{Cell, OnceCell},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};
use tommy_proto::ops::session::{Delivery, Mode, Steering};

use super::{
    conversation::Conversation,
    protocol::ExtendedWork,
    record::output::Recorder,
    state::{RunState, until, wake},
    terminal::Console,
};
use crate::base::agent::Answer;

pub(super) struct Deadlines {
    work: &'static ExtendedWork,
    state: &'static RunState,
    output: &'static Recorder,
    console: &'static Console,
    conversation: &'static Conversation,
    /// When a wrap-up's budget ends.
    wrap_up_by: Cell<Option<Instant>>,
    /// When the wall-clock limit is counted from. `None` while the run is not working.
    clock_start: Cell<Option<Instant>>,
    /// The limit that the run has passed. It fails the session even if the agent then finishes.
    pub timeout: OnceCell<String>,
}

#[derive(Clone, Copy)]
enum Due {
    WallClock,
    Idle,
    Abandoned,
    Reminder,
    Background,
    Answer,
    GiveUp,
    WrapUp,
}

impl Deadlines {
    pub(super) fn new(
        work: &'static ExtendedWork,
        state: &'static RunState,
        output: &'static Recorder,
        console: &'static Console,
        conversation: &'static Conversation,
    ) -> Self {
        Self {
            work,
            state,
            output,
            console,
            conversation,
            wrap_up_by: Cell::new(None),
            clock_start: Cell::new(None),
            timeout: OnceCell::new(),
        }
    }

    pub(super) fn is_wrapping_up(&self) -> bool {
        self.wrap_up_by.get().is_some()
    }

    /// A later wrap-up can shorten the budget, but never lengthen it.
    pub(super) fn wrap_up_within(&self, seconds: u64) {
        let by = Instant::now() + Duration::from_secs(seconds.min(365 * 86_400));
        self.wrap_up_by.set(Some(self.wrap_up_by.get().map_or(by, |earlier| earlier.min(by))));
        wake();
    }

    pub(super) fn start_clock(&self) {
        self.clock_start.set(Some(Instant::now()));
    }

    /// The time that this takes does not count towards the wall-clock limit.
    pub(super) async fn off_the_clock(&self, waiting: impl Future<Output = ()>) {
        let start = self.clock_start.take();
        let stopped = Instant::now();
        waiting.await;
        self.clock_start.set(start.map(|start| start + stopped.elapsed()));
        wake();
    }

    pub(super) async fn enforce(&self) {
        let next = || self.next_due();
        while !self.state.is_interrupted() && !self.state.has_ended.get() {
            // Activity only ever moves a deadline later, so it is enough to look again when the timer fires.
            match next() {
                Some((at, due)) if at <= Instant::now() => self.handle(due),
                Some((at, _)) => tokio::select! {
                    () = sleep_until(at) => {}
                    () = until(|| next().is_some_and(|(other, _)| other < at)) => {}
                },
                None => until(|| next().is_some()).await,
            }
        }
    }

    fn next_due(&self) -> Option<(Instant, Due)> {
        let limits = self.work.limits;
        let after = |start: Option<Instant>, seconds: Option<u64>| start?.checked_add(Duration::from_secs(seconds?));
        let has_timed_out = self.timeout.get().is_some();
        let quiet_since = if self.conversation.is_open() { self.state.last_activity.get() } else { None };
        let abandoned_since = self.console.hung_up_at.get().zip(quiet_since).map(|(hung_up, quiet)| hung_up.max(quiet));
        let asked_at = if self.work.mode == Mode::Headless { self.conversation.oldest_question_at() } else { None };
        let background = self.conversation.background.borrow();
        let deadlines = [
            (if has_timed_out { None } else { after(self.clock_start.get(), limits.wall_clock) }, Due::WallClock),
            (if has_timed_out || asked_at.is_some() { None } else { after(quiet_since, limits.idle) }, Due::Idle),
            (after(abandoned_since, limits.abandoned), Due::Abandoned),
            (background.reminder_due(self.work.added.background_timeout), Due::Reminder),
            (after(background.awaited_since, self.work.added.background_timeout), Due::Background),
            (after(asked_at, Some(limits.answer)), Due::Answer),
            (self.conversation.give_up_at(), Due::GiveUp),
            (self.wrap_up_by.get(), Due::WrapUp),
        ];
        deadlines.into_iter().filter_map(|(at, due)| Some((at?, due))).min_by_key(|(at, _)| *at)
    }

    fn handle(&self, due: Due) {
        let limits = self.work.limits;
        match due {
            Due::WallClock => self.time_out("timed out after", limits.wall_clock.unwrap_or_default()),
            Due::Idle => self.time_out("timed out after being idle for", limits.idle.unwrap_or_default()),
            Due::Abandoned => self.state.stop("left idle after its terminal closed"),
            Due::Reminder => {
                let message = self.conversation.background.borrow_mut().take_reminder();
                self.conversation.deliver(Steering::Inform { message });
            }
            Due::Background => {
                let list = self.conversation.background.borrow().list();
                let limit = self.work.added.background_timeout.unwrap_or_default();
                let reason =
                    format!("{list} was still running {limit} s after the agent's last turn (BACKGROUND_TIMEOUT)");
                self.state.fail(&reason);
            }
            Due::Answer => {
                self.conversation.answer_oldest_question(Answer::Deny(format!(
                    "Nobody answered within {} seconds, so this is denied. Go on without it, or report what you need.",
                    limits.answer
                )));
            }
            Due::GiveUp => self.conversation.give_up(),
            Due::WrapUp => match self.timeout.get() {
                Some(reason) => self.state.fail(reason),
                None => self.state.stop("its wrap-up budget ran out"),
            },
        }
    }

    /// An agent that can be told gets a quarter as long again to wrap up. Any other is stopped at once.
    fn time_out(&self, what: &str, limit: u64) {
        let reason = format!("{what} {limit} s");
        self.output.record_line(&format!("[tommy] {reason}"));
        let _ = self.timeout.set(reason);
        let budget_seconds = (limit / 4).clamp(5, 60);
        let was_told = match self.conversation.deliver(Steering::WrapUp { budget_seconds, message: None }) {
            Delivery::Sent => true,
            Delivery::Queued => self.conversation.will_read_queue(),
            Delivery::Undeliverable => false,
        };
        self.wrap_up_within(if was_told { budget_seconds } else { 0 });
    }
}
