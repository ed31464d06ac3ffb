//! What the session is doing and what it last said, as `tommy ps` and the board show it.

use jiff::Timestamp;
use tommy_proto::{
    ops::{
        details::{Activity, Details, UsageLimit},
        session::Mode,
    },
    text,
};

use super::{Conversation, Inner};
use crate::{
    base::agent::{Failure, FailureKind},
    harness::Interface,
    run::keeper::events::LiveDetails,
    state::session::LONGEST_TITLE,
};

/// Limit (sessions): Bytes of a last answer in `tommy ps`. It is cut with `…`.
const LONGEST_ANSWER: usize = 8 << 10;
/// A text is cut to this before its secrets are removed, which leaves any secret at the final cut whole.
const LONGEST_REDACTED: usize = 64 << 10;

/// The state of the harness that is running.
#[derive(Default)]
pub(super) struct Turn {
    pub by_hooks: Option<Activity>,
    /// From Claude Code's status file or Codex's server. It outranks the hooks, which miss Esc and approvals.
    pub by_harness: Option<Activity>,
    pub is_running: bool,
}

/// What stays true when the harness has gone.
#[derive(Default)]
pub(super) struct Summary {
    own_title: Option<String>,
    first_prompt: Option<String>,
    last_answer: Option<String>,
    pub usage_limit: Option<UsageLimit>,
}

impl Summary {
    /// A resumed session goes on with the title and the last answer that it had.
    pub(super) fn continuing(earlier: &Details) -> Self {
        Self { first_prompt: earlier.title.clone(), last_answer: earlier.last_answer.clone(), ..Self::default() }
    }
}

impl Conversation {
    /// Whether the agent has been prompted, and has neither stopped, failed nor been interrupted since.
    pub(crate) fn is_in_turn(&self) -> bool {
        self.inner.borrow().turn.is_running
    }

    pub(super) fn start_turn(&self) {
        let mut inner = self.inner.borrow_mut();
        inner.turn.is_running = true;
        inner.turn.by_hooks = Some(Activity::Working);
        inner.obstacle = None;
        inner.summary.usage_limit = None;
    }

    pub(super) fn end_turn(&self) {
        let mut inner = self.inner.borrow_mut();
        inner.turn.is_running = false;
        inner.turn.by_hooks = Some(Activity::Idle);
        inner.obstacle = None;
    }

    /// `cause` is the harness's shortest name for the failure.
    pub(super) fn fail_turn(&self, cause: &str, failure: &Failure) {
        self.end_turn();
        // A headless run goes on to fail, retry or move, and its driver knows why.
        if self.work.mode == Mode::Interactive {
            self.inner.borrow_mut().obstacle = Some(format!("its last turn failed: {cause}"));
            self.note_failure(failure);
        }
    }

    pub(super) fn note_failure(&self, failure: &Failure) {
        if failure.kind == FailureKind::UsageLimit {
            let mut limit = UsageLimit::default();
            limit.message = self.to_show(&failure.reason, LONGEST_ANSWER);
            limit.resets_at = failure.resets_at;
            self.inner.borrow_mut().summary.usage_limit = Some(limit);
        }
    }

    pub(super) fn note_title(&self, title: Option<&str>) {
        self.inner.borrow_mut().summary.own_title = title.and_then(|title| self.as_title(title));
    }

    pub(super) fn note_prompt(&self, prompt: &str) {
        let summary = &mut self.inner.borrow_mut().summary;
        if summary.first_prompt.is_none() && self.work.mode == Mode::Interactive {
            summary.first_prompt = self.as_title(prompt);
        }
    }

    pub(super) fn note_answer(&self, answer: &str) {
        if !answer.trim().is_empty() {
            self.inner.borrow_mut().summary.last_answer = Some(self.to_show(answer.trim(), LONGEST_ANSWER));
        }
    }

    /// The harness has exchanged its conversation for another.
    pub(super) fn forget_conversation(&self) {
        let mut inner = self.inner.borrow_mut();
        inner.summary = Summary { usage_limit: inner.summary.usage_limit.take(), ..Summary::default() };
    }

    /// A user's or a model's words, with no secret and nothing that could drive a terminal.
    pub(super) fn to_show(&self, words: &str, max_bytes: usize) -> String {
        let words = text::clip(words, LONGEST_REDACTED);
        text::clip(&text::printable(&self.output.redactor.redact(&words)), max_bytes)
    }

    fn as_title(&self, words: &str) -> Option<String> {
        Some(text::one_line(&self.to_show(words, LONGEST_ANSWER), LONGEST_TITLE)).filter(|title| !title.is_empty())
    }

    pub(super) fn activity(&self, inner: &Inner) -> Option<Activity> {
        let has_protocol = inner.channels.as_ref()?.driver.as_ref().is_some_and(|driver| driver.stdout_is_protocol());
        match self.work.mode {
            _ if self.shown_question(inner).is_some() => Some(Activity::Asking),
            Mode::Headless if has_protocol => Some(Activity::Working),
            Mode::Headless => inner.turn.by_hooks.or(Some(Activity::Working)),
            // Without a server, Codex does not say whether a failed request has ended its turn.
            Mode::Interactive if self.work.added.interface == Interface::CodexAlone && inner.obstacle.is_some() => None,
            Mode::Interactive => inner.turn.by_harness.or(inner.turn.by_hooks),
        }
    }

    pub(super) fn live_details(&self, inner: &Inner, before: Option<&LiveDetails>) -> LiveDetails {
        let activity = self.activity(inner);
        let activity_since = match before {
            Some(before) if before.activity == activity => before.activity_since,
            _ => activity.map(|_| Timestamp::now()),
        };
        let Summary { own_title, first_prompt, last_answer, usage_limit } = &inner.summary;
        let question = self.shown_question(inner);
        let mut details = LiveDetails { activity, activity_since, question, ..LiveDetails::default() };
        details.usage_limit.clone_from(usage_limit);
        // These are stored, and a session that is off the record leaves none of its words.
        if !self.work.added.is_off_record {
            details.title = own_title.as_ref().or(first_prompt.as_ref()).cloned();
            details.last_answer.clone_from(last_answer);
        }
        details
    }
}
