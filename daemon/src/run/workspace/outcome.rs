//! Tells the session's record and routing what Tommy saw become of the work.

use tommy_proto::{
    Code, Result, SessionId,
    ops::{check::CheckState, details::Details, routing::Outcome},
};

use super::{History, Turn};
use crate::{
    base::service::Core,
    decide::routing,
    knowledge::journal::{self, Observation},
    state::{config::Scope, session},
};

pub(super) async fn checked(core: &Core, id: &SessionId, state: CheckState) -> Result<()> {
    put_check_on_record(core, id, state).await?;
    // A failure that was there before says nothing of the agent.
    if !matches!(state, CheckState::Passed | CheckState::Failed) {
        return Ok(());
    }
    unless_unrouted(routing::record_session_check(core, id, state == CheckState::Passed).await)
}

pub(super) async fn put_check_on_record(core: &Core, id: &SessionId, state: CheckState) -> Result<()> {
    let observation = match state {
        CheckState::Passed | CheckState::Failed | CheckState::FailedBefore => Observation::Checked {
            passed: state == CheckState::Passed,
            failed_before: state == CheckState::FailedBefore,
        },
        _ => Observation::Unchecked,
    };
    observe(core, id, observation).await
}

/// `undo` is the turn that took another back.
pub(super) async fn undone(core: &Core, id: &SessionId, undo: &Turn) -> Result<()> {
    let outcome = if undo.after == undo.baseline { Outcome::Rejected } else { Outcome::Revised };
    judge(core, id, outcome, "a turn was undone").await
}

/// `was_continued` if a later session had to go on with the work before it landed.
pub(super) async fn landed(core: &Core, id: &SessionId, commit: &str, was_continued: bool) -> Result<()> {
    observe(core, id, Observation::Landed { commit: commit.to_owned() }).await?;
    let has_undo = History::load(&core.paths, id)?.turns.iter().any(|turn| turn.undoes.is_some());
    let outcome = if has_undo || was_continued { Outcome::Revised } else { Outcome::Accepted };
    judge(core, id, outcome, &format!("landed as {commit:.12}")).await
}

/// Call it for a turn that came after the session's landing.
pub(super) async fn compared_with_landing(core: &Core, id: &SessionId, is_outdated: bool) -> Result<()> {
    observe(core, id, Observation::ComparedWithLanding { is_outdated }).await?;
    let mark = |details: &mut Details| {
        if let Some(landing) = &mut details.landing {
            landing.is_outdated = is_outdated;
        }
    };
    session::update_details(core, id, mark).await
}

/// Passes on the reverts that the journal has found in the project's history, once each.
pub(crate) async fn note_reverts(scope: Scope) -> Result<()> {
    let core = &scope.core;
    journal::follow_commits(&scope).await;
    for (id, commit) in journal::whole_reverts(core, &scope.project.id).await? {
        let noted = sqlx::query("SELECT 1 FROM noted_reverts WHERE session_id = ?").bind(id.as_str());
        if noted.fetch_optional(core.store.reader()).await?.is_some() || session::get(core, &id).await?.is_none() {
            continue;
        }
        let mark = |details: &mut Details| {
            if let Some(landing) = &mut details.landing {
                landing.reverted_by = Some(commit.clone());
            }
        };
        session::update_details(core, &id, mark).await?;
        judge(core, &id, Outcome::Rejected, &format!("reverted by {commit:.12}")).await?;
        let note = sqlx::query("INSERT OR IGNORE INTO noted_reverts VALUES (?)").bind(id.as_str());
        note.execute(core.store.writer()).await?;
    }
    Ok(())
}

async fn observe(core: &Core, id: &SessionId, observation: Observation) -> Result<()> {
    if session::is_off_record(core, id).await? { Ok(()) } else { journal::observe(core, id, observation).await }
}

async fn judge(core: &Core, id: &SessionId, outcome: Outcome, note: &str) -> Result<()> {
    unless_unrouted(routing::record_outcome(core, id.as_str(), outcome, Some(note)).await)
}

/// Routing has no record of some sessions, and its outcome for others is final.
fn unless_unrouted(recorded: Result<()>) -> Result<()> {
    recorded.or_else(|error| if matches!(error.code, Code::NotFound | Code::Conflict) { Ok(()) } else { Err(error) })
}
