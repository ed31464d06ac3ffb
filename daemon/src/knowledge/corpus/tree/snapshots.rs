//! The snapshots at a session's start and end, in the `corpus_snapshots` table.

use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use tokio::sync::{OwnedMutexGuard, oneshot};
use tommy_proto::{
    Env, OsText, Result, SessionId,
    ops::session::{Mode, Session},
};

use super::{Capture, Changed, Repository, Snapshot, repository::week_now};
use crate::{
    base::{
        service::{Core, spawn_logged},
        store,
    },
    state::config::Scope,
};

/// Objects are filed by week, so that old ones go by deleting a folder, with no search for what is still in use.
const WEEKS_KEPT: i64 = 4;
/// A headless run waits this long for an exact snapshot. After that it starts, as an interactive one does at once.
/// Limit (rules): Time that a headless launch waits for its snapshot. It goes ahead.
const HEADLESS_WAIT: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub week: i64,
    pub root: OsText,
    pub common_dir: OsText,
    /// As it was before the task could edit tommy.yaml.
    pub merge_gate: bool,
    pub start: Result<Snapshot>,
    pub end: Option<Result<Snapshot>>,
    /// In milliseconds.
    pub end_taken_at: Option<i64>,
}

impl Record {
    pub(crate) fn repository(&self, core: &Core, env: &Env) -> Result<Repository> {
        Repository::at(&core.paths, env, self.common_dir.as_path().to_owned(), self.week)
    }
}

async fn lock_session(core: &Core, id: &SessionId) -> OwnedMutexGuard<()> {
    core.in_memory.corpus.snapshot_locks.lock(id.clone()).await
}

/// Call it just before the harness first starts. A failure shows in the verdict, and does not stop the launch.
pub async fn snapshot_start(scope: &Scope, session: &Session) {
    let core = scope.core.clone();
    let id = session.id.clone();
    let Ok(repository) = Repository::of(scope, &session.workspace) else { return };
    let week = repository.week;
    let guard = lock_session(&core, &id).await;
    let capture = Capture::begin(&repository, &session.workspace);
    let may_be_changing = capture.as_ref().map(|capture| capture.may_be_changing.clone()).unwrap_or_default();
    let root = capture.as_ref().map_or(&session.workspace, |capture| &capture.root).clone().into();
    let merge_gate = scope.config.merge_gate;
    let (announce, taken) = oneshot::channel();
    may_be_changing.store(session.mode == Mode::Interactive, Ordering::SeqCst);
    spawn_logged("the snapshot of a task's start", async move {
        let start = async { capture?.finish(None).await }.await;
        let _ = announce.send(());
        let common_dir = repository.common_dir.into();
        let record = Record { week, root, common_dir, merge_gate, start, end: None, end_taken_at: None };
        // A later attempt at the same task keeps the first one's start.
        let insert = sqlx::query("INSERT OR IGNORE INTO corpus_snapshots (session_id, week, record) VALUES (?, ?, ?)");
        insert.bind(id.as_str()).bind(week).bind(Json(record)).execute(core.store.writer()).await?;
        drop(guard);
        Ok(())
    });
    if session.mode == Mode::Headless && tokio::time::timeout(HEADLESS_WAIT, taken).await.is_err() {
        may_be_changing.store(true, Ordering::SeqCst);
    }
}

/// Call it once the harness has ended. A later call replaces the result.
pub async fn snapshot_end(core: &Core, env: &Env, session: &Session) {
    let _guard = lock_session(core, &session.id).await;
    let taken = async {
        let Some(mut record) = load(core, &session.id).await? else { return Ok(()) };
        let Ok(start) = &record.start else { return Ok(()) };
        record.end_taken_at = Some(store::now());
        let end =
            async { Capture::begin(&record.repository(core, env)?, record.root.as_path())?.finish(Some(start)).await };
        record.end = Some(end.await);
        let update = sqlx::query("UPDATE corpus_snapshots SET record = ? WHERE session_id = ?").bind(Json(record));
        update.bind(session.id.as_str()).execute(core.store.writer()).await?;
        Ok::<_, tommy_proto::Error>(())
    };
    if let Err(error) = taken.await {
        tracing::error!("the snapshot of the end of {} failed: {error}", session.id);
    }
    spawn_logged("deleting old snapshots", delete_old(core.clone()));
}

/// Waits for a snapshot that is being taken.
pub(crate) async fn of_session(core: &Core, id: &SessionId) -> Result<Option<Record>> {
    let _guard = lock_session(core, id).await;
    load(core, id).await
}

/// What a session changed, as a unified diff. `None` if a snapshot is missing.
pub(crate) async fn patch(core: &Core, env: &Env, id: &SessionId) -> Result<Option<String>> {
    let Some(record) = of_session(core, id).await? else { return Ok(None) };
    let Record { start: Ok(start), end: Some(Ok(end)), .. } = &record else { return Ok(None) };
    record.repository(core, env)?.patch(&start.tree, &end.tree).await.map(Some)
}

/// The files that a session changed, from the repository's top. `None` if a snapshot is missing, as outside git.
pub(crate) async fn changed_files(core: &Core, env: &Env, id: &SessionId) -> Result<Option<Vec<String>>> {
    let Some(record) = of_session(core, id).await? else { return Ok(None) };
    let Record { start: Ok(start), end: Some(Ok(end)), .. } = &record else { return Ok(None) };
    let changed = record.repository(core, env)?.changed(&start.tree, &end.tree).await?;
    let mut files: Vec<String> = changed.into_iter().map(|file| file.path).collect();
    // A file that is too large for a snapshot is known by its size and time.
    let only_at_start = start.left_out.iter().filter(|file| !end.left_out.contains(file));
    let only_at_end = end.left_out.iter().filter(|file| !start.left_out.contains(file));
    files.extend(only_at_start.chain(only_at_end).map(|file| file.path.clone()));
    files.sort();
    files.dedup();
    Ok(Some(files))
}

/// The same with the files' contents, and the top of the checkout. It leaves out files that were too large.
pub(crate) async fn changes(
    core: &Core,
    env: &Env,
    id: &SessionId,
) -> Result<Option<(Repository, PathBuf, Vec<Changed>)>> {
    let Some(record) = of_session(core, id).await? else { return Ok(None) };
    let Record { start: Ok(start), end: Some(Ok(end)), .. } = &record else { return Ok(None) };
    let repository = record.repository(core, env)?;
    let changed = if start.tree == end.tree { Vec::new() } else { repository.changed(&start.tree, &end.tree).await? };
    Ok(Some((repository, record.root.as_path().to_owned(), changed)))
}

async fn load(core: &Core, id: &SessionId) -> Result<Option<Record>> {
    let query = sqlx::query_scalar("SELECT record FROM corpus_snapshots WHERE session_id = ?").bind(id.as_str());
    Ok(query.fetch_optional(core.store.reader()).await?.map(|record: Json<Record>| record.0))
}

async fn delete_old(core: Core) -> Result<()> {
    let oldest_kept = week_now() - WEEKS_KEPT;
    for store in std::fs::read_dir(Repository::stores(&core.paths)).into_iter().flatten().flatten() {
        if store.file_name().to_str().and_then(|week| week.parse::<i64>().ok()).is_some_and(|week| week < oldest_kept) {
            let forget = sqlx::query("DELETE FROM corpus_snapshots WHERE week < ?").bind(oldest_kept);
            forget.execute(core.store.writer()).await?;
            // Another session's end may be deleting it too.
            let _ = tokio::fs::remove_dir_all(store.path()).await;
        }
    }
    Ok(())
}
