//! What a journal stores: a session's turns and its one summary.

use std::collections::HashSet;

use sha2::{Digest, Sha256};
use sqlx::types::Json;
use tommy_proto::{
    Result, SessionId,
    ops::memory::{Record, kind},
};

use super::{
    collection::{Collection, Entry},
    frame::strip_recalled,
    prose,
};
use crate::{
    base::{
        service::Core,
        store::{self, Store, Transaction, impl_from_row},
    },
    state::session,
};

#[derive(Debug, Clone)]
pub struct Turn {
    /// The same each time this turn is read, and no other turn's. In what `session_turns` gives, it is the id.
    pub key: String,
    pub speaker: String,
    /// With secrets already removed.
    pub text: String,
    /// In milliseconds. None means now.
    pub at: Option<i64>,
}

impl_from_row!(Turn { key, speaker, text, at });

/// Adds the turns that are neither known nor forgotten, less any memories that they repeat, and says how many.
pub async fn add_turns(
    tx: &mut Transaction,
    collection: &Collection,
    session: &str,
    source: &str,
    turns: Vec<Turn>,
) -> Result<usize> {
    if turns.is_empty() {
        return Ok(0);
    }
    let session = session.to_owned();
    let source = source.to_owned();
    let entry = move |turn: Turn| {
        let record = journalled(&turn.key, kind::TURN, &session, &source, &turn.text, turn.at)?;
        Some(Entry::new(Record { speaker: Some(turn.speaker), ..record }))
    };
    let mut entries: Vec<Entry> = tokio::task::spawn_blocking(|| turns.into_iter().filter_map(entry).collect()).await?;
    let number = collection.open(tx).await?.number;
    let forgotten = forgotten_among(tx, number, entries.iter().map(|entry| entry.digest).collect()).await?;
    entries.retain(|entry| !forgotten.contains(&entry.digest));
    Ok(collection.add(tx, entries).await?.len())
}

/// Deletes turns that the user has rewound, and keeps any copy of their transcript from adding them again. Gives the
/// id and session of those that were stored.
pub(crate) async fn remove_turns(
    tx: &mut Transaction,
    collection: &Collection,
    turns: &[Turn],
) -> Result<Vec<(String, String)>> {
    if turns.is_empty() {
        return Ok(Vec::new());
    }
    let number = collection.open(tx).await?.number;
    let ids: Vec<String> = turns.iter().map(|turn| id_of(&turn.key)).collect();
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_ids SELECT ?, value FROM json_each(?)");
    insert.bind(number).bind(Json(&ids)).execute(&mut **tx).await?;
    let delete = sqlx::query_as(
        "DELETE FROM memories WHERE shelf = ? AND id IN (SELECT value FROM json_each(?))
         RETURNING id, ifnull((SELECT session FROM memory_threads WHERE number = thread), '')",
    );
    Ok(delete.bind(number).bind(Json(&ids)).fetch_all(&mut **tx).await?)
}

/// Replaces the session's summary. Lines that repeat something forgotten are left out.
pub async fn set_summary(
    tx: &mut Transaction,
    collection: &Collection,
    session: &str,
    source: &str,
    text: &str,
    at: Option<i64>,
) -> Result<()> {
    let number = collection.open(tx).await?.number;
    let forgotten = forgotten_among(tx, number, prose::sentence_digests(text)).await?;
    let is_kept = |line: &&str| !prose::sentence_digests(line).iter().any(|digest| forgotten.contains(digest));
    let text = text.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    let key = format!("summary of {session}");
    let entry = journalled(&key, kind::SUMMARY, session, source, &text, at).map(Entry::new);
    let delete = sqlx::query(
        "DELETE FROM memories WHERE shelf = ? AND id = ? AND digest IS NOT ? AND extra ->> 'edited' IS NULL",
    );
    delete.bind(number).bind(id_of(&key)).bind(entry.as_ref().map(|new| new.digest)).execute(&mut **tx).await?;
    collection.add(tx, entry.into_iter().collect()).await.map(drop)
}

/// A session's first and last `limit / 2` turns, in order.
pub async fn session_turns(store: &Store, collection: &Collection, session: &str, limit: usize) -> Result<Vec<Turn>> {
    let Some(info) = collection.info(store.reader()).await? else { return Ok(Vec::new()) };
    let query = sqlx::query_as(
        "SELECT id AS key, ifnull(speaker, '') AS speaker, text, created_at AS at
         FROM memory_threads AS t JOIN memories ON thread = t.number AND position IS NOT NULL
         WHERE t.shelf = ?1 AND session = ?2 AND (position <= ?3 OR position > t.turns - ?3) ORDER BY position",
    );
    let half = i64::try_from(limit.div_ceil(2)).unwrap_or(i64::MAX);
    Ok(query.bind(info.number).bind(session).bind(half).fetch_all(store.reader()).await?)
}

/// The memories of accepted work rank above those of work that nobody judged, and rejected work below.
pub async fn rate_session(core: &Core, id: &SessionId, good: bool) -> Result<()> {
    let Some(session) = session::get(core, id).await? else { return Ok(()) };
    let mut tx = core.store.begin().await?;
    let number = Collection::of_project(core, &session.project_id).open(&mut tx).await?.number;
    let upsert = sqlx::query(
        "INSERT INTO memory_threads (shelf, session, accepted) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET accepted = ?3",
    );
    upsert.bind(number).bind(id.as_str()).bind(good).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// Those of the sessions, in any project, whose work was rejected.
pub async fn rejected_among(store: &Store, sessions: &[&str]) -> Result<HashSet<String>> {
    let query = sqlx::query_scalar(
        "SELECT session FROM memory_shelves AS s CROSS JOIN memory_threads ON shelf = s.number
         WHERE session IN (SELECT value FROM json_each(?)) AND NOT accepted",
    );
    Ok(query.bind(Json(sessions)).fetch_all(store.reader()).await?.into_iter().collect())
}

/// None if the text has no words of its own.
fn journalled(key: &str, kind: &str, session: &str, source: &str, text: &str, at: Option<i64>) -> Option<Record> {
    let text = strip_recalled(text.trim());
    (!text.is_empty()).then(|| Record {
        id: Some(id_of(key)),
        text: text.into_owned(),
        kind: Some(kind.into()),
        session: Some(session.into()),
        source: Some(source.into()),
        created_at: at.map(store::timestamp),
        ..Record::default()
    })
}

/// Shaped like a ULID, which memnos's redaction leaves alone.
pub(super) fn id_of(key: &str) -> String {
    let hash = Sha256::digest(key);
    ulid::Ulid::from_bytes(std::array::from_fn(|at| hash[at])).to_string()
}

pub(super) async fn forgotten_among(tx: &mut Transaction, collection: i64, digests: Vec<i64>) -> Result<HashSet<i64>> {
    let query = sqlx::query_scalar(
        "SELECT digest FROM forgotten_digests WHERE shelf = ? AND digest IN (SELECT value FROM json_each(?))",
    );
    Ok(query.bind(collection).bind(Json(digests)).fetch_all(&mut **tx).await?.into_iter().collect())
}
