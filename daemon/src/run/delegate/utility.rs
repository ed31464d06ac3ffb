//! A harness as a backend: an ordinary headless session that may look but not change.

use std::path::Path;

use nix::sys::signal::Signal;
use serde::Deserialize;
use tommy_proto::{
    OsText, Result, SessionId,
    ops::session::{Session, State},
};

use super::refusal::Refusal;
use crate::{
    base::{
        agent::AgentEvent,
        platform::{self, ProcessId},
        service::Core,
    },
    run::keeper::events::{self, Event},
    state::session,
};

const AIDER_LOG: &str = "llm.log";
const MOST_LINES: usize = 20_000;

/// Extra arguments for aider, which would apply the answer as edits, and prints it unmixed only in its log.
pub(super) fn arguments(harness: &str, effort: Option<&str>, scratch: &Path) -> Vec<OsText> {
    if harness != "aider" {
        return Vec::new();
    }
    let log = format!("--llm-history-file={}", scratch.join(AIDER_LOG).display());
    let effort = effort.map(|effort| format!("--reasoning-effort={effort}"));
    ["--chat-mode=ask".to_owned(), "--no-git".to_owned(), log].into_iter().chain(effort).map(OsText::from).collect()
}

/// Waits for the session to end, and gives the model's last message.
pub(super) async fn answer(core: &Core, id: &SessionId, scratch: &Path) -> Result<String> {
    let ended = session::wait(core, id).await?;
    if ended.state != State::Done {
        let why = ended.reason.clone().or(ended.exit_code.map(|code| format!("exit {code}"))).unwrap_or_default();
        let error = Refusal::ProviderFailed.because(format!("the run {} ({why})", ended.state.as_str()));
        return Err(error.next(format!("tommy logs {id}")));
    }
    match std::fs::read_to_string(scratch.join(AIDER_LOG)) {
        Ok(log) => Ok(last_aider_response(&log)),
        Err(_) => last_message(core, &ended).await,
    }
}

/// Stops or continues every process of the session, but not its keeper.
pub(super) async fn set_paused(core: &Core, id: Option<&SessionId>, paused: bool) {
    #[derive(Deserialize)]
    struct Kept {
        keeper: ProcessId,
    }
    if let Some(id) = id
        && let Ok(Kept { keeper }) = session::supervision(core, id).await
        && keeper.is_alive()
    {
        let signal = if paused { Signal::SIGSTOP } else { Signal::SIGCONT };
        platform::descendants(keeper.pid).into_iter().for_each(|process| process.signal(signal));
    }
}

/// Ends the session, even a paused one. It is harmless if the session has ended or never began.
pub(super) async fn end(core: &Core, id: Option<&SessionId>) {
    set_paused(core, id, false).await;
    if let Some(id) = id {
        let _ = session::stop(core, id).await;
    }
}

async fn last_message(core: &Core, ended: &Session) -> Result<String> {
    let folder = core.paths.session(&ended.id);
    let mut offset = 0;
    let mut last = None;
    loop {
        let batch = events::read(&folder, offset)?;
        let Some((end, _)) = batch.last() else { break };
        offset = *end;
        for (_, event) in batch {
            let Event::Agent { what } = event else { continue };
            match what {
                AgentEvent::Text { text } => last = Some(text),
                // What it said before using a tool was not its answer, though a result may repeat it.
                AgentEvent::ToolCall { .. } => last = Some(String::new()),
                AgentEvent::Result { text } if last.as_deref() != Some("") => last = Some(text),
                _ => {}
            }
        }
    }
    match last {
        Some(text) => Ok(text),
        None => session::output::tail(core, ended, MOST_LINES).await,
    }
}

fn last_aider_response(log: &str) -> String {
    let response = log.rsplit_once("\nLLM RESPONSE ").map_or("", |(_, response)| response);
    response.lines().filter_map(|line| line.strip_prefix("ASSISTANT ")).collect::<Vec<_>>().join("\n")
}
