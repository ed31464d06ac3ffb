//! Follows a session's turns, from what its hooks and its keeper say, and snapshots the files at each end of one.
//!
//! A hook waits for its snapshot, so that the snapshot is of exactly that moment. The keeper's reports come later, and
//! count only where a hook was missed: after Esc, or while no daemon was running.

mod harness_worktree;
mod history;
mod others;
mod tracker;

use std::path::{Path, PathBuf};

pub(crate) use history::{History, Phase, Turn};
use jiff::Timestamp;
pub(super) use others::Edits;
use tommy_proto::{
    Result, SessionId,
    ops::{
        details::Activity,
        hook::{ExtendedHook, HookEvent},
        session::{Mode, Session},
    },
};
pub(super) use tracker::{Tracker, lock_workdir};

use crate::base::{
    service::{Context, lock},
    store,
};

/// Limit (sessions): Edited files of one turn that tell its work from another session's. Later ones do not.
const MOST_EDITS: usize = 10_000;
/// A new daemon takes hooks within this time.
const UNTIL_LISTENING_MS: i64 = 1000;

/// Takes the first snapshot, unless there is one. It also finishes what a killed daemon left.
///
/// `may_have_begun` says that the harness may be running already, so a snapshot now could hold some of its work.
pub(crate) async fn start(cx: &Context, session: &Session, may_have_begun: bool) -> Result<()> {
    let Some(mut tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
    if tracker.history.last.is_none() {
        tracker.history.has_missed_start = may_have_begun;
        tracker.start_afresh().await?;
        tracker.save()?;
    }
    if tracker.history.turns.is_empty() { Ok(()) } else { tracker.save_and_report(session).await }
}

/// It needs no session's row, so a launch can have it taken while it does the rest.
pub(crate) async fn take_first_snapshot(cx: &Context, id: &SessionId) -> Result<()> {
    let Some(mut tracker) = Tracker::open(cx, id).await? else { return Ok(()) };
    if tracker.history.last.is_none() {
        tracker.start_afresh().await?;
        tracker.save()?;
    }
    Ok(())
}

/// Call it if the harness was started before the first snapshot was complete.
pub(crate) async fn note_missed_start(cx: &Context, id: &SessionId) -> Result<()> {
    let Some(mut tracker) = Tracker::open(cx, id).await? else { return Ok(()) };
    tracker.history.has_missed_start = true;
    tracker.save()
}

pub(crate) async fn on_hook(cx: &Context, session: &Session, hook: &ExtendedHook) -> Result<()> {
    let is_main_agent = hook.agent_id.is_none();
    if is_main_agent {
        harness_worktree::follow(cx, session, hook.event).await?;
    }
    match hook.event {
        HookEvent::UserPromptSubmit if is_main_agent => begin_turn(cx, session).await,
        HookEvent::Stop | HookEvent::StopFailure if is_main_agent => {
            let Some(tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
            end_turn(tracker, session, Phase::Stopped).await
        }
        HookEvent::SessionStart if session.mode == Mode::Interactive && reports_every_prompt(session) => {
            let Some(mut tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
            tracker.history.hears_beginnings = true;
            tracker.save()
        }
        HookEvent::PreToolUse | HookEvent::PostToolUse => note_tool(cx, &session.id, &hook.edits).await,
        _ => Ok(()),
    }
}

/// Tommy sets these harnesses' hooks itself.
pub(crate) fn reports_every_prompt(session: &Session) -> bool {
    matches!(session.harness.as_str(), "claude" | "codex")
}

/// The keeper says that the agent has been at this since `since`.
pub(crate) async fn on_activity(cx: &Context, session: &Session, activity: Activity, since: Timestamp) -> Result<()> {
    let since = since.as_millisecond();
    // Old news does not queue behind the snapshots of other sessions in this folder.
    let known = History::load(&cx.core.paths, &session.id)?;
    let is_before_snapshot = known.last.is_some_and(|last| since <= last.taken_at);
    if is_before_snapshot && known.phase.working_since().is_none_or(|began| since <= began) {
        return Ok(());
    }
    let Some(mut tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
    let last_snapshot = tracker.history.last.as_ref().map_or(0, |last| last.taken_at);
    let daemon_start = cx.core.in_memory.started_at.0.as_millisecond();
    // A daemon that took the last snapshot itself has missed no hook since then.
    let was_daemon_away = last_snapshot < daemon_start && since < daemon_start + UNTIL_LISTENING_MS;
    match (activity, tracker.history.phase.working_since()) {
        // A Stop hook can make the agent go on with no new beginning, and the Stop that followed was missed.
        (Activity::Idle, None) if was_daemon_away && since > last_snapshot && tracker.history.count > 0 => {
            tracker.record_changes().await?;
            tracker.save_and_report(session).await
        }
        (Activity::Working, None) if since > last_snapshot => {
            tracker.history.phase = Phase::SeemsWorking { since };
            tracker.save()
        }
        (Activity::Idle, Some(began)) if since > began => end_turn(tracker, session, Phase::SeemsStopped).await,
        _ => Ok(()),
    }
}

/// Call it once the harness has exited, with the session as it has ended.
pub(crate) async fn on_end(cx: &Context, session: &Session) -> Result<()> {
    let Some(mut tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
    // An ending that a full disk or a crash cut short is repeated, and what has changed since is someone else's.
    if tracker.history.has_ended {
        return tracker.save_and_report(session).await;
    }
    let is_alone = tracker.workspace.worktree.is_some();
    let may_have_worked = (is_alone || tracker.history.may_be_in_turn()) && tracker.workspace.workdir.is_dir();
    let recorded = if may_have_worked { tracker.record_changes().await } else { Ok(false) };
    lock(&cx.core.in_memory.workspace.edits).remove(&session.id);
    tracker.store.forget_index();
    if let Err(error) = recorded {
        return tracker.note_failure(&error).await.and(Err(error));
    }
    tracker.history.phase = Phase::Stopped;
    tracker.history.has_ended = true;
    // A headless run has its one turn, whatever came of it.
    tracker.history.count = tracker.history.count.max(1);
    tracker.save_and_report(session).await
}

async fn begin_turn(cx: &Context, session: &Session) -> Result<()> {
    let since = store::now();
    let Some(mut tracker) = Tracker::open(cx, &session.id).await? else { return Ok(()) };
    // A prompt may come in the middle of a turn, or after one whose snapshot failed.
    if matches!(tracker.history.phase, Phase::Working { .. }) || tracker.history.problem.is_some() {
        tracker.record_changes().await?;
    } else {
        tracker.start_afresh().await?;
    }
    lock(&cx.core.in_memory.workspace.edits).insert(session.id.clone(), Default::default());
    tracker.history.phase = Phase::Working { since };
    tracker.history.hears_beginnings = true;
    tracker.save_and_report(session).await
}

async fn end_turn(mut tracker: Tracker<'_>, session: &Session, phase: Phase) -> Result<()> {
    let recorded = tracker.record_changes().await;
    lock(&tracker.cx.core.in_memory.workspace.edits).remove(&session.id);
    let is_counted = tracker.history.phase == Phase::SeemsStopped;
    tracker.history.phase = phase;
    match recorded {
        Err(error) => return tracker.note_failure(&error).await.and(Err(error)),
        Ok(false) if !is_counted => tracker.history.count += 1,
        Ok(_) => {}
    }
    tracker.save_and_report(session).await
}

/// A tool's use shows that a turn is under way, even if no prompt began it.
async fn note_tool(cx: &Context, id: &SessionId, edited: &[PathBuf]) -> Result<()> {
    let edited: Vec<PathBuf> = edited.iter().map(|file| real_path(file)).collect();
    let is_known = {
        let mut edits = lock(&cx.core.in_memory.workspace.edits);
        let is_known = edits.contains_key(id);
        let files = edits.entry(id.clone()).or_default();
        files.extend(edited.into_iter().take(MOST_EDITS.saturating_sub(files.len())));
        is_known
    };
    if !is_known && let Some(mut tracker) = Tracker::open(cx, id).await? {
        let since = tracker.history.phase.working_since().unwrap_or_else(store::now);
        tracker.history.phase = Phase::Working { since };
        tracker.save()?;
    }
    Ok(())
}

/// With links resolved, although the file and its folder may not exist yet.
fn real_path(file: &Path) -> PathBuf {
    let resolve =
        |part: &Path| Some(crate::state::check::below(&part.canonicalize().ok()?, file.strip_prefix(part).ok()?));
    file.ancestors().find_map(resolve).unwrap_or_else(|| file.to_owned())
}

/// Whether the files have changed since the last turn ended.
pub(crate) async fn has_unrecorded_work(cx: &Context, workspace: &super::Workspace) -> Result<bool> {
    let Some(mut tracker) = Tracker::open(cx, &workspace.id).await? else { return Ok(false) };
    let now = tracker.snapshot().await?;
    Ok(tracker.turn_until(&now).await?.is_some())
}
