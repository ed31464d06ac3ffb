//! Marks an interactive session as blocked when only its screen shows that it is, because no hook fires.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tommy_proto::text;

use super::Conversation;
use crate::run::keeper::{state::until, terminal::Console};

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
    loop {
        until(|| conversation.state.last_activity.get() != seen).await;
        sleep(DRAWING_TIME).await;
        let mut inner = conversation.inner.borrow_mut();
        seen = conversation.state.last_activity.get();
        let Some(channels) = &inner.channels else { return };
        if channels.is_in_turn {
            inner.dialog = failure(&console.shown_text());
        } else if !channels.heard_hook && (began.elapsed() < START_UP || inner.dialog.is_some()) {
            inner.dialog = dialog(&console.shown_text());
        }
        drop(inner);
        conversation.publish_status();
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
