//! Finds the sessions whose work a commit has reverted.

use std::collections::HashSet;

use tommy_proto::Result;

use super::log::{Change, Commit, Log};
use crate::{
    knowledge::journal::{
        observed::{self, FileChange, Revert},
        records::{self, Work},
    },
    state::config::Scope,
};

/// Limit (journal): Latest sessions whose work is watched for a revert. Older ones keep their records.
const WATCHED_SESSIONS: i64 = 200;
const MOST_REVERTS: &str = "--max-count=50";
/// Where only times are known, a commit this soon after a session is taken to hold its work.
const COMMITTED_WITHIN_MS: i64 = 15 * 60_000;
const TOUCHED_UP_WITHIN_MS: i64 = 24 * 3_600_000;

pub(super) async fn check(scope: &Scope, log: &Log) -> Result<()> {
    let sessions = records::latest_work(&scope.core, &scope.project.id, WATCHED_SESSIONS).await?;
    let Some(earliest) = sessions.iter().map(|work| work.began).min() else { return Ok(()) };
    let since = format!("--max-age={}", earliest.max(0) / 1000);
    let wording = ["--grep=This reverts commit", "--grep=^Revert \"", "--basic-regexp", "--date-order"];
    let mut undone = HashSet::new();
    let mut standing = Vec::new();
    // The newest come first, so a revert that was itself reverted is known by the time it is met.
    for revert in log.commits(&[&wording[..], &[MOST_REVERTS, &since, "--ignore-missing", "HEAD"]].concat()).await? {
        if !undone.contains(&revert.hash) {
            let reverted = log.reverted_by(&revert).await;
            undone.extend(reverted.iter().map(|commit| commit.hash.clone()));
            standing.push((revert.hash, reverted));
        }
    }
    for work in &sessions {
        let reverts = reverts_of(work, &standing);
        if reverts != work.observed.reverts {
            observed::change(&scope.core, &scope.project.id, &work.session, |observed| observed.reverts = reverts)
                .await?;
        }
    }
    Ok(())
}

/// `reverts` has the hash of each revert, and the commits that it took back.
fn reverts_of(work: &Work, reverts: &[(String, Vec<Commit>)]) -> Vec<Revert> {
    let changed = if work.observed.changes.is_empty() { work.edited.len() } else { work.observed.changes.len() };
    let mut lost = HashSet::new();
    let mut found = Vec::new();
    for (hash, reverted) in reverts {
        let has_landing = reverted.iter().any(|commit| work.observed.landed.as_ref() == Some(&commit.hash));
        let changes = reverted.iter().flat_map(|commit| commit.changes.iter().map(move |change| (commit, change)));
        let own: Vec<&str> =
            changes.filter(|(commit, change)| holds_work(commit, change, work)).map(|(_, it)| &*it.path).collect();
        if has_landing || !own.is_empty() {
            lost.extend(own);
            found.push(Revert { commit: hash.clone(), is_whole: has_landing || lost.len() * 2 > changed });
        }
    }
    found
}

/// Whether this change of a commit's was the session's. Contents tell for a session that Tommy ran, and times for others.
fn holds_work(commit: &Commit, change: &Change, work: &Work) -> bool {
    // Git counts in whole seconds.
    if commit.at + 1000 <= work.began {
        return false;
    }
    if work.observed.changes.is_empty() {
        return work.edited.contains(&change.path) && commit.at <= work.ended + COMMITTED_WITHIN_MS;
    }
    let own = work.observed.changes.iter().find(|own| own.path == change.path);
    // The user may have touched the work up before committing it.
    let is_next_change =
        |own: &FileChange| own.old.is_some() && own.old == change.old && commit.at <= work.ended + TOUCHED_UP_WITHIN_MS;
    own.is_some_and(|own| own.new == change.new || is_next_change(own))
}
