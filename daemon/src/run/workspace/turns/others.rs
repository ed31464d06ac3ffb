//! Tells a turn's own changes from those that other sessions made in the same folder meanwhile.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Mutex,
};

use tommy_proto::{Result, SessionId};

use super::{History, Tracker, Turn};
use crate::{
    base::{disk, service::lock},
    run::workspace::{
        Store, Workspace,
        snapshot::{Change, Snapshot},
    },
};

/// For each session that is in a turn, the files that its editing tools have named in that turn.
pub(crate) type Edits = Mutex<HashMap<SessionId, HashSet<PathBuf>>>;

#[derive(Default)]
pub(super) struct OthersWork {
    /// Oldest first.
    pub changes: Vec<Change>,
    pub left_out: Vec<String>,
    /// The files that both this session and another have named.
    pub shared: Vec<String>,
}

pub(super) async fn work_since(tracker: &Tracker<'_>, last: &Snapshot, now: &Snapshot) -> Result<OthersWork> {
    let Tracker { cx, workspace, store, .. } = tracker;
    let mut work = OthersWork::default();
    let (own, theirs) = named_files(tracker);
    let mut dated = landings(tracker, last, now).await?;
    for (other, turn) in ended_turns(tracker, last.taken_at)? {
        let their_store = Store::open(&cx.core.paths, &cx.caller.process.env, &other)?;
        let changes = their_store.changes(&turn.before, &turn.after).await?;
        store.copy_from(&their_store, &changes)?;
        dated.push((turn.ended, changes));
        work.left_out.extend(turn.left_out);
    }
    dated.sort_by_key(|(time, _)| *time);
    work.changes = dated.into_iter().flat_map(|(_, changes)| changes).collect();
    if !theirs.is_empty() {
        for change in store.changes(&last.tree, &now.tree).await? {
            let file = workspace.workdir.join(&change.path);
            match (theirs.contains(&file), own.contains(&file)) {
                (true, true) => work.shared.push(change.name()),
                (true, false) => work.changes.push(change),
                (false, _) => {}
            }
        }
    }
    Ok(work)
}

/// The files that this session has named in its turn, and those that others have in theirs.
fn named_files(tracker: &Tracker) -> (HashSet<PathBuf>, HashSet<PathBuf>) {
    let Workspace { id, workdir, .. } = &tracker.workspace;
    let edits = lock(&tracker.cx.core.in_memory.workspace.edits);
    let theirs = edits.iter().filter(|(other, _)| *other != id).flat_map(|(_, files)| files);
    (edits.get(id).cloned().unwrap_or_default(), theirs.filter(|file| file.starts_with(workdir)).cloned().collect())
}

/// The turns of other sessions, finished or not, that have ended in the same folder since `time`.
fn ended_turns(tracker: &Tracker, time: i64) -> Result<Vec<(Workspace, Turn)>> {
    /// Some file systems keep times only to within two seconds.
    const COARSEST_CLOCK_MS: i64 = 2000;
    let paths = &tracker.cx.core.paths;
    let Workspace { id: own_id, workdir, .. } = &tracker.workspace;
    let is_recent = |id: &SessionId| {
        let modified = History::file(paths, id).metadata().and_then(|file| file.modified()).ok();
        let modified = modified.and_then(|modified| jiff::Timestamp::try_from(modified).ok());
        modified.is_some_and(|modified| modified.as_millisecond() + COARSEST_CLOCK_MS >= time)
    };
    let ids = disk::entries(&paths.sessions()).filter_map(|folder| folder.file_name()?.to_str()?.parse().ok());
    let mut found = Vec::new();
    for id in ids.filter(|id| id != own_id).filter(is_recent) {
        let Some(other) = Workspace::load(paths, &id)? else { continue };
        let turns = History::load(paths, &id)?.turns.into_iter();
        found.extend(
            turns.filter(|turn| turn.workdir == *workdir && turn.ended > time).map(|turn| (other.clone(), turn)),
        );
    }
    Ok(found)
}

/// What `tommy land` has brought into the user's checkout, each with its time.
async fn landings(tracker: &Tracker<'_>, last: &Snapshot, now: &Snapshot) -> Result<Vec<(i64, Vec<Change>)>> {
    let mut landed = Vec::new();
    let (Some(from), Some(to)) = (&last.head, &now.head) else { return Ok(landed) };
    if from == to || tracker.workspace.worktree.is_some() {
        return Ok(landed);
    }
    let range = format!("{from}..{to}");
    let list = ["rev-list", "--first-parent", "--reverse", "--timestamp", "--grep=^Tommy-Session: ", &range];
    let listed = tracker.store.repo.text(list).await.unwrap_or_default();
    for (seconds, commit) in listed.lines().filter_map(|line| line.split_once(' ')) {
        let changes = tracker.store.changes(&format!("{commit}^"), commit).await?;
        landed.push((seconds.parse::<i64>().unwrap_or_default() * 1000, changes));
    }
    Ok(landed)
}
