//! The changes in a session's details that its user should hear of. Telling them is `notify`'s job.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, types::Json};
use tommy_proto::{
    Result, SessionId,
    ops::{
        board::NotifiedEvent,
        check::CheckState,
        details::{Activity, Details},
    },
    text,
};

use crate::base::service::Core;

/// Limit (sessions): Bytes of text in a notification. It is cut.
const LONGEST_TEXT: usize = 2000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Notice {
    pub event: NotifiedEvent,
    pub text: String,
    /// Of `Asking`: the question's id, if the harness has said what it asks.
    pub question: Option<String>,
    /// Of `Finished`: how long the agent had worked by itself.
    pub worked: Duration,
}

impl Notice {
    pub(crate) fn new(event: NotifiedEvent, text: &str) -> Self {
        Self { event, text: text::clip(text, LONGEST_TEXT), question: None, worked: Duration::ZERO }
    }
}

/// Call it in the transaction that stores `after`, so that a crash neither loses nor repeats a notice.
pub(super) async fn note_change(
    db: &mut SqliteConnection,
    id: &SessionId,
    before: &Details,
    after: &Details,
) -> Result<()> {
    let notices = [
        new_question(before, after),
        new_limit(before, after).or(ended_turn(before, after)),
        failed_check(before, after),
    ];
    for notice in notices.into_iter().flatten() {
        let insert = sqlx::query("INSERT INTO notices (session_id, notice) VALUES (?, ?)");
        insert.bind(id.as_str()).bind(Json(notice)).execute(&mut *db).await?;
    }
    Ok(())
}

pub(crate) async fn are_waiting(core: &Core) -> Result<bool> {
    Ok(sqlx::query("SELECT 1 FROM notices LIMIT 1").fetch_optional(core.store.reader()).await?.is_some())
}

/// Removes and returns them all.
pub(crate) async fn take(core: &Core) -> Result<Vec<(String, Notice)>> {
    let delete = sqlx::query_as("DELETE FROM notices RETURNING session_id, notice");
    let rows: Vec<(String, Json<Notice>)> = delete.fetch_all(core.store.writer()).await?;
    Ok(rows.into_iter().map(|(id, Json(notice))| (id, notice)).collect())
}

fn new_question(before: &Details, after: &Details) -> Option<Notice> {
    let Some(question) = &after.question else {
        let has_begun = after.activity == Some(Activity::Asking) && before.activity != after.activity;
        return has_begun.then(|| Notice::new(NotifiedEvent::Asking, "It is asking in its own terminal."));
    };
    let is_new = before.question.as_ref().is_none_or(|earlier| earlier.id != question.id);
    is_new.then(|| Notice { question: Some(question.id.clone()), ..Notice::new(NotifiedEvent::Asking, &question.text) })
}

fn new_limit(before: &Details, after: &Details) -> Option<Notice> {
    let limit = after.usage_limit.as_ref()?;
    before.usage_limit.is_none().then(|| Notice::new(NotifiedEvent::Limit, &limit.message))
}

fn ended_turn(before: &Details, after: &Details) -> Option<Notice> {
    if before.activity != Some(Activity::Working) || after.activity != Some(Activity::Idle) {
        return None;
    }
    let worked = after.activity_since?.duration_since(before.activity_since?).unsigned_abs();
    Some(Notice { worked, ..Notice::new(NotifiedEvent::Finished, after.last_answer.as_deref().unwrap_or_default()) })
}

fn failed_check(before: &Details, after: &Details) -> Option<Notice> {
    let check = after.check.as_ref().filter(|check| check.state == CheckState::Failed)?;
    let is_new = before.check.as_ref().is_none_or(|earlier| earlier.state != CheckState::Failed);
    let text = if after.check_failures.is_empty() { check.command.clone() } else { after.check_failures.join(", ") };
    is_new.then(|| Notice::new(NotifiedEvent::CheckFailed, &text))
}
