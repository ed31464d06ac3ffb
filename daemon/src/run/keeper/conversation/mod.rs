//! Talking with the agent, through its protocol, its hooks or the control channel: what it says, and what it asks.

mod activity;
mod allowed;
mod background;
pub(super) mod claude_status;
pub(super) mod codex_relay;
pub(super) mod control;
mod control_messages;
mod dialogs;
pub(super) mod headless;
pub(super) mod hooks;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod messages;
pub(super) mod screen_dialogs;
mod steering;
pub(super) mod without_hooks;

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
};

use activity::{Summary, Turn};
use background::BackgroundCommands;
use claude_status::StatusFile;
use dialogs::Dialogs;
use messages::Messages;
use tokio::{sync::mpsc::UnboundedSender, time::Instant};
use tommy_proto::{SessionId, ops::session::Steering, text};

use super::{
    events::{Event, EventLog},
    protocol::ExtendedWork,
    record::output::Recorder,
    state::{RunState, wake},
    terminal::Console,
};
use crate::{
    base::agent::{Action, AgentEvent, Answer, Driver, Failure, FailureKind, Question},
    harness::Invocation,
};

/// Limit (sessions): Open questions. A further one only shows in the output.
const MOST_OPEN_QUESTIONS: usize = 100;

pub(crate) struct Conversation {
    id: SessionId,
    work: &'static ExtendedWork,
    state: &'static RunState,
    events: &'static EventLog,
    output: &'static Recorder,
    console: &'static Console,
    inner: RefCell<Inner>,
    /// Of the questions and messages so far.
    last_number: Cell<u64>,
    pub background: RefCell<BackgroundCommands>,
}

#[derive(Default)]
struct Inner {
    /// `None` while no harness is running.
    channels: Option<Channels>,
    progress: Progress,
    has_begun: bool,
    /// Messages that no channel has taken yet.
    queued: Vec<Steering>,
    /// Oldest first.
    questions: VecDeque<OpenQuestion>,
    dialogs: Dialogs,
    /// What blocks an interactive harness that is no question: a failed request, or a dialog at its start.
    obstacle: Option<String>,
    messages: Messages,
    turn: Turn,
    summary: Summary,
    /// `None` until a hook has fired, which shows that the harness is past its first dialogs.
    last_hook_at: Option<Instant>,
    status_file: Option<StatusFile>,
    /// Reaches the server of the conversation that Codex shows.
    codex: Option<UnboundedSender<codex_relay::Order>>,
    /// When to stop waiting for a harness that is retrying in silence.
    give_up_at: Option<Instant>,
}

impl Inner {
    /// Whether a hook or Codex's server has told of anything yet.
    fn has_reported(&self) -> bool {
        self.last_hook_at.is_some() || self.codex.is_some()
    }
}

/// The ways in which the running harness can be reached.
#[derive(Default)]
pub(crate) struct Channels {
    driver: Option<Box<dyn Driver>>,
    stdin: Option<UnboundedSender<Vec<u8>>>,
    has_hooks: bool,
    has_control: bool,
    control_peers: Vec<UnboundedSender<String>>,
}

impl Channels {
    pub(super) fn new(invocation: &Invocation) -> Self {
        Self { has_hooks: invocation.has_hooks, has_control: invocation.control_channel, ..Self::default() }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Progress {
    #[default]
    Working,
    Done,
    GaveUp,
}

struct OpenQuestion {
    number: u64,
    question: Question,
    from_control: bool,
    asked_at: Instant,
}

impl Conversation {
    pub(super) fn new(
        id: SessionId,
        work: &'static ExtendedWork,
        state: &'static RunState,
        events: &'static EventLog,
        output: &'static Recorder,
        console: &'static Console,
    ) -> Self {
        let inner = Inner { summary: Summary::continuing(&work.added.earlier), ..Inner::default() }.into();
        Self { id, work, state, events, output, console, inner, last_number: 0.into(), background: RefCell::default() }
    }

    pub(super) fn open(&self, channels: Channels) {
        let mut inner = self.inner.borrow_mut();
        inner.channels = Some(channels);
        inner.progress = Progress::Working;
        inner.has_begun = true;
        inner.summary.usage_limit = None;
        drop(inner);
        self.state.note_activity();
        self.with_driver(|driver, actions| driver.start(actions));
        self.deliver_queued();
        self.publish_status();
    }

    /// Returns why the harness failed, if it did. `exit_code` is `None` if the keeper had to end it.
    pub(super) fn close(&self, exit_code: Option<i32>, error_tail: &str) -> Option<Failure> {
        let verdict = self.with_driver(|driver, actions| driver.finish(exit_code, error_tail, actions));
        if let Some(Some(failure)) = &verdict {
            self.note_failure(failure);
        }
        let summary = std::mem::take(&mut self.inner.borrow_mut().summary);
        let earlier = self.inner.replace(Inner { has_begun: true, summary, ..Inner::default() });
        self.background.take();
        let undelivered = earlier.queued.len() + earlier.messages.waiting.len();
        if undelivered > 0 {
            let line = format!("[tommy] the harness ended with {undelivered} steering message(s) undelivered");
            self.output.record_line(&line);
        }
        self.publish_status();
        verdict.unwrap_or_else(|| {
            let code = exit_code.filter(|&code| code != 0)?;
            Some(Failure::new(FailureKind::Other, format!("the harness exited with code {code}")))
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.inner.borrow().channels.is_some()
    }

    pub(super) fn progress(&self) -> Progress {
        self.inner.borrow().progress
    }

    pub(super) fn oldest_question_at(&self) -> Option<Instant> {
        self.inner.borrow().questions.front().map(|open| open.asked_at)
    }

    pub(super) fn give_up_at(&self) -> Option<Instant> {
        self.inner.borrow().give_up_at
    }

    pub(super) fn give_up(&self) {
        let mut inner = self.inner.borrow_mut();
        inner.give_up_at = None;
        inner.progress = Progress::GaveUp;
        wake();
    }

    /// False while no harness is running.
    fn channels_are(&self, test: impl FnOnce(&Channels) -> bool) -> bool {
        self.inner.borrow().channels.as_ref().is_some_and(test)
    }

    fn next_number(&self) -> u64 {
        self.last_number.update(|number| number + 1);
        self.last_number.get()
    }

    /// Call this after every change of state. A change may also have opened a way for a waiting message.
    pub(super) fn publish_status(&self) {
        self.deliver_messages();
        let inner = self.inner.borrow();
        self.console.draft.borrow_mut().menu = inner.claude_dialog();
        self.events.update_status(|status| {
            status.blocked_on = self.question_as_reason(&inner).or_else(|| inner.obstacle.clone());
            status.queued_messages = (inner.queued.len() + inner.messages.waiting.len()) as u32;
            status.added.live = Some(self.live_details(&inner, status.added.live.as_ref()));
            status.added.own_model = inner.channels.as_ref().and_then(|open| open.driver.as_ref()?.own_model());
        });
    }

    /// Calls the driver, if there is one, and carries out the actions that it asks for.
    fn with_driver<T>(&self, call: impl FnOnce(&mut dyn Driver, &mut Vec<Action>) -> T) -> Option<T> {
        let mut actions = Vec::new();
        let mut inner = self.inner.borrow_mut();
        let driver = inner.channels.as_mut()?.driver.as_deref_mut()?;
        let result = call(driver, &mut actions);
        let is_protocol = driver.stdout_is_protocol();
        let awaited = driver.awaited_commands();
        let quota = driver.take_quota();
        drop(inner);
        if !quota.is_empty() {
            self.events.append_quota(quota);
        }
        actions.into_iter().for_each(|action| self.carry_out(action, is_protocol));
        self.background.borrow_mut().set(awaited, self.output);
        Some(result)
    }

    fn carry_out(&self, action: Action, is_protocol: bool) {
        if let Action::Emit(event) = action {
            if matches!(&event, AgentEvent::Question(question) if self.grant_if_allowed(question)) {
                return;
            }
            if is_protocol && let Some(line) = render(&event) {
                self.output.record_line(&line);
            }
            return self.on_event(event, false);
        }
        let inner = &mut *self.inner.borrow_mut();
        let Some(Channels { stdin, .. }) = &mut inner.channels else { return };
        match action {
            Action::Send(line) => drop(stdin.as_ref().map(|stdin| stdin.send((line + "\n").into_bytes()))),
            Action::CloseStdin => *stdin = None,
            Action::Done => {
                *stdin = None;
                inner.progress = Progress::Done;
            }
            Action::GiveUpAfter(delay) => inner.give_up_at = delay.map(|delay| Instant::now() + delay),
            Action::GiveUp | Action::Emit(_) => inner.progress = Progress::GaveUp,
        }
        wake();
    }

    /// Returns whether it answered the question.
    fn grant_if_allowed(&self, question: &Question) -> bool {
        let command = self.with_driver(|driver, _| driver.requested_command(&question.id)).flatten();
        let is_allowed = command.is_some_and(|command| allowed::is_allowed(&self.work.added.allowed, &command));
        if is_allowed {
            self.output.record_line(&format!("[allowed] {}", question.text));
            self.with_driver(|driver, actions| driver.answer(&question.id, Answer::Allow, actions));
        }
        is_allowed
    }

    fn on_event(&self, event: AgentEvent, from_control: bool) {
        if let AgentEvent::Result { text } = &event {
            self.note_answer(text);
        }
        let mut inner = self.inner.borrow_mut();
        match &event {
            AgentEvent::Question(question) if inner.questions.len() < MOST_OPEN_QUESTIONS => {
                let open = OpenQuestion {
                    number: self.next_number(),
                    question: question.clone(),
                    from_control,
                    asked_at: Instant::now(),
                };
                inner.questions.push_back(open);
            }
            AgentEvent::Withdrawn { id } => inner.questions.retain(|open| open.question.id != *id),
            _ => {}
        }
        drop(inner);
        self.events.append(Event::Agent { what: event });
        self.publish_status();
    }
}

fn describe(question: &str, options: &[String], is_permission: bool) -> String {
    let kind = if is_permission { "asks permission" } else { "asks" };
    let options = if options.is_empty() { String::new() } else { format!(" ({})", options.join(" / ")) };
    text::clip(&format!("{kind}: {question}{options}"), 2000)
}

fn render(event: &AgentEvent) -> Option<String> {
    match event {
        AgentEvent::Text { text } => Some(text.clone()),
        AgentEvent::ToolCall { name, summary, .. } => Some(format!("[tool] {name} {summary}")),
        AgentEvent::Question(Question { text, options, is_permission, .. }) => {
            Some(format!("[blocked] {}", describe(text, options, *is_permission)))
        }
        AgentEvent::Notice { text } => Some(format!("[notice] {text}")),
        // A result repeats the last text.
        _ => None,
    }
}
