//! What a harness's hooks tell the keeper, and the messages and answers that they carry back.

use std::{cell::Cell, time::Duration};

use tokio::{
    sync::oneshot,
    task::{JoinHandle, spawn_local},
    time::{Instant, sleep},
};
use tommy_proto::ops::{
    details::Activity,
    hook::{ExtendedHook, ExtendedHookReply, HookEvent, WAKE_HOOK},
    session::Mode,
};

use super::{
    Conversation,
    dialogs::{Dialog, Origin, Route},
    messages::notice,
    steering::wording,
};
use crate::{
    base::agent::{AgentEvent, Failure, FailureKind},
    harness::{Interface, dialog::ToolRequest},
    run::keeper::{
        events::{Event, EventLog},
        state::until,
    },
};

/// Claude Code may write a turn's last message after its Stop hook has run, so the transcript is read again.
const REREAD_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(4)];
/// Claude Code has shown a subagent's dialog by now, unless it is waiting for the hook to end.
const DIALOG_WAIT: Duration = Duration::from_millis(700);
/// How Claude Code begins a prompt that it gives itself.
const OWN_PROMPT: &str = "<task-notification>";

pub(crate) struct Hooks {
    conversation: &'static Conversation,
    /// The task that has the transcript read again after the latest turn.
    reread: Cell<Option<JoinHandle<()>>>,
}

pub(crate) enum Reply {
    Now(ExtendedHookReply),
    Later(Wait),
}

/// A hook that waits for a message, or for the answer to a dialog.
pub(crate) struct Wait {
    reply: oneshot::Receiver<ExtendedHookReply>,
    dialog: Option<u64>,
}

impl Hooks {
    pub(crate) fn new(conversation: &'static Conversation) -> Self {
        Self { conversation, reread: Cell::new(None) }
    }

    pub(crate) fn answer(&self, hook: ExtendedHook) -> Reply {
        let conversation = self.conversation;
        let event = hook.event;
        let is_main_agent = hook.agent_id.is_none();
        // A subagent's start says nothing of the main agent's turn or dialog.
        if event == HookEvent::SessionStart && !is_main_agent {
            return Reply::Now(ExtendedHookReply::default());
        }
        conversation.state.note_activity();
        let mut inner = conversation.inner.borrow_mut();
        inner.last_hook_at = Some(Instant::now());
        if let Some(channels) = &mut inner.channels {
            channels.has_hooks = true;
        }
        if is_main_agent && event == HookEvent::Stop {
            inner.messages.has_stopped_before = true;
            inner.messages.awaits_subagents = hook.added.has_subagents_running;
        }
        match event {
            HookEvent::PreToolUse => inner.dialogs.running_call = Some(tool_request(&hook)),
            HookEvent::PostToolUse | HookEvent::UserPromptSubmit => inner.dialogs.running_call = None,
            _ => {}
        }
        // Codex's server tells all that its hooks do, and sooner.
        let is_relayed = inner.codex.is_some();
        drop(inner);

        // A Stop hook can make the agent go on, so a message that came during its last step is not left behind.
        let mut reply = ExtendedHookReply::default();
        if is_main_agent && (event.carries_context() || event == HookEvent::Stop) {
            let steering = std::mem::take(&mut conversation.inner.borrow_mut().queued);
            reply.released.context = steering.iter().map(|steering| notice(&wording(steering))).collect();
            reply.released.context.extend(conversation.take_messages(event));
        }
        if !is_relayed {
            self.close_past_dialogs(&hook);
            if is_main_agent {
                self.follow_turn(&hook, !reply.context.is_empty());
            }
        }
        let wait = match event {
            HookEvent::PermissionRequest if !is_relayed => self.open_dialog(&hook),
            _ if hook.added.name == WAKE_HOOK => Some(self.keep_waker()),
            _ => None,
        };
        conversation.publish_status();
        self.tell_journal(&hook);
        wait.map_or(Reply::Now(reply), Reply::Later)
    }

    /// `None` if the hook was ended first, as it is when its dialog is refused in the session's own terminal.
    pub(crate) async fn await_reply(&self, wait: Wait, hung_up: impl Future<Output = ()>) -> Option<ExtendedHookReply> {
        let conversation = self.conversation;
        let reply = tokio::select! {
            reply = wait.reply => Some(reply.unwrap_or_default()),
            number = self.await_being_in_the_way(wait.dialog) => {
                conversation.leave_to_terminal(number);
                Some(ExtendedHookReply::default())
            }
            () = hung_up => {
                conversation.close_dialogs(|dialog| Some(dialog.number) == wait.dialog);
                None
            }
        };
        conversation.publish_status();
        reply
    }

    /// Returns the dialog's number once a waiting hook may be keeping it from someone at the session's terminal.
    async fn await_being_in_the_way(&self, dialog: Option<u64>) -> u64 {
        let Conversation { work, console, inner, .. } = self.conversation;
        let Some(number) = dialog else { return std::future::pending().await };
        if matches!(work.added.interface, Interface::Claude { .. }) {
            sleep(DIALOG_WAIT).await;
            let is_held_back = |dialog: &Dialog| dialog.number == number && dialog.may_be_held_back();
            until(|| console.audience().is_looking && inner.borrow().dialogs.open.iter().any(is_held_back)).await;
        } else {
            // Nothing says whether this harness shows its dialog while the hook runs.
            let keys_before = console.draft.borrow().key_count;
            until(|| console.draft.borrow().key_count != keys_before).await;
        }
        number
    }

    /// An earlier one ends with nothing to say.
    fn keep_waker(&self) -> Wait {
        let (sender, reply) = oneshot::channel();
        self.conversation.inner.borrow_mut().messages.waker = Some(sender);
        Wait { reply, dialog: None }
    }

    fn open_dialog(&self, hook: &ExtendedHook) -> Option<Wait> {
        let Conversation { work, .. } = self.conversation;
        if work.mode == Mode::Headless {
            return None;
        }
        let request = tool_request(hook);
        let parts = request.parts();
        let origin =
            Origin { tool: hook.tool.clone(), input_hash: hook.added.input_hash, agent: hook.agent_id.clone() };
        // Codex shows no dialog while a hook runs, and nobody should grant a request that cannot be shown.
        if !matches!(work.added.interface, Interface::Claude { .. } | Interface::Other) || request.input.is_null() {
            self.conversation.open_dialog(parts, Route::OwnTerminalOnly, origin);
            return None;
        }
        let (sender, reply) = oneshot::channel();
        let number = self.conversation.open_dialog(parts, Route::Hook(request, sender), origin)?;
        Some(Wait { reply, dialog: Some(number) })
    }

    fn close_past_dialogs(&self, hook: &ExtendedHook) {
        let has_status_file = self.conversation.inner.borrow().status_file.is_some();
        let is_past = |dialog: &Dialog| match hook.event {
            _ if dialog.origin.agent != hook.agent_id => false,
            HookEvent::Other => is_interruption(hook),
            HookEvent::Stop | HookEvent::StopFailure | HookEvent::SessionEnd => true,
            // Claude Code runs other tools while it asks, and its status file says when it no longer does.
            HookEvent::PostToolUse if has_status_file => dialog.origin.input_hash == hook.added.input_hash,
            _ => !has_status_file,
        };
        self.conversation.close_dialogs(is_past);
    }

    fn follow_turn(&self, hook: &ExtendedHook, has_more_to_do: bool) {
        let conversation = self.conversation;
        if let Some(title) = &hook.added.title {
            conversation.note_title(Some(title));
        }
        match hook.event {
            HookEvent::SessionStart if hook.added.source.as_deref() == Some("compact") => self.end_compaction(),
            HookEvent::SessionStart => {
                if hook.added.source.as_deref() == Some("clear") {
                    conversation.forget_conversation();
                }
                conversation.console.draft.borrow_mut().note_prompt();
                conversation.end_turn();
            }
            HookEvent::UserPromptSubmit => {
                let prompt = hook.prompt.as_deref().unwrap_or_default();
                if !prompt.starts_with(OWN_PROMPT) {
                    conversation.console.draft.borrow_mut().note_prompt();
                    conversation.note_prompt(&without_paste_marks(prompt));
                }
                conversation.start_turn();
            }
            HookEvent::PreToolUse | HookEvent::PermissionRequest | HookEvent::PostToolUse => conversation.start_turn(),
            HookEvent::Stop => {
                conversation.note_answer(hook.added.last_answer.as_deref().unwrap_or_default());
                if has_more_to_do { conversation.start_turn() } else { conversation.end_turn() }
            }
            HookEvent::StopFailure => {
                let cause = hook.message.as_deref().unwrap_or("API error");
                let is_limit = cause.contains("limit") || cause.contains("billing");
                let kind = if is_limit { FailureKind::UsageLimit } else { FailureKind::Api };
                conversation.fail_turn(cause, &Failure::new(kind, hook.added.last_answer.as_deref().unwrap_or(cause)));
            }
            HookEvent::SessionEnd => {
                conversation.end_turn();
                conversation.inner.borrow_mut().turn.by_hooks = None;
            }
            HookEvent::Other if is_interruption(hook) && conversation.is_in_turn() => conversation.end_turn(),
            HookEvent::Other if hook.added.name == "PreCompact" => {
                conversation.inner.borrow_mut().turn.by_hooks = Some(Activity::Working);
            }
            HookEvent::Other if hook.added.name == "PostCompact" => self.end_compaction(),
            HookEvent::Other => {}
        }
    }

    /// A compaction within a turn leaves the turn running. One outside a turn was typed as a command.
    fn end_compaction(&self) {
        if !self.conversation.is_in_turn() {
            self.conversation.console.draft.borrow_mut().note_prompt();
            self.conversation.end_turn();
        }
    }

    fn tell_journal(&self, hook: &ExtendedHook) {
        let events = self.conversation.events;
        match hook.event {
            HookEvent::SessionStart => {
                let what =
                    AgentEvent::Identified { native_id: hook.native_id.clone(), transcript: hook.transcript.clone() };
                events.append(Event::Agent { what });
            }
            HookEvent::UserPromptSubmit | HookEvent::SessionEnd => events.append(Event::TurnEnded),
            HookEvent::Stop | HookEvent::StopFailure => {
                events.append(Event::TurnEnded);
                let earlier = self.reread.replace(Some(spawn_local(report_turn_again(events))));
                earlier.inspect(JoinHandle::abort);
            }
            _ => {}
        }
    }
}

/// Claude Code puts a long paste between two lines of its own.
fn without_paste_marks(prompt: &str) -> String {
    let is_mark = |line: &str| line.starts_with("<pasted_content ") || line.starts_with("</pasted_content");
    prompt.lines().filter(|line| !is_mark(line)).collect::<Vec<_>>().join("\n")
}

fn tool_request(hook: &ExtendedHook) -> ToolRequest {
    let tool = hook.tool.clone().unwrap_or_else(|| "a tool".to_owned());
    ToolRequest { tool, input: hook.added.tool_input.clone() }
}

/// Codex has a hook for Esc. A harness that follows Claude Code's hooks only says, later, that it is idle.
fn is_interruption(hook: &ExtendedHook) -> bool {
    hook.added.name == "Interrupt" || hook.added.notification.as_deref() == Some("idle_prompt")
}

async fn report_turn_again(events: &EventLog) {
    for pause in REREAD_PAUSES {
        sleep(pause).await;
        events.append(Event::TurnEnded);
    }
}
