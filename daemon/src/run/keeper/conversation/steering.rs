//! How a steering message, or the answer to a question, reaches the agent.

use std::time::Duration;

use tokio::time::timeout;
use tommy_proto::{
    Code, Error, Result,
    ops::session::{Delivery, Steered, Steering},
};

use super::{Conversation, Progress, control_messages};
use crate::{
    base::agent::{Answer, as_message},
    harness::Interface,
    run::keeper::state::until,
};

/// tommy-orchestrator waits this long for a harness to join the control channel, and its callers rely on that.
const CONNECTION_WAIT: Duration = Duration::from_secs(5);
/// Limit (sessions): Steering messages that wait. A further one is reported as not delivered.
pub(super) const MOST_QUEUED: usize = 100;

impl Conversation {
    pub(crate) async fn steer(&self, steering: Steering, by_person: bool) -> Result<Steered> {
        let mut delivery = match &steering {
            Steering::Abort => {
                self.state.stop("stopped on request");
                Delivery::Sent
            }
            Steering::Answer { message } => {
                self.read_status_file();
                self.answer(message, by_person)?
            }
            Steering::WrapUp { .. } | Steering::Pivot { .. } | Steering::Inform { .. } => {
                self.deliver(steering.clone())
            }
        };
        let awaits_connection =
            || self.channels_are(|open| open.has_control && !open.has_hooks && open.control_peers.is_empty());
        if delivery == Delivery::Queued && awaits_connection() {
            let _ = timeout(CONNECTION_WAIT, until(|| !awaits_connection())).await;
            if self.channels_are(|open| !open.control_peers.is_empty()) {
                delivery = Delivery::Sent;
            }
        }
        let has_heard_hook = self.inner.borrow().last_hook_at.is_some();
        let harness_connected = self.channels_are(|open| {
            let has_protocol = open.driver.as_ref().is_some_and(|driver| driver.stdout_is_protocol());
            has_protocol || has_heard_hook || !open.control_peers.is_empty()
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

    /// Whether a queued message is likely to be read. A harness that has not joined its control channel may never join.
    pub(crate) fn will_read_queue(&self) -> bool {
        self.channels_are(|open| open.has_hooks || !open.has_control)
    }

    /// Returns whether anyone was there to take it.
    pub(crate) fn send_on_control_channel(&self, steering: &Steering) -> bool {
        let Some(message) = control_messages::write(steering) else { return false };
        let line = format!("{message}\n");
        self.channels_are(|open| open.control_peers.iter().filter(|peer| peer.send(line.clone()).is_ok()).count() > 0)
    }

    /// Uses the most direct channel there is. Unlike `send`, it wakes no idle agent.
    pub(crate) fn deliver(&self, steering: Steering) -> Delivery {
        let interrupts = matches!(steering, Steering::Pivot { .. });
        let mut delivery = match self.send_on_control_channel(&steering) {
            true => Delivery::Sent,
            false => self
                .with_driver(|driver, actions| driver.steer(&as_message(&wording(&steering)), interrupts, actions))
                .unwrap_or(Delivery::Undeliverable),
        };
        let mut inner = self.inner.borrow_mut();
        let may_be_read_later = match &inner.channels {
            Some(open) => open.has_hooks || (open.has_control && control_messages::write(&steering).is_some()),
            None => !inner.has_begun,
        };
        let has_room = inner.progress == Progress::Working && inner.queued.len() < MOST_QUEUED;
        if delivery == Delivery::Undeliverable && may_be_read_later && has_room {
            inner.queued.push(steering);
            delivery = Delivery::Queued;
        }
        drop(inner);
        self.publish_status();
        delivery
    }

    pub(super) fn deliver_queued(&self) {
        let queued = std::mem::take(&mut self.inner.borrow_mut().queued);
        for steering in queued {
            if self.deliver(steering) == Delivery::Undeliverable {
                self.output.record_line("[tommy] a queued steering message could not be delivered");
            }
        }
    }

    pub(super) fn answer(&self, message: &str, by_person: bool) -> Result<Delivery> {
        let oldest = self.inner.borrow().questions.front().map(|open| open.question.clone());
        let answer = match oldest {
            Some(question) if question.is_permission => permission_answer(message, by_person)?,
            Some(_) => Answer::Text(message.to_owned()),
            None => return self.answer_dialog(message, by_person).unwrap_or_else(|| self.answer_nothing(message)),
        };
        Ok(self.answer_oldest_question(answer))
    }

    /// An answer with no question to go to is passed on as a message, unless it was probably meant for a dialog.
    fn answer_nothing(&self, message: &str) -> Result<Delivery> {
        let inner = self.inner.borrow();
        let id = &self.id;
        let is_waiting_at_start = inner.obstacle.is_some() && inner.turn.by_hooks.is_none();
        if self.shown_question(&inner).is_some() || is_waiting_at_start {
            let problem = match self.work.added.interface {
                Interface::CodexAlone if !is_waiting_at_start => {
                    "started with these options, such as --profile or --add-dir, Codex takes answers only on its own screen"
                }
                _ => "the harness asks on its own screen, where Tommy presses no key",
            };
            return Err(Error::new(Code::Conflict, problem).next(format!("answer it there: `tommy attach {id}`")));
        }
        if inner.dialogs.has_had_any || inner.obstacle.is_some() {
            return Err(Error::new(Code::Conflict, format!("session {id} has no open question"))
                .next(format!("`tommy send {id} TEXT` sends it a message")));
        }
        drop(inner);
        Ok(self.deliver(Steering::Answer { message: message.to_owned() }))
    }

    pub(crate) fn answer_oldest_question(&self, answer: Answer) -> Delivery {
        let Some(open) = self.inner.borrow_mut().questions.pop_front() else { return Delivery::Undeliverable };
        let message = match &answer {
            Answer::Allow => "allowed".to_owned(),
            Answer::Deny(text) | Answer::Text(text) => text.clone(),
        };
        self.output.record_line(&format!("[answer] {message}"));
        self.state.note_activity();
        if open.from_control {
            return self.deliver(Steering::Answer { message });
        }
        self.with_driver(|driver, actions| driver.answer(&open.question.id, answer, actions));
        self.publish_status();
        Delivery::Sent
    }
}

/// Only a plain yes allows. Anything else is passed on as the reason for a denial.
pub(super) fn permission_answer(message: &str, by_person: bool) -> Result<Answer> {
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
