//! What a harness's hooks tell the keeper, and the messages that they carry back.

use std::{cell::Cell, time::Duration};

use tokio::{
    task::{JoinHandle, spawn_local},
    time::sleep,
};
use tommy_proto::ops::{
    hook::{Hook, HookEvent, HookReply},
    session::Mode,
};

use super::{Conversation, steering::wording};
use crate::{
    base::agent::AgentEvent,
    run::keeper::events::{Event, EventLog},
};

/// Claude Code may write a turn's last message after its Stop hook has run, so the transcript is read again.
const REREAD_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(4)];

pub(crate) struct Hooks {
    conversation: &'static Conversation,
    /// The task that has the transcript read again after the latest turn.
    reread: Cell<Option<JoinHandle<()>>>,
}

impl Hooks {
    pub(crate) fn new(conversation: &'static Conversation) -> Self {
        Self { conversation, reread: Cell::new(None) }
    }

    pub(crate) fn answer(&self, hook: Hook) -> HookReply {
        let Conversation { work, state, events, inner, .. } = self.conversation;
        let is_main_agent = hook.agent_id.is_none();
        match hook.event {
            // A subagent's start says nothing of the main agent's turn or dialog.
            HookEvent::SessionStart if !is_main_agent => return HookReply::default(),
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
        state.note_activity();
        let mut inner = inner.borrow_mut();
        if let Some(channels) = &mut inner.channels {
            channels.heard_hook = true;
            channels.is_in_turn =
                matches!(hook.event, HookEvent::UserPromptSubmit | HookEvent::PreToolUse | HookEvent::PostToolUse);
        }
        if work.mode == Mode::Interactive {
            inner.dialog = dialog(&hook);
        }
        // A Stop hook can make the agent go on, so a message that came during its last step is not left behind.
        let reaches_model = is_main_agent && (hook.event.carries_context() || hook.event == HookEvent::Stop);
        let queued = if reaches_model { std::mem::take(&mut inner.queued) } else { Vec::new() };
        drop(inner);
        self.conversation.publish_status();
        let passage = |steering| format!("A message for this session, sent through Tommy: {}", wording(steering));
        HookReply { context: queued.iter().map(passage).collect(), deny: None }
    }
}

async fn report_turn_again(events: &EventLog) {
    for pause in REREAD_PAUSES {
        sleep(pause).await;
        events.append(Event::TurnEnded);
    }
}

fn dialog(hook: &Hook) -> Option<String> {
    match hook.event {
        HookEvent::PermissionRequest => {
            Some(format!("asks permission to use {}", hook.tool.as_deref().unwrap_or("a tool")))
        }
        HookEvent::StopFailure => {
            Some(format!("its last turn failed: {}", hook.message.as_deref().unwrap_or("API error")))
        }
        _ => None,
    }
}
