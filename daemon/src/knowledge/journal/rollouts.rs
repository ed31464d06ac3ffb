//! Finds the files in which Codex records its threads.
//!
//! A thread starts in `sessions/YYYY/MM/DD/rollout-TIME-THREAD.jsonl`, and after each rewind goes on in a new
//! `rollout-TIME-THREAD_PART.jsonl`. A file may later gain the ending `.zst`, or move to `archived_sessions`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    find::{children, name_ends},
    transcript::first_records,
};

const SESSIONS: &str = "sessions";
const ARCHIVE: &str = "archived_sessions";
/// The length of `rollout-TIME-`.
const PREFIX_BYTES: usize = 28;

/// Every file of the Codex home that has this `sessions` folder, oldest first. One with several copies comes once.
pub(super) fn all(sessions: &Path) -> Vec<PathBuf> {
    let archived = children(&sessions.with_file_name(ARCHIVE)).filter(|path| is_rollout(path));
    let mut paths: Vec<PathBuf> = newest_first(sessions).chain(archived).collect();
    paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    paths.dedup_by(|copy, kept| name(copy) == name(kept));
    paths
}

/// The thread's files, oldest first.
pub(super) fn of_thread(sessions: &Path, id: &str) -> Vec<PathBuf> {
    let first = format!("-{id}.jsonl");
    let mut paths = Vec::new();
    for path in newest_first(sessions) {
        let is_first = name(&path).ends_with(&first);
        if is_first || thread_of(&path) == Some(id) {
            paths.insert(0, path);
        }
        if is_first {
            break;
        }
    }
    paths
}

/// The id in a file's name.
pub(super) fn thread_of(path: &Path) -> Option<&str> {
    let name = name(path);
    if name.starts_with("rollout-") { name.get(PREFIX_BYTES..)?.split(['_', '.']).next() } else { None }
}

/// The earlier files of this file's thread, oldest first.
pub(super) fn predecessors(path: &Path) -> Vec<PathBuf> {
    let mut paths = sessions_folder(path).map(|sessions| all(&sessions)).unwrap_or_default();
    paths.retain(|other| thread_of(other) == thread_of(path) && name(other) < name(path));
    paths
}

/// The later files of this file's thread, oldest first.
pub(super) fn continuations(path: &Path) -> Vec<PathBuf> {
    let mut paths = since(path);
    paths.retain(|other| thread_of(other) == thread_of(path) && name(other) > name(path));
    paths
}

/// The files of the threads that this file's thread started, and that those started.
pub(super) fn subagents(main: &Path) -> Vec<PathBuf> {
    let mut family = Vec::from_iter(header(main)["id"].as_str().map(String::from));
    let mut later = since(main);
    later.retain(|path| {
        let header = header(path);
        let is_child = parent_thread(&header).is_some_and(|parent| family.iter().any(|id| id == parent));
        if is_child {
            family.extend(header["id"].as_str().map(String::from));
        }
        is_child
    });
    later
}

pub(super) fn header(path: &Path) -> Value {
    first_records(path).next().and_then(|record| record.get("payload").cloned()).unwrap_or_default()
}

pub(super) fn parent_thread(header: &Value) -> Option<&str> {
    header["parent_thread_id"].as_str().or(header["source"]["subagent"]["thread_spawn"]["parent_thread_id"].as_str())
}

/// The other files that were begun in the same second as this one or later, oldest first.
fn since(path: &Path) -> Vec<PathBuf> {
    let Some(sessions) = sessions_folder(path) else { return Vec::new() };
    let is_as_late = |other: &PathBuf| name(other).get(..PREFIX_BYTES) >= name(path).get(..PREFIX_BYTES);
    let mut paths: Vec<PathBuf> = newest_first(&sessions).take_while(is_as_late).filter(|it| it != path).collect();
    paths.reverse();
    paths
}

fn newest_first(sessions: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let days = children(sessions).flat_map(|year| children(&year)).flat_map(|month| children(&month));
    days.flat_map(|day| children(&day)).filter(|path| is_rollout(path))
}

fn sessions_folder(path: &Path) -> Option<PathBuf> {
    let mut folders = path.ancestors().take(5);
    folders.find(|folder| folder.ends_with(SESSIONS) || folder.ends_with(ARCHIVE)).map(|it| it.with_file_name(SESSIONS))
}

fn is_rollout(path: &Path) -> bool {
    name_ends(path, ".jsonl") || name_ends(path, ".jsonl.zst")
}

/// The file's name as it was before any compression.
fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default().trim_end_matches(".zst")
}
