//! The dialogs that an interactive harness has open, and the answers that a person gives them from elsewhere.

use tokio::{sync::oneshot, time::Instant};
use tommy_proto::{
    Code, Error, Result,
    ops::{details::Question, hook::ExtendedHookReply, session::Delivery},
};

use super::{Conversation, Inner, MOST_OPEN_QUESTIONS, codex_relay::Order, describe, steering::permission_answer};
use crate::{
    base::agent::Answer,
    harness::dialog::{Part, ToolRequest},
};

/// Limit (sessions): Bytes shown of an interactive session's question, command or diff. It is cut with `…`.
pub(super) const LONGEST_TEXT: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Dialogs {
    /// Oldest first.
    pub open: Vec<Dialog>,
    /// One that the harness reports without saying what it asks, such as a menu.
    pub unknown: Option<Question>,
    /// The tool call that began last, unless it has ended. Claude Code's auto mode asks about it without a hook.
    pub running_call: Option<ToolRequest>,
    pub has_had_any: bool,
}

pub(super) struct Dialog {
    pub number: u64,
    parts: Vec<Part>,
    /// Those given so far. The harness gets them together.
    answers: Vec<Answer>,
    pub route: Route,
    pub origin: Origin,
    pub opened_at: Instant,
    /// Claude Code runs its hook before it knows whether it will ask, so there this waits for its status file.
    pub is_confirmed: bool,
}

/// The tool call that a hook's dialog is about.
#[derive(Default)]
pub(super) struct Origin {
    pub tool: Option<String>,
    pub input_hash: Option<u64>,
    /// `None` for the main agent.
    pub agent: Option<String>,
}

/// How an answer reaches the harness.
pub(super) enum Route {
    Hook(ToolRequest, oneshot::Sender<ExtendedHookReply>),
    /// As the reply to this request of Codex's server.
    Codex(String),
    OwnTerminalOnly,
}

impl Dialog {
    fn part(&self) -> &Part {
        &self.parts[self.answers.len()]
    }

    fn can_be_answered(&self) -> bool {
        self.part().can_be_answered() && !matches!(self.route, Route::OwnTerminalOnly)
    }

    fn question_id(&self) -> String {
        match self.parts.len() {
            1 => self.number.to_string(),
            _ => format!("{}.{}", self.number, self.answers.len() + 1),
        }
    }

    /// A subagent in the background shows no dialog for as long as its hook waits.
    pub(super) fn may_be_held_back(&self) -> bool {
        !self.is_confirmed && self.origin.agent.is_some() && matches!(self.route, Route::Hook(..))
    }
}

impl Inner {
    /// The number of the dialog that has Claude Code's keyboard.
    pub(super) fn claude_dialog(&self) -> Option<u64> {
        self.status_file.as_ref()?;
        self.dialogs.open.iter().find(|dialog| dialog.is_confirmed).map(|dialog| dialog.number)
    }
}

impl Conversation {
    /// Returns its number. `None` if it has nothing to ask, or too many are open.
    pub(super) fn open_dialog(&self, mut parts: Vec<Part>, route: Route, origin: Origin) -> Option<u64> {
        let mut inner = self.inner.borrow_mut();
        if parts.is_empty() || inner.dialogs.open.len() >= MOST_OPEN_QUESTIONS {
            return None;
        }
        for part in &mut parts {
            part.text = self.to_show(&part.text, LONGEST_TEXT);
        }
        let number = self.next_number();
        let is_confirmed = inner.status_file.is_none();
        let opened_at = Instant::now();
        inner.dialogs.open.push(Dialog { number, parts, answers: Vec::new(), route, origin, opened_at, is_confirmed });
        inner.dialogs.unknown = None;
        inner.dialogs.has_had_any = true;
        Some(number)
    }

    /// A hook that waits for one of these ends with no decision.
    pub(super) fn close_dialogs(&self, is_over: impl Fn(&Dialog) -> bool) {
        let closed = self.inner.borrow_mut().dialogs.open.extract_if(.., |dialog| is_over(dialog)).count();
        if closed > 0 {
            self.console.draft.borrow_mut().note_dialog();
        }
    }

    /// Ends the dialog's hook with no decision, so that the harness asks in its own terminal.
    pub(super) fn leave_to_terminal(&self, number: u64) {
        if let Some(dialog) = self.inner.borrow_mut().dialogs.open.iter_mut().find(|dialog| dialog.number == number) {
            dialog.route = Route::OwnTerminalOnly;
            dialog.opened_at = Instant::now();
        }
    }

    fn shown_dialog<'a>(&self, inner: &'a Inner) -> Option<&'a Dialog> {
        let is_shown =
            |dialog: &&Dialog| dialog.is_confirmed || dialog.may_be_held_back() && !self.console.audience().is_looking;
        inner.dialogs.open.iter().find(is_shown)
    }

    /// The oldest open question, which is the one that an answer goes to.
    pub(super) fn shown_question(&self, inner: &Inner) -> Option<Question> {
        let mut question = Question::default();
        if let Some(open) = inner.questions.front() {
            question.id = open.number.to_string();
            question.text = self.to_show(&open.question.text, LONGEST_TEXT);
            question.is_permission = open.question.is_permission;
            question.options = match open.question.is_permission {
                true => Part::permission(String::new()).options,
                false => open.question.options.clone(),
            };
        } else if let Some(dialog) = self.shown_dialog(inner) {
            question.id = dialog.question_id();
            question.text.clone_from(&dialog.part().text);
            question.is_permission = dialog.part().is_permission;
            if dialog.can_be_answered() {
                question.options.clone_from(&dialog.part().options);
            }
        } else {
            return inner.dialogs.unknown.clone();
        }
        Some(question)
    }

    /// The session's `reason`, if a question blocks it.
    pub(super) fn question_as_reason(&self, inner: &Inner) -> Option<String> {
        if let Some(open) = inner.questions.front() {
            return Some(describe(&open.question.text, &open.question.options, open.question.is_permission));
        }
        let Some(dialog) = self.shown_dialog(inner) else {
            let unknown = inner.dialogs.unknown.as_ref()?;
            return Some(if unknown.is_permission { describe(&unknown.text, &[], true) } else { unknown.text.clone() });
        };
        let part = dialog.part();
        Some(match (part.is_permission, &dialog.origin.tool) {
            (true, tool) => format!("asks permission to use {}", tool.as_deref().unwrap_or("a tool")),
            (false, _) => describe(&part.text, &part.options, false),
        })
    }

    /// Answers the question with this id, if it is still the open one.
    pub(crate) fn answer_by_id(&self, id: &str, message: &str, by_person: bool) -> Result<Delivery> {
        self.read_status_file();
        if self.shown_question(&self.inner.borrow()).is_none_or(|question| question.id != id) {
            return Err(Error::new(Code::Conflict, "that question is no longer open")
                .next("`tommy ps` shows whether the session asks something else now"));
        }
        self.answer(message, by_person)
    }

    /// `None` if no dialog is open whose question is known.
    pub(super) fn answer_dialog(&self, message: &str, by_person: bool) -> Option<Result<Delivery>> {
        let inner = self.inner.borrow();
        let dialog = self.shown_dialog(&inner).filter(|dialog| dialog.can_be_answered())?;
        let number = dialog.number;
        let chosen = dialog.part().chosen(message);
        let answer = match dialog.part().is_permission {
            true => permission_answer(&chosen, by_person),
            false => Ok(Answer::Text(chosen)),
        };
        drop(inner);
        Some(answer.map(|answer| self.add_answer(number, answer)))
    }

    fn add_answer(&self, number: u64, answer: Answer) -> Delivery {
        let mut inner = self.inner.borrow_mut();
        let open = &mut inner.dialogs.open;
        let Some(place) = open.iter().position(|dialog| dialog.number == number) else {
            return Delivery::Undeliverable;
        };
        open[place].answers.push(answer);
        let mut is_taken = true;
        if open[place].answers.len() == open[place].parts.len() {
            let Dialog { route, answers, .. } = open.remove(place);
            is_taken = match route {
                Route::Hook(request, hook) => {
                    let mut reply = ExtendedHookReply::default();
                    reply.added.decision = Some(request.decision(&answers));
                    hook.send(reply).is_ok()
                }
                Route::Codex(request) => inner.order_codex(Order::Answer { request, answers }),
                Route::OwnTerminalOnly => false,
            };
        }
        drop(inner);
        self.state.note_activity();
        self.publish_status();
        if is_taken { Delivery::Sent } else { Delivery::Undeliverable }
    }
}
