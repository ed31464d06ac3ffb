//! Commits as memories. Each has its hash for an id, and stays on this machine.

use sqlx::types::Json;
use tommy_proto::{Result, ops::memory::Record};

use super::{
    collection::{Collection, Entry},
    decisions,
};
use crate::base::store;

const COMMIT: &str = "commit";

pub(crate) struct CommitNote {
    pub hash: String,
    /// With secrets already removed.
    pub text: String,
    /// In milliseconds.
    pub at: i64,
}

/// Adds those that are neither known nor forgotten, and says how many.
pub(crate) async fn add_commits(collection: &Collection, commits: Vec<CommitNote>) -> Result<usize> {
    let entry = |commit: CommitNote| {
        Entry::new(Record {
            id: Some(commit.hash),
            text: commit.text,
            kind: Some(COMMIT.into()),
            source: Some("git".into()),
            created_at: Some(store::timestamp(commit.at)),
            // A commit is history, so it stays true when its files change or go.
            files: Some(Vec::new()),
            ..Record::default()
        })
    };
    let entries = tokio::task::spawn_blocking(move || commits.into_iter().map(entry).collect()).await?;
    let mut tx = collection.core.store.begin().await?;
    let added = collection.add(&mut tx, entries).await?.len();
    tx.commit().await?;
    Ok(added)
}

/// Takes reverted commits out of recall, which then finds the revert in their place.
pub(crate) async fn retire_commits(collection: &Collection, hashes: &[String], revert: &str) -> Result<()> {
    let update = sqlx::query(
        "UPDATE memories SET replaced_by = ?1 WHERE shelf = (SELECT number FROM memory_shelves WHERE name = ?2)
           AND id IN (SELECT value FROM json_each(?3)) AND id != ?1 AND kind = 'commit' AND replaced_by IS NULL",
    );
    update.bind(revert).bind(&collection.name).bind(Json(hashes)).execute(collection.core.store.writer()).await?;
    Ok(())
}

/// Deletes commits that have left the history, unless a person has edited them.
/// Gives the sessions whose decisions hold again.
pub(crate) async fn remove_commits(collection: &Collection, hashes: &[String]) -> Result<Vec<String>> {
    if hashes.is_empty() {
        return Ok(Vec::new());
    }
    let mut tx = collection.core.store.begin().await?;
    let number = collection.open(&mut tx).await?.number;
    let delete = sqlx::query_scalar(
        "DELETE FROM memories WHERE shelf = ? AND id IN (SELECT value FROM json_each(?)) AND kind = 'commit'
           AND extra ->> 'edited' IS NULL RETURNING id",
    );
    let deleted: Vec<String> = delete.bind(number).bind(Json(hashes)).fetch_all(&mut *tx).await?;
    let mut sessions = Vec::new();
    for hash in deleted {
        sessions.extend(decisions::pass_on(&mut tx, number, &hash, None).await?);
    }
    tx.commit().await?;
    Ok(sessions)
}

/// The hashes of all stored commits, reverted ones included.
pub(crate) async fn stored_commits(collection: &Collection) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM memories WHERE shelf = (SELECT number FROM memory_shelves WHERE name = ?) AND kind = 'commit'",
    );
    Ok(query.bind(&collection.name).fetch_all(collection.core.store.reader()).await?)
}
