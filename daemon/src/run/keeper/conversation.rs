//! Talking with the agent: what it says, what it asks, and how a message reaches it.

use std::{collections::VecDeque, time::Duration};

use tokio::{
    sync::mpsc::UnboundedSender,
    time::{Instant, timeout},
};
use tommy_proto::{
    Code, Error, Result,
    ops::session::{Delivery, Mode, Steered, Steering},
    text,
};

use super::{Interruption, Keeper, background::Awaited, control, events::Event};
use crate::base::agent::{Action, AgentEvent, Answer, Driver, Failure, Question, as_message};

/// tommy-orchestrator waits this long for a harness to join the control channel, and its callers rely on that.
const CONNECTION_WAIT: Duration = Duration::from_secs(5);
/// Limit (sessions): Steering messages that wait. A further one is reported as not delivered.
const MOST_WAITING: usize = 100;
/// Limit (sessions): Open questions. A further one only shows in the output.
const MOST_OPEN_QUESTIONS: usize = 100;

#[derive(Default)]
pub(super) struct Conversation {
    /// `None` while no harness is running.
    pub channels: Option<Channels>,
    pub progress: Progress,
    has_begun: bool,
    /// Messages that no channel has taken yet.
    pub waiting: Vec<Steering>,
    /// Oldest first.
    pub questions: VecDeque<OpenQuestion>,
    /// What an interactive harness is asking on its own screen.
    pub dialog: Option<String>,
    pub last_activity: Option<Instant>,
    /// When to stop waiting for a harness that is retrying in silence.
    pub give_up_at: Option<Instant>,
    /// When a wrap-up's budget ends.
    pub wrap_up_by: Option<Instant>,
    /// The limit that the run has passed. It fails the session even if the agent then finishes.
    pub overrun: Option<Failure>,
    pub awaited: Awaited,
}

#[derive(Default)]
pub(super) struct Channels {
    pub driver: Option<Box<dyn Driver>>,
    pub stdin: Option<UnboundedSender<Vec<u8>>>,
    pub has_hooks: bool,
    pub has_control: bool,
    pub control_peers: Vec<control::Peer>,
    /// Whether any hook has fired, which shows that the harness is past its first dialogs.
    pub heard_hook: bool,
    /// Whether the last hook leaves the agent at work, and not waiting for its user.
    pub is_in_turn: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Progress {
    #[default]
    Working,
    Done,
    GaveUp,
}

pub(super) struct OpenQuestion {
    pub question: Question,
    pub from_control: bool,
    pub asked: Instant,
}

impl Conversation {
    /// What the session is blocked on, and how many messages wait.
    pub(super) fn status(&self) -> (Option<String>, u32) {
        let asked = self.questions.front().map(|open| describe(&open.question));
        (asked.or_else(|| self.dialog.clone()), self.waiting.len() as u32)
    }

    pub(super) fn own_model(&self) -> Option<String> {
        self.channels.as_ref()?.driver.as_ref()?.own_model()
    }
}

impl Keeper {
    pub(super) fn open_conversation(&self, channels: Channels) {
        let waiting = {
            let mut conversation = self.conversation.borrow_mut();
            (conversation.channels, conversation.progress) = (Some(channels), Progress::Working);
            conversation.has_begun = true;
            std::mem::take(&mut conversation.waiting)
        };
        self.note_activity();
        self.drive(|driver, actions| driver.start(actions));
        self.deliver_again(waiting);
    }

    pub(super) fn close_conversation(&self) {
        let mut conversation = self.conversation.borrow_mut();
        (conversation.channels, conversation.dialog, conversation.give_up_at) = (None, None, None);
        conversation.questions.clear();
        conversation.awaited = Awaited::default();
        let undelivered = std::mem::take(&mut conversation.waiting).len();
        drop(conversation);
        if undelivered > 0 {
            self.record_line(&format!("[tommy] the harness ended with {undelivered} steering message(s) undelivered"));
        }
        self.publish_status();
    }

    pub(super) fn note_activity(&self) {
        self.conversation.borrow_mut().last_activity = Some(Instant::now());
    }

    pub(super) fn is_wrapping_up(&self) -> bool {
        self.conversation.borrow().wrap_up_by.is_some()
    }

    /// Gives the driver a turn, if there is one, and does what it asks.
    pub(super) fn drive<T>(&self, turn: impl FnOnce(&mut dyn Driver, &mut Vec<Action>) -> T) -> Option<T> {
        let mut actions = Vec::new();
        let mut conversation = self.conversation.borrow_mut();
        let driver = conversation.channels.as_mut()?.driver.as_deref_mut()?;
        let (result, is_protocol) = (turn(driver, &mut actions), driver.stdout_is_protocol());
        let awaited = driver.awaited_commands();
        drop(conversation);
        actions.into_iter().for_each(|action| self.act(action, is_protocol));
        self.await_commands(awaited);
        Some(result)
    }

    fn act(&self, action: Action, is_protocol: bool) {
        if let Action::Emit(event) = action {
            if matches!(&event, AgentEvent::Question(question) if self.grant_if_allowed(question)) {
                return;
            }
            if let Some(line) = render(&event).filter(|_| is_protocol) {
                self.record_line(&line);
            }
            return self.hear(event, false);
        }
        let conversation = &mut *self.conversation.borrow_mut();
        let Some(Channels { stdin, .. }) = &mut conversation.channels else { return };
        match action {
            Action::Send(line) => drop(stdin.as_ref().map(|stdin| stdin.send((line + "\n").into_bytes()))),
            Action::CloseStdin => *stdin = None,
            Action::Done => (*stdin, conversation.progress) = (None, Progress::Done),
            Action::GiveUpAfter(patience) => {
                conversation.give_up_at = patience.map(|patience| Instant::now() + patience)
            }
            Action::GiveUp | Action::Emit(_) => conversation.progress = Progress::GaveUp,
        }
        self.wake();
    }

    pub(super) fn hear(&self, event: AgentEvent, from_control: bool) {
        let mut conversation = self.conversation.borrow_mut();
        match &event {
            AgentEvent::Question(question) if conversation.questions.len() < MOST_OPEN_QUESTIONS => {
                let open = OpenQuestion { question: question.clone(), from_control, asked: Instant::now() };
                conversation.questions.push_back(open);
            }
            AgentEvent::Withdrawn { id } => conversation.questions.retain(|open| open.question.id != *id),
            _ => {}
        }
        drop(conversation);
        self.log(Event::Agent { what: event });
        self.publish_status();
    }

    pub(super) async fn steer(&self, steering: Steering, by_person: bool) -> Result<Steered> {
        let mut delivery = match &steering {
            Steering::Abort => {
                self.interrupt(Interruption::Stopped("stopped on request".into()));
                Delivery::Sent
            }
            Steering::Answer { message } => self.answer(message, by_person)?,
            Steering::WrapUp { budget_seconds, .. } => {
                self.limit_wrap_up(Duration::from_secs(*budget_seconds));
                self.deliver(steering.clone())
            }
            Steering::Pivot { .. } | Steering::Inform { .. } => self.deliver(steering.clone()),
        };
        let channels = |has: fn(&Channels) -> bool| self.conversation.borrow().channels.as_ref().is_some_and(has);
        let awaits_connection =
            || channels(|open| open.has_control && !open.has_hooks && open.control_peers.is_empty());
        if delivery == Delivery::Queued && awaits_connection() {
            let _ = timeout(CONNECTION_WAIT, self.until(|| !awaits_connection())).await;
            if channels(|open| !open.control_peers.is_empty()) {
                delivery = Delivery::Sent;
            }
        }
        let harness_connected = channels(|open| {
            let has_protocol = open.driver.as_ref().is_some_and(|driver| driver.stdout_is_protocol());
            has_protocol || open.heard_hook || !open.control_peers.is_empty()
        });
        let note = match delivery {
            Delivery::Sent => None,
            Delivery::Queued if awaits_connection() => Some("the harness has not joined the control channel"),
            Delivery::Queued => Some("the agent gets it at its next step"),
            Delivery::Undeliverable => Some("the harness has no way to take a message now"),
        };
        let note = note.map(|note| match &steering {
            Steering::WrapUp { budget_seconds, .. } => {
                format!("{note}; it is stopped in {budget_seconds} s regardless")
            }
            _ => note.to_owned(),
        });
        Ok(Steered { delivery, harness_connected, note })
    }

    /// A later wrap-up can shorten the budget, but never lengthen it.
    pub(super) fn limit_wrap_up(&self, budget: Duration) {
        let by = Instant::now() + budget.min(Duration::from_secs(365 * 86_400));
        let mut conversation = self.conversation.borrow_mut();
        conversation.wrap_up_by = Some(conversation.wrap_up_by.map_or(by, |earlier| earlier.min(by)));
        self.wake();
    }

    /// Uses the most direct channel there is. It never types into a terminal, where the user may be mid-line.
    pub(super) fn deliver(&self, steering: Steering) -> Delivery {
        let interrupts = matches!(steering, Steering::Pivot { .. });
        let mut delivery = match control::send(self, &steering) {
            true => Delivery::Sent,
            false => self
                .drive(|driver, actions| driver.steer(&as_message(&wording(&steering)), interrupts, actions))
                .unwrap_or(Delivery::Undeliverable),
        };
        let mut conversation = self.conversation.borrow_mut();
        let may_come = match &conversation.channels {
            Some(open) => open.has_hooks || (open.has_control && control::message(&steering).is_some()),
            None => !conversation.has_begun,
        };
        let has_room = conversation.progress == Progress::Working && conversation.waiting.len() < MOST_WAITING;
        if delivery == Delivery::Undeliverable && may_come && has_room {
            conversation.waiting.push(steering);
            delivery = Delivery::Queued;
        }
        drop(conversation);
        self.publish_status();
        delivery
    }

    pub(super) fn deliver_again(&self, waiting: Vec<Steering>) {
        for steering in waiting {
            if self.deliver(steering) == Delivery::Undeliverable {
                self.record_line("[tommy] a queued steering message could not be delivered");
            }
        }
    }

    fn answer(&self, message: &str, by_person: bool) -> Result<Delivery> {
        let oldest = self.conversation.borrow().questions.front().map(|open| open.question.clone());
        let answer = match oldest {
            Some(question) if question.is_permission => permission_answer(message, by_person)?,
            Some(_) => Answer::Text(message.to_owned()),
            None if self.work.mode == Mode::Interactive && self.conversation.borrow().dialog.is_some() => {
                return Err(Error::new(
                    Code::Conflict,
                    "the harness asks on its own screen, where Tommy presses no key",
                )
                .next(format!("answer it there: `tommy attach {}`", self.id)));
            }
            None => return Ok(self.deliver(Steering::Answer { message: message.to_owned() })),
        };
        Ok(self.settle_oldest_question(answer))
    }

    pub(super) fn settle_oldest_question(&self, answer: Answer) -> Delivery {
        let Some(open) = self.conversation.borrow_mut().questions.pop_front() else { return Delivery::Undeliverable };
        let message = match &answer {
            Answer::Allow => "allowed".to_owned(),
            Answer::Deny(text) | Answer::Text(text) => text.clone(),
        };
        self.record_line(&format!("[answer] {message}"));
        self.note_activity();
        if open.from_control {
            return self.deliver(Steering::Answer { message });
        }
        self.drive(|driver, actions| driver.answer(&open.question.id, answer, actions));
        self.publish_status();
        Delivery::Sent
    }
}

/// Only a plain yes allows. Anything else is passed on as the reason for a denial.
fn permission_answer(message: &str, by_person: bool) -> Result<Answer> {
    let word = message.trim().trim_end_matches(['.', '!']).to_lowercase();
    match ["y", "yes", "ok", "allow", "approve", "accept"].contains(&word.as_str()) {
        true if by_person => Ok(Answer::Allow),
        true => Err(Error::new(Code::Refused, "only a person may grant a permission request")
            .next("ask the user to run `tommy steer ID answer yes` in a terminal; an agent can only deny it")),
        false => Ok(Answer::Deny(format!("Denied: {message}"))),
    }
}

/// A steering message as the model reads it.
pub(super) fn wording(steering: &Steering) -> String {
    match steering {
        Steering::WrapUp { budget_seconds, message } => format!(
            "Wrap up now: this run will be stopped in {budget_seconds} seconds. Start nothing new, leave the files in a \
             consistent state, and report what is done and what is left. {}",
            message.as_deref().unwrap_or_default()
        ),
        Steering::Pivot { message } => {
            format!("Change of plan. Drop what you were doing, and do this instead: {message}")
        }
        Steering::Answer { message } | Steering::Inform { message } => message.clone(),
        Steering::Abort => "Stop now.".to_owned(),
    }
}

fn describe(question: &Question) -> String {
    let kind = if question.is_permission { "asks permission" } else { "asks" };
    let options =
        if question.options.is_empty() { String::new() } else { format!(" ({})", question.options.join(" / ")) };
    text::clip(&format!("{kind}: {}{options}", question.text), 2000)
}

fn render(event: &AgentEvent) -> Option<String> {
    match event {
        AgentEvent::Text { text } => Some(text.clone()),
        AgentEvent::ToolCall { name, summary, .. } => Some(format!("[tool] {name} {summary}")),
        AgentEvent::Question(question) => Some(format!("[blocked] {}", describe(question))),
        AgentEvent::Notice { text } => Some(format!("[notice] {text}")),
        // A result repeats the last text.
        _ => None,
    }
}
