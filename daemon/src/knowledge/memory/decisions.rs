//! Notes that Tommy inferred from a conversation. They stay on this machine, and give way to whatever overturns them.

use std::collections::HashMap;

use serde_json::json;
use sqlx::types::Json;
use tommy_proto::{Result, ops::memory::Record};

use super::{
    collection::{Collection, Entry},
    prose,
    query::Query,
    search,
    turns::{forgotten_among, id_of},
};
use crate::{
    base::store::{self, Transaction, impl_from_row},
    state::config::Scope,
};

/// Starts a decision's line in a session's record.
pub(crate) const DECIDED: &str = "Decided:";
/// Starts a line that has a decision and the words that took it back.
pub(crate) const REVERSED: &str = "Reversed:";
/// Limit (journal): Earlier decisions that a session can overturn. Older ones stay until they are replaced by hand.
const MOST_BELIEFS: i64 = 300;
const REPLACEABLE: usize = 30;

/// A decision that the project holds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Belief {
    pub id: String,
    pub text: String,
    pub by_user: bool,
    /// Nobody wrote it down or confirmed it, so Tommy may retire it unasked.
    pub is_inferred: bool,
    pub created_at: i64,
    /// The record of the session that it comes from.
    pub context: String,
}

impl_from_row!(Belief { id, text, by_user, is_inferred, created_at, context });

#[derive(Debug, Clone)]
pub(crate) struct Inferred {
    pub id: String,
    pub kind: &'static str,
    pub text: String,
    /// The id of the turn that it comes from.
    pub turn: Option<String>,
    pub at: Option<i64>,
    pub by_user: bool,
    /// The words that bear it out, if a model wrote it.
    pub quotation: Option<String>,
}

/// The same each time that a session's record is written.
pub(crate) fn inferred_id(session: &str, turn: Option<&str>, text: &str) -> String {
    id_of(&format!("inferred from {}: {text}", turn.unwrap_or(session)))
}

/// The decisions that hold apart from this session, oldest first. What only it has overturned is among them.
pub(crate) async fn beliefs(collection: &Collection, session: &str) -> Result<Vec<Belief>> {
    let reader = collection.core.store.reader();
    let Some(info) = collection.info(reader).await? else { return Ok(Vec::new()) };
    let query = sqlx::query_as(
        "WITH own AS (SELECT number FROM memory_threads WHERE shelf = ?1 AND session = ?2), held AS (
             SELECT * FROM (
                 SELECT key FROM memories INDEXED BY notes_by_kind
                 WHERE shelf = ?1 AND kind != 'turn' AND replaced_by IS NULL AND kind IN ('decision', 'constraint')
                 ORDER BY created_at DESC LIMIT ?3 + 0
             )
             UNION SELECT old.key FROM own CROSS JOIN memories AS new ON new.thread = own.number AND new.position IS NULL
             CROSS JOIN memories AS old ON old.shelf = ?1 AND old.replaced_by = new.id WHERE new.extra ->> 'inferred'
         )
         SELECT id, text, created_at, extra ->> 'inferred' IS TRUE AS is_inferred,
                ifnull(extra ->> 'by_user', TRUE) IS TRUE AS by_user,
                ifnull((SELECT text FROM memories WHERE thread = m.thread AND position IS NULL AND kind = 'summary'), '') AS context
         FROM held CROSS JOIN memories AS m USING (key)
         WHERE instr(text, ?4) != 1
           AND (thread IS NULL OR thread NOT IN own OR coalesce(extra ->> 'turn', extra ->> 'inferred') IS NULL)
         ORDER BY created_at, key",
    );
    Ok(query.bind(info.number).bind(session).bind(MOST_BELIEFS).bind(REVERSED).fetch_all(reader).await?)
}

/// Makes these the session's decisions, as found by their wording. What a dropped one had replaced holds again. Gives
/// the other sessions whose decisions that brings back.
pub(crate) async fn set_inferred(
    tx: &mut Transaction,
    collection: &Collection,
    session: &str,
    source: &str,
    decisions: &[Inferred],
) -> Result<Vec<String>> {
    let number = collection.open(tx).await?.number;
    let ids: Vec<&str> = decisions.iter().map(|decision| &*decision.id).collect();
    let delete = sqlx::query_as(
        "DELETE FROM memories WHERE thread = (SELECT number FROM memory_threads WHERE shelf = ? AND session = ?)
           AND position IS NULL AND extra ->> 'inferred' AND id NOT IN (SELECT value FROM json_each(?))
           AND (extra ->> 'quotation' IS NULL
                OR NOT EXISTS (SELECT 1 FROM memories AS turn WHERE turn.shelf = memories.shelf AND turn.id = memories.extra ->> 'turn'))
         RETURNING id, replaced_by",
    );
    let dropped: Vec<(String, Option<String>)> =
        delete.bind(number).bind(session).bind(Json(ids)).fetch_all(&mut **tx).await?;
    let mut affected = Vec::new();
    for (id, successor) in dropped {
        affected.extend(pass_on(tx, number, &id, successor.as_deref()).await?);
    }
    add_inferred(tx, collection, session, source, decisions).await?;
    Ok(affected)
}

/// What a deleted memory had replaced is now replaced by its `successor`, or holds again. Gives the sessions of those.
pub(super) async fn pass_on(
    tx: &mut Transaction,
    collection: i64,
    deleted: &str,
    successor: Option<&str>,
) -> Result<Vec<String>> {
    let update = sqlx::query_scalar(
        "UPDATE memories SET replaced_by = nullif(?, id) WHERE shelf = ? AND replaced_by = ?
         RETURNING (SELECT session FROM memory_threads WHERE number = thread)",
    );
    let sessions: Vec<Option<String>> =
        update.bind(successor).bind(collection).bind(deleted).fetch_all(&mut **tx).await?;
    Ok(sessions.into_iter().flatten().collect())
}

/// Adds those that are neither known nor forgotten.
pub(crate) async fn add_inferred(
    tx: &mut Transaction,
    collection: &Collection,
    session: &str,
    source: &str,
    notes: &[Inferred],
) -> Result<()> {
    let number = collection.open(tx).await?.number;
    let digests = notes.iter().flat_map(|note| prose::sentence_digests(&note.text)).collect();
    let forgotten = forgotten_among(tx, number, digests).await?;
    let is_kept = |note: &&Inferred| !prose::sentence_digests(&note.text).iter().any(|it| forgotten.contains(it));
    let entry = |note: &Inferred| {
        let extra = [
            ("inferred", json!(true)),
            ("turn", json!(note.turn)),
            ("by_user", json!(note.by_user)),
            ("quotation", json!(note.quotation)),
        ];
        Entry::new(Record {
            id: Some(note.id.clone()),
            text: note.text.clone(),
            kind: Some(note.kind.into()),
            session: Some(session.into()),
            source: Some(source.into()),
            created_at: note.at.map(store::timestamp),
            extra: extra
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.into(), value))
                .collect(),
            // The session goes on to change the files that it speaks of, so they say nothing of the note's age.
            files: Some(Vec::new()),
            ..Record::default()
        })
    };
    let mut local = collection.clone();
    local.destination = None;
    local.add(tx, notes.iter().filter(is_kept).map(entry).collect()).await.map(drop)
}

/// Takes pairs of a note's id and its successor's. Gives the sessions that the newly retired ones come from.
pub(crate) async fn retire_notes(
    tx: &mut Transaction,
    collection: &Collection,
    pairs: &[(String, String)],
) -> Result<Vec<String>> {
    let number = collection.open(tx).await?.number;
    let mut sessions = Vec::new();
    for (old, successor) in pairs {
        let update = sqlx::query_scalar::<_, Option<String>>(
            "UPDATE memories SET replaced_by = ?3
             WHERE shelf = ?1 AND id = ?2 AND id != ?3 AND replaced_by IS NULL
               AND EXISTS (SELECT 1 FROM memories WHERE shelf = ?1 AND id = ?3 AND replaced_by IS NOT ?2)
             RETURNING (SELECT session FROM memory_threads WHERE number = thread)",
        );
        sessions.extend(update.bind(number).bind(old).bind(successor).fetch_optional(&mut **tx).await?.flatten());
    }
    Ok(sessions)
}

/// Those of the decisions that were forgotten, edited or replaced, each with its successor's text if that is another session's.
pub(crate) async fn retired_among(
    collection: &Collection,
    decisions: &[Inferred],
) -> Result<HashMap<String, Option<String>>> {
    let ids: Vec<&str> = decisions.iter().map(|decision| &*decision.id).collect();
    let query = sqlx::query_as(
        "SELECT value, new.text FROM memory_shelves AS s CROSS JOIN json_each(?2)
         LEFT JOIN memories AS old ON old.shelf = s.number AND old.id = value
         LEFT JOIN memories AS new ON new.shelf = s.number AND new.id = old.replaced_by AND new.thread IS NOT old.thread
         WHERE s.name = ?1 AND (
             old.replaced_by IS NOT NULL OR old.extra ->> 'edited'
             OR EXISTS (SELECT 1 FROM forgotten_ids AS f WHERE shelf = s.number AND f.id = value)
         )",
    );
    let found = query.bind(&collection.name).bind(Json(ids)).fetch_all(collection.core.store.reader()).await?;
    Ok(found.into_iter().collect())
}

/// The sessions whose records hold these inferred decisions, or once held those that they replaced.
pub(super) async fn sessions_of(tx: &mut Transaction, collection: i64, ids: &[String]) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar(
        "SELECT DISTINCT session FROM memories JOIN memory_threads ON number = thread WHERE key IN (
             SELECT m.key FROM json_each(?2) CROSS JOIN memories AS m ON m.shelf = ?1 AND m.id = value
             UNION ALL SELECT m.key FROM json_each(?2) CROSS JOIN memories AS m ON m.shelf = ?1 AND replaced_by = value
         ) AND extra ->> 'by_user' IS NOT NULL",
    );
    Ok(query.bind(collection).bind(Json(ids)).fetch_all(&mut **tx).await?)
}

/// The notes that a model may name as replaced: the latest, and those most like the text. None is pinned or a constraint.
/// Only a decision counts as `by_user`.
pub(crate) async fn replaceable(scope: &Scope, text: &str) -> Result<Vec<Belief>> {
    let collection = Collection::named(scope, "");
    let alike = search::best(&collection, &mut Query::parse(text), REPLACEABLE * 2).await?;
    let query = sqlx::query_as(
        "WITH s AS (SELECT number FROM memory_shelves WHERE name = ?1)
         SELECT id, text, created_at, extra ->> 'inferred' IS TRUE AS is_inferred, '' AS context,
                kind = 'decision' AND ifnull(extra ->> 'by_user', TRUE) IS TRUE AS by_user
         FROM memories AS m WHERE key IN (
             SELECT value FROM json_each(?2) UNION SELECT * FROM (
                 SELECT key FROM memories INDEXED BY notes_by_kind
                 WHERE shelf IN s AND kind != 'turn' AND replaced_by IS NULL AND kind IN ('decision', 'fact', 'learning')
                 ORDER BY created_at DESC LIMIT ?3 + 0
             )
         ) AND kind NOT IN ('turn', 'summary', 'commit', 'constraint')
           AND NOT EXISTS (SELECT 1 FROM memory_marks WHERE shelf = m.shelf AND id = m.id AND is_pinned)
         ORDER BY created_at",
    );
    let keys: Vec<i64> = alike.iter().map(|found| found.key).collect();
    Ok(query
        .bind(&collection.name)
        .bind(Json(keys))
        .bind(REPLACEABLE as i64)
        .fetch_all(scope.core.store.reader())
        .await?)
}

/// Gives an inferred decision a person's authority. Any other memory stays as it is.
pub(super) async fn confirm(db: impl sqlx::SqliteExecutor<'_>, collection: i64, id: &str) -> Result<()> {
    let update = sqlx::query(
        "UPDATE memories SET extra = json_remove(extra, '$.inferred')
         WHERE shelf = ? AND id = ? AND extra ->> 'inferred' IS NOT NULL",
    );
    update.bind(collection).bind(id).execute(db).await?;
    Ok(())
}
