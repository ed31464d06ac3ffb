//! What a harness's hooks tell the keeper, and the messages that they carry back.

use tommy_proto::ops::{
    hook::{Hook, HookEvent, HookReply},
    session::Mode,
};

use super::{Keeper, conversation::wording, events::Event};
use crate::agent::AgentEvent;

pub(super) fn answer(keeper: &Keeper, hook: Hook) -> HookReply {
    let is_main_agent = hook.agent_id.is_none();
    match hook.event {
        HookEvent::SessionStart if is_main_agent => {
            let what =
                AgentEvent::Identified { native_id: hook.native_id.clone(), transcript: hook.transcript.clone() };
            keeper.log(Event::Agent { what });
        }
        HookEvent::UserPromptSubmit | HookEvent::Stop | HookEvent::StopFailure | HookEvent::SessionEnd => {
            keeper.log(Event::TurnEnded);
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
