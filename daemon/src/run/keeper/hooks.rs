//! What a harness's hooks tell the keeper, and the messages that they carry back.

use std::{rc::Rc, time::Duration};

use tokio::{
    task::{JoinHandle, spawn_local},
    time::sleep,
};
use tommy_proto::ops::{
    hook::{Hook, HookEvent, HookReply},
    session::Mode,
};

use super::{Keeper, conversation::wording, events::Event};
use crate::base::agent::AgentEvent;

/// Claude Code may write a turn's last message after its Stop hook has run, so the transcript is read again.
const LATER_LOOKS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(4)];

pub(super) fn answer(keeper: &Rc<Keeper>, hook: Hook) -> HookReply {
    let is_main_agent = hook.agent_id.is_none();
    match hook.event {
        // A subagent's start says nothing of the main agent's turn or dialog.
        HookEvent::SessionStart if !is_main_agent => return HookReply::default(),
        HookEvent::SessionStart => {
            let what =
                AgentEvent::Identified { native_id: hook.native_id.clone(), transcript: hook.transcript.clone() };
            keeper.log(Event::Agent { what });
        }
        HookEvent::UserPromptSubmit | HookEvent::SessionEnd => keeper.log(Event::TurnEnded),
        HookEvent::Stop | HookEvent::StopFailure => {
            keeper.log(Event::TurnEnded);
            let earlier = keeper.later_looks.replace(Some(spawn_local(look_again(Rc::clone(keeper)))));
            earlier.inspect(JoinHandle::abort);
        }
        _ => {}
    }
    keeper.note_activity();
    let mut conversation = keeper.conversation.borrow_mut();
    if let Some(channels) = &mut conversation.channels {
        channels.heard_hook = true;
        channels.is_in_turn =
            matches!(hook.event, HookEvent::UserPromptSubmit | HookEvent::PreToolUse | HookEvent::PostToolUse);
    }
    if keeper.work.mode == Mode::Interactive {
        conversation.dialog = dialog(&hook);
    }
    // A Stop hook can make the agent go on, so a message that came during its last step is not left behind.
    let reaches_model = is_main_agent && (hook.event.carries_context() || hook.event == HookEvent::Stop);
    let waiting = if reaches_model { std::mem::take(&mut conversation.waiting) } else { Vec::new() };
    drop(conversation);
    keeper.publish_status();
    let context =
        waiting.iter().map(|steering| format!("A message for this session, sent through Tommy: {}", wording(steering)));
    HookReply { context: context.collect(), deny: None }
}

async fn look_again(keeper: Rc<Keeper>) {
    for pause in LATER_LOOKS {
        sleep(pause).await;
        if !keeper.has_ended.get() {
            keeper.log(Event::TurnEnded);
        }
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
