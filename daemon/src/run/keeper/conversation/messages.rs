//! How `tommy send` reaches an agent: as the user's own message where there is a way, and otherwise through a hook.

use std::{collections::VecDeque, time::Duration};

use tokio::{sync::oneshot, time::timeout};
use tommy_proto::{
    ops::{
        details::Activity,
        hook::{ExtendedHookReply, HookEvent},
        message::Receipt,
        session::{Delivery, Mode, Steering},
    },
    text,
};

use super::{Conversation, Inner, codex_relay::Order, steering::MOST_QUEUED};
use crate::{base::agent::as_message, harness::Interface, run::keeper::state::until};

/// A harness that has just started, or just stopped, gets this long to show that it can take a message.
const READINESS_WAIT: Duration = Duration::from_secs(2);
/// Claude Code also has to settle before anything is typed.
const CLAUDE_READINESS_WAIT: Duration = Duration::from_secs(8);
/// Claude Code and Codex cut what a hook adds to a step at about 10 KB, and the daemon adds to it too.
/// Limit (sessions): Bytes of messages that Claude Code gets at one step. The rest arrives when its turn ends.
const LONGEST_AT_A_STEP: usize = 6000;
/// A terminal that edits lines itself takes none that is much longer.
const LONGEST_TYPED_LINE: usize = 1000;
/// Typed in place of a message that cannot or may not be. The hook of this prompt then carries the message.
const WAKING_PROMPT: &str = "A message has arrived through Tommy. Act on it.";

#[derive(Default)]
pub(super) struct Messages {
    /// Oldest first.
    pub waiting: VecDeque<Message>,
    /// Claude Code's hook that waits in the background. Its reply starts a turn.
    pub waker: Option<oneshot::Sender<ExtendedHookReply>>,
    /// Claude Code has ended its turn, but calls itself busy while its subagents work on.
    pub awaits_subagents: bool,
    pub has_stopped_before: bool,
    /// The agent has been woken, and its turn has not begun yet.
    waking: Option<Waking>,
    /// The number of the last message that woke the agent but could not pass for the user's.
    last_as_notice: u64,
}

pub(super) struct Message {
    number: u64,
    text: String,
    by_person: bool,
}

#[derive(Default)]
struct Waking {
    typed_bytes: usize,
    /// The message, if it was typed itself.
    typed: Option<Message>,
    /// A dialog has opened in place of the turn, so it may have swallowed the keys.
    has_met_dialog: bool,
}

impl Messages {
    pub(super) fn note_dialog(&mut self) {
        if let Some(waking) = &mut self.waking {
            waking.has_met_dialog = true;
        }
    }

    pub(super) fn note_awake(&mut self) {
        self.waking = None;
    }
}

impl Message {
    fn as_notice(&self) -> String {
        if self.by_person {
            format!("The user sent this message through Tommy: {}", self.text)
        } else {
            notice(&self.text)
        }
    }

    fn as_prompt(&self) -> String {
        if self.by_person { self.text.clone() } else { self.as_notice() }
    }
}

pub(super) fn notice(text: &str) -> String {
    format!("A message for this session, sent through Tommy: {text}")
}

impl Conversation {
    pub(crate) async fn send(&self, text: String, by_person: bool) -> Receipt {
        let number = self.next_number();
        let message = Message { number, text, by_person };
        if self.work.mode == Mode::Headless {
            return self.send_headless(&message);
        }
        let has_hooks = || !self.inner.borrow().has_begun || self.channels_are(|open| open.has_hooks);
        if timeout(READINESS_WAIT, until(has_hooks)).await.is_err() {
            let note = format!("its harness calls no hooks, so type the message there: `tommy attach {}`", self.id);
            return Receipt::new(Delivery::Undeliverable, Some(&note));
        }
        if self.inner.borrow().messages.waiting.len() >= MOST_QUEUED {
            return Receipt::new(Delivery::Undeliverable, Some("too many messages are waiting already"));
        }
        self.read_status_file();
        let was_in_turn = self.is_in_turn();
        self.inner.borrow_mut().messages.waiting.push_back(message);
        self.publish_status();

        let is_waiting = || self.inner.borrow().messages.waiting.iter().any(|message| message.number == number);
        let is_idle = || self.activity(&self.inner.borrow()).is_none_or(|activity| activity == Activity::Idle);
        let is_notice = || self.inner.borrow().messages.last_as_notice == number;
        let is_claude = self.inner.borrow().status_file.is_some();
        let patience = if is_claude { CLAUDE_READINESS_WAIT } else { READINESS_WAIT };
        let _ = timeout(patience, until(|| !is_waiting() || is_notice() || !is_idle())).await;
        let (delivery, note) = match () {
            _ if is_notice() && by_person => (Delivery::Sent, Some(self.why_not_typed())),
            _ if is_notice() => (Delivery::Sent, None),
            _ if is_waiting() && is_idle() => (Delivery::Queued, Some(self.why_not_woken())),
            _ if is_waiting() && self.shown_question(&self.inner.borrow()).is_some() => {
                (Delivery::Queued, Some("the agent gets it once its question is answered"))
            }
            _ if is_waiting() || was_in_turn => (Delivery::Queued, Some("the agent gets it at its next step")),
            _ => (Delivery::Sent, None),
        };
        Receipt::new(delivery, note)
    }

    fn send_headless(&self, message: &Message) -> Receipt {
        let delivery = self.deliver(Steering::Inform { message: message.as_prompt() });
        let note = match delivery {
            Delivery::Sent => None,
            Delivery::Queued => Some("the agent gets it at its next step"),
            Delivery::Undeliverable => Some("the harness has no way to take a message now"),
        };
        Receipt::new(delivery, note)
    }

    fn why_not_typed(&self) -> &'static str {
        match self.console.draft.borrow().is_empty() {
            true => "it arrives through a hook, so the model does not take it for your own word",
            false => "keys were pressed in its terminal, so it arrives through a hook, and not as your own word",
        }
    }

    fn why_not_woken(&self) -> &'static str {
        match self.console.draft.borrow().is_empty() {
            true => "the harness is not ready for it; the agent gets it when it is, or with its next prompt",
            false => "keys were pressed in its terminal, so the agent gets it with its next prompt",
        }
    }

    /// Passes on what can be passed on now. It is tried after every change of state.
    pub(super) fn deliver_messages(&self) {
        let inner = &mut *self.inner.borrow_mut();
        while let Some(message) = inner.messages.waiting.front()
            && inner.order_codex(Order::Say(message.as_prompt()))
        {
            inner.messages.waiting.pop_front();
        }
        if self.awaits_prompt(inner)
            && let Some(waking) = inner.messages.waking.take_if(|waking| waking.has_met_dialog)
            && let Some(swallowed) = waking.typed
        {
            inner.messages.waiting.push_front(swallowed);
        }
        let is_at_rest = !inner.turn.is_running && inner.messages.waking.is_none() && inner.dialogs.open.is_empty();
        if !inner.messages.waiting.is_empty() && is_at_rest && self.shown_question(inner).is_none() {
            inner.messages.waking = self.wake_by_typing(inner).or_else(|| self.wake_by_hook(inner));
        }
    }

    /// Whether the harness itself says that it waits for a prompt. Its first hook shows that its first dialogs are past.
    fn awaits_prompt(&self, inner: &Inner) -> bool {
        let last_activity = self.state.last_activity.get();
        let is_idle_by_hooks = inner.turn.by_hooks == Some(Activity::Idle);
        match (&self.work.added.interface, &inner.status_file) {
            (Interface::Absent | Interface::Codex { .. }, _) => false,
            (Interface::Claude { .. }, Some(file)) if !inner.has_reported() => {
                file.awaits_prompt(last_activity) && inner.obstacle.is_none()
            }
            (Interface::Claude { .. }, Some(file)) => is_idle_by_hooks && file.awaits_prompt(last_activity),
            (Interface::Claude { .. }, None) => is_idle_by_hooks && inner.messages.has_stopped_before,
            (Interface::CodexAlone | Interface::Other, _) => is_idle_by_hooks,
        }
    }

    fn wake_by_typing(&self, inner: &mut Inner) -> Option<Waking> {
        if !self.awaits_prompt(inner) || !self.console.draft.borrow().is_empty() {
            return None;
        }
        let message = inner.messages.waiting.front()?;
        // With its hooks turned off, a harness has no other way to take what is not the user's.
        if (message.by_person || !inner.has_reported())
            && let Some(keys) = keys_for(&message.as_prompt(), self.console.takes_pastes())
        {
            return Some(Waking {
                typed_bytes: self.console.type_keys(keys),
                typed: inner.messages.waiting.pop_front(),
                has_met_dialog: false,
            });
        }
        // Claude Code has a better way for what is not the user's.
        if inner.status_file.is_some() {
            return None;
        }
        inner.messages.last_as_notice = message.number;
        let keys = keys_for(WAKING_PROMPT, self.console.takes_pastes())?;
        Some(Waking { typed_bytes: self.console.type_keys(keys), ..Waking::default() })
    }

    fn wake_by_hook(&self, inner: &mut Inner) -> Option<Waking> {
        if !self.awaits_prompt(inner) && !inner.messages.awaits_subagents {
            return None;
        }
        let messages = &mut inner.messages;
        let mut reply = ExtendedHookReply::default();
        reply.released.context = messages.waiting.iter().map(Message::as_notice).collect();
        messages.waker.take()?.send(reply).ok()?;
        messages.last_as_notice = messages.waiting.drain(..).next_back()?.number;
        Some(Waking::default())
    }

    /// The messages that this hook of the main agent's should carry to the model.
    pub(super) fn take_messages(&self, event: HookEvent) -> Vec<String> {
        let inner = &mut *self.inner.borrow_mut();
        let messages = &mut inner.messages;
        // What a start carried would wait for a prompt, and so would wake nobody.
        if event == HookEvent::SessionStart {
            return Vec::new();
        }
        if let Some(waking) = messages.waking.take()
            && self.console.take_back_unread(waking.typed_bytes)
            && let Some(message) = waking.typed
        {
            messages.waiting.push_front(message);
        }
        let can_be_typed_soon = inner.status_file.is_some()
            && !messages.awaits_subagents
            && self.console.draft.borrow().is_empty()
            && messages.waiting.front().is_some_and(|message| message.by_person);
        let mut room = match (event, &self.work.added.interface) {
            (HookEvent::Stop, _) if can_be_typed_soon => 0,
            (HookEvent::Stop, _) | (_, Interface::Other) => usize::MAX,
            _ => LONGEST_AT_A_STEP,
        };
        let mut taken = Vec::new();
        while let Some(message) = messages.waiting.pop_front_if(|message| message.text.len() <= room) {
            room -= message.text.len();
            taken.push(message.as_notice());
        }
        taken
    }
}

/// The keys that submit `text` whole and as plain words. `None` if this terminal has no way to.
fn keys_for(text: &str, takes_pastes: bool) -> Option<String> {
    let text = as_message(text::printable(text).trim());
    if takes_pastes {
        // Without the space, Enter would complete a last `@name`, or make a line break of a last backslash.
        let is_open_ended =
            text.ends_with('\\') || text.split_whitespace().next_back()?.starts_with(['@', '/', '$', ':', '#']);
        return Some(format!("\x1b[200~{text}{}\x1b[201~\r", if is_open_ended { " " } else { "" }));
    }
    (text.len() <= LONGEST_TYPED_LINE && !text.contains(['\n', '\t'])).then(|| text + "\r")
}
