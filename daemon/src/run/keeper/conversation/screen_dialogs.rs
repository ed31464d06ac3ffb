//! Marks an interactive session as blocked when only its screen shows that it is, because no hook fires.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tommy_proto::text;

use super::Conversation;
use crate::{
    harness::Interface,
    run::keeper::{state::until, terminal::Console},
};

/// Time for a screen to be drawn in full, and the least between two looks at it.
const DRAWING_TIME: Duration = Duration::from_millis(400);
/// Dialogs come at start-up. Later, the same words on screen are just text.
const START_UP: Duration = Duration::from_secs(60);
/// A current failure is shown just above the input box. One that is higher up belongs to an earlier request.
const STATUS_ROWS: usize = 8;

/// What harnesses show before they will work, in lower case.
const DIALOGS: [(&str, &str); 8] = [
    ("do you trust", "asks whether to trust this folder"),
    ("trust this folder", "asks whether to trust this folder"),
    ("trust this directory", "asks whether to trust this folder"),
    ("use this api key", "asks whether to use an API key"),
    ("select login method", "asks you to sign in"),
    ("sign in with", "asks you to sign in"),
    ("hooks need review", "asks you to review its hooks"),
    ("yes, i accept", "asks you to accept running without permission checks"),
];

pub(crate) async fn watch(conversation: &Conversation, console: &Console) {
    let began = Instant::now();
    let mut seen = None;
    let mut announced = None;
    loop {
        until(|| conversation.state.last_activity.get() != seen).await;
        sleep(DRAWING_TIME).await;
        let mut inner = conversation.inner.borrow_mut();
        seen = conversation.state.last_activity.get();
        if inner.channels.is_none() {
            return;
        }
        if inner.turn.is_running && inner.dialogs.open.is_empty() {
            inner.obstacle = failure(&console.shown_text());
        } else if !inner.has_reported() && (began.elapsed() < START_UP || inner.obstacle.is_some()) {
            inner.obstacle = dialog(&console.shown_text());
        }
        drop(inner);
        if conversation.work.added.interface == Interface::CodexAlone {
            follow_codex_title(conversation, console, &mut announced);
        }
        conversation.publish_status();
    }
}

/// Without a server, only its terminal's title says that Codex's dialog was approved. `announced` is the last dialog
/// that the title has called attention to.
fn follow_codex_title(conversation: &Conversation, console: &Console, announced: &mut Option<u64>) {
    if console.window_title().contains("Action Required") {
        *announced = conversation.inner.borrow().dialogs.open.last().map(|dialog| dialog.number);
    } else if let Some(number) = announced.take() {
        conversation.close_dialogs(|dialog| dialog.number <= number);
    }
}

fn dialog(shown: &str) -> Option<String> {
    let shown = shown.to_lowercase();
    DIALOGS.iter().find(|(phrase, _)| shown.contains(phrase)).map(|(_, meaning)| (*meaning).to_owned())
}

/// Claude Code counts down to a retry after the cause, and Codex marks an error with a square.
fn failure(shown: &str) -> Option<String> {
    let rows = shown.lines().map(str::trim).filter(|row| !row.is_empty());
    let cause = rows.rev().take(STATUS_ROWS).find_map(|row| {
        let is_refusal = |error: &&str| error.contains("unexpected status") || error.contains("limit");
        let retried = row.split_once("· retrying in").or(row.split_once("· Retrying in"));
        retried.map(|(cause, _)| cause).or(row.strip_prefix("■ ").filter(is_refusal))
    })?;
    // Without its spinner, the text stays the same from one frame to the next.
    let cause = cause.trim_start_matches(|c: char| !c.is_alphanumeric());
    Some(format!("its last request failed: {}", text::one_line(cause, 300)))
}
