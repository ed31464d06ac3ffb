//! Learns from git: its commits as memories, and which sessions' work it has lost.

mod import;
mod log;
mod put_back;
mod reverts;

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

pub(super) use import::import;
use log::Log;
pub(crate) use put_back::note_changes;
use tokio::sync::oneshot;
use tommy_proto::Result;

use crate::{
    base::service::{Core, lock, spawn_logged},
    state::{config::Scope, project},
};

/// Limit (journal): Time that a briefing or recall waits for new commits to be read. The reading goes on without it.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct InMemory {
    /// By project: the git directory that was last read, and its `stamp` at the time.
    seen: Mutex<HashMap<String, (PathBuf, Vec<u8>)>>,
    reading: tokio::sync::Mutex<()>,
}

/// Takes in the commits that are new. It starts git only if the checkout's head has moved.
pub(crate) async fn follow_commits(scope: &Scope) {
    let seen = lock(&scope.core.in_memory.journal.git.seen).get(&scope.project.id).cloned();
    if !scope.project.is_repository || seen.is_some_and(|(git_dir, seen)| stamp(&git_dir) == seen) {
        return;
    }
    let (announce, finished) = oneshot::channel();
    let scope = scope.clone();
    spawn_logged("reading new commits", async move {
        let outcome = read_new_commits(&scope).await;
        let _ = announce.send(());
        outcome
    });
    let _ = tokio::time::timeout(LONGEST_WAIT, finished).await;
}

/// `follow_commits`, and a look for work that was put back without a commit.
pub(crate) async fn follow_checkout(scope: &Scope) {
    follow_commits(scope).await;
    if let Err(error) = put_back::check(scope).await {
        tracing::warn!("looking for work that was put back failed: {error}");
    }
}

/// Has the history read again at the next call, as it may say something of sessions that were not known before.
pub(super) fn look_again(core: &Core, project_id: &str) {
    lock(&core.in_memory.journal.git.seen).remove(project_id);
}

/// It follows the checkout that was imported, or else the main one, and so never the branch of an agent's worktree.
async fn read_new_commits(scope: &Scope) -> Result<()> {
    let state = &scope.core.in_memory.journal.git;
    let _alone = state.reading.lock().await;
    let query = sqlx::query_as("SELECT git_dir, head FROM journal_git WHERE project_id = ?").bind(&scope.project.id);
    let imported: Option<(Vec<u8>, Option<String>)> = query.fetch_optional(scope.core.store.reader()).await?;
    let followed = imported.as_ref().map(|(git_dir, _)| PathBuf::from(OsString::from_vec(git_dir.clone())));
    let main = project::locate(&scope.project.root)?.common_dir;
    let Some(git_dir) = followed.filter(|git_dir| git_dir.is_dir()).or(main) else { return Ok(()) };
    let now = stamp(&git_dir);
    let log = Log { env: scope.caller.process.env.clone(), git_dir };
    let read = async {
        // A rebase or a bisection passes through histories that are not the project's.
        if !now.starts_with(b"ref: ") {
            return Ok(());
        }
        if let Some((_, head)) = imported {
            import::update(scope, &log, head).await?;
        }
        reverts::check(scope, &log).await
    };
    let outcome = read.await;
    // A failure is tried again when the head next moves, and not at every call.
    lock(&state.seen).insert(scope.project.id.clone(), (log.git_dir, now));
    outcome
}

/// Bytes that change whenever the head does, however git keeps its references. They start with the file `HEAD`.
fn stamp(git_dir: &Path) -> Vec<u8> {
    let read = |path: PathBuf| fs::read(path).unwrap_or_default();
    let head = read(git_dir.join("HEAD"));
    let common_dir = git_dir.join(String::from_utf8_lossy(&read(git_dir.join("commondir"))).trim_end());
    let branch = String::from_utf8_lossy(&head).trim_end().trim_start_matches("ref: ").to_owned();
    let packed = fs::metadata(common_dir.join("packed-refs")).and_then(|file| file.modified()).ok();
    let tables = [git_dir, &common_dir].map(|dir| read(dir.join("reftable/tables.list"))).concat();
    [head, read(common_dir.join(branch)), tables, format!("{packed:?}").into_bytes()].concat()
}
