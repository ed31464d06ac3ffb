//! Deleting a memory, or a whole session's, so that no journal, summary or import brings it back.

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        curate::{ForgetSession, ForgottenSession},
        memory::{Forget, Forgotten, kind},
    },
    text,
};

use super::{collection::Collection, decisions, hits, ids, prose, query::Query, search, turns};
use crate::{
    base::{
        service::{Context, Core},
        store::Transaction,
    },
    knowledge::journal,
    state::{config::Scope, session},
    team::memnos,
};

/// How many memories are examined for a quotation of the forgotten one.
const QUOTATIONS: usize = 50;

/// Words that are gone from a memory, and have to leave the summaries too.
pub(super) struct Erased {
    pub text: String,
    /// The digests of the sentences that are gone.
    pub sentences: Vec<i64>,
    pub session: Option<String>,
    /// Other sessions' summaries may rightly have the same sentences, such as "The project's check failed."
    pub is_summary: bool,
}

/// Forgets a memory of the project or of a named namespace, and the unconfirmed decisions that were taken from it.
pub(super) async fn forget(cx: Context, op: Forget) -> Result<Forgotten> {
    let scope = Scope::of(&cx).await?;
    let given = ids::bare(&op.id);
    if memnos::is_remote_id(given) {
        let note = memnos::forget(&cx.core, given).await?;
        return Ok(Forgotten { id: given.to_owned(), note, quoted_by: Vec::new() });
    }
    let collection = Collection::named(&scope, "");
    let mut tx = cx.core.store.begin().await?;
    let own = collection.open(&mut tx).await?.number;
    let reachable = sqlx::query_scalar(
        "SELECT number FROM memory_shelves WHERE number = ?1 OR name LIKE 'namespace:%' ORDER BY number != ?1",
    );
    let reachable: Vec<i64> = reachable.bind(own).fetch_all(&mut *tx).await?;
    let (number, id) = ids::resolve(&mut tx, &reachable, given).await?.ok_or_else(|| ids::not_found(given))?;
    let doomed = sqlx::query_as(
        "WITH named AS (SELECT key, thread FROM memories WHERE shelf = ?1 AND id = ?2)
         SELECT id, text, session, kind FROM memories LEFT JOIN memory_threads ON number = thread WHERE key IN (
             SELECT key FROM named UNION
             SELECT m.key FROM named CROSS JOIN memories AS m ON m.thread = named.thread
             WHERE m.position IS NULL AND m.extra ->> 'turn' = ?2 AND m.extra ->> 'inferred'
         )",
    );
    let doomed: Vec<(String, String, Option<String>, String)> =
        doomed.bind(number).bind(&id).fetch_all(&mut *tx).await?;
    let mut doomed_ids = Vec::new();
    let mut erased = Vec::new();
    for (id, text, session, kind) in doomed {
        let is_summary = kind == kind::SUMMARY;
        let sentences = prose::sentence_digests(&text);
        // A very short text gets no digest, or forgetting one "yes" would keep every later "yes" out of the journal.
        if !sentences.is_empty() {
            record_digests(&mut tx, number, &[prose::digest(&text)]).await?;
        }
        if !is_summary {
            record_digests(&mut tx, number, &sentences).await?;
        }
        doomed_ids.push(id);
        erased.push(Erased { text, sentences, session, is_summary });
    }
    let outdated = decisions::sessions_of(&mut tx, number, &doomed_ids).await?;
    delete(&mut tx, number, &doomed_ids).await?;
    tx.commit().await?;
    journal::rewrite_all(&cx.core, &scope.project.id, outdated).await?;

    let mut quoted_by = Vec::new();
    for erased in &erased {
        quoted_by.extend(remove_from_summaries(&scope, &collection, erased).await?);
    }
    quoted_by.sort();
    quoted_by.dedup();
    doomed_ids.retain(|doomed| *doomed != id);
    let note = memnos::forget(&cx.core, &id).await?.or(memnos::forget_all(&cx.core, &doomed_ids).await?);
    clear_log(&cx.core).await?;
    Ok(Forgotten { id, note, quoted_by })
}

/// Only the session is forgotten, and not its words: the same thing may be said again elsewhere, and meant.
pub(super) async fn forget_session(cx: Context, op: ForgetSession) -> Result<ForgottenSession> {
    let scope = Scope::of(&cx).await?;
    let collection = Collection::named(&scope, "");
    let session = session_named(&scope, &collection, op.id.trim()).await?;
    let mut tx = cx.core.store.begin().await?;
    let number = collection.open(&mut tx).await?.number;
    let doomed = sqlx::query_scalar(
        "WITH t AS (SELECT number FROM memory_threads WHERE shelf = ? AND session = ?)
         SELECT id FROM t CROSS JOIN memories ON thread = t.number AND position IS NOT NULL
         UNION ALL SELECT id FROM t CROSS JOIN memories ON thread = t.number AND position IS NULL",
    );
    let doomed: Vec<String> = doomed.bind(number).bind(&session).fetch_all(&mut *tx).await?;
    let outdated = decisions::sessions_of(&mut tx, number, &doomed).await?;
    delete(&mut tx, number, &doomed).await?;
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_sessions VALUES (?, ?)");
    insert.bind(number).bind(&session).execute(&mut *tx).await?;
    tx.commit().await?;
    journal::rewrite_all(&cx.core, &scope.project.id, outdated).await?;
    let note = memnos::forget_all(&cx.core, &doomed).await?;
    clear_log(&cx.core).await?;
    Ok(ForgottenSession { session, forgotten: doomed.len(), note })
}

/// The whole id of a session that has memories here, or that ran here and has none yet.
async fn session_named(scope: &Scope, collection: &Collection, given: &str) -> Result<String> {
    let query = sqlx::query_scalar(
        "SELECT session FROM memory_shelves AS s CROSS JOIN memory_threads ON shelf = s.number
         WHERE s.name = ?1 AND ?2 != '' AND session >= ?2 AND session < ?2 || char(0x10ffff) ORDER BY session LIMIT 4",
    );
    let found: Vec<String> = query.bind(&collection.name).bind(given).fetch_all(scope.core.store.reader()).await?;
    match &found[..] {
        [first, others @ ..] if first == given || others.is_empty() => Ok(first.clone()),
        [_, ..] => Err(ids::ambiguous("session", given, found.iter().map(String::as_str))),
        [] => match session::find(&scope.core, given).await {
            Ok(session) if session.project_id == scope.project.id => Ok(session.id.to_string()),
            _ => {
                Err(Error::new(Code::NotFound, format!("this project has no session {:?}", text::one_line(given, 80)))
                    .next("`tommy memory show ID` names a memory's session"))
            }
        },
    }
}

/// What a mere guess superseded is in force again once the guess is gone.
async fn delete(tx: &mut Transaction, collection: i64, ids: &[String]) -> Result<()> {
    for statement in [
        "UPDATE memories SET replaced_by = NULL WHERE shelf = ?1 AND replaced_by IN (
             SELECT id FROM memories WHERE shelf = ?1 AND id IN (SELECT value FROM json_each(?2))
               AND extra ->> 'inferred' AND replaced_by IS NULL
         )",
        "DELETE FROM memories WHERE shelf = ?1 AND id IN (SELECT value FROM json_each(?2))",
        "DELETE FROM memory_marks WHERE shelf = ?1 AND id IN (SELECT value FROM json_each(?2))",
        "INSERT OR IGNORE INTO forgotten_ids SELECT ?1, value FROM json_each(?2)",
    ] {
        sqlx::query(statement).bind(collection).bind(Json(ids)).execute(&mut **tx).await?;
    }
    Ok(())
}

pub(super) async fn record_digests(tx: &mut Transaction, collection: i64, digests: &[i64]) -> Result<()> {
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_digests SELECT ?, value FROM json_each(?)");
    insert.bind(collection).bind(Json(digests)).execute(&mut **tx).await?;
    Ok(())
}

/// The write-ahead log holds deleted text until it is truncated.
pub(super) async fn clear_log(core: &Core) -> Result<()> {
    sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(core.store.writer()).await?;
    Ok(())
}

/// Removes the sentences from the summaries that quote them. Gives the ids of other memories that do, for the user to judge.
pub(super) async fn remove_from_summaries(
    scope: &Scope,
    collection: &Collection,
    erased: &Erased,
) -> Result<Vec<String>> {
    let store = &scope.core.store;
    let quotes = |other: &str| prose::sentence_digests(other).iter().any(|digest| erased.sentences.contains(digest));
    if erased.sentences.is_empty() {
        return Ok(Vec::new());
    }
    let Some(info) = collection.info(store.reader()).await? else { return Ok(Vec::new()) };
    let mut query = Query::parse(&erased.text);
    let mut keys = search::candidate_keys(&mut *store.reader().acquire().await?, &info, &mut query, QUOTATIONS).await?;
    // A search goes mostly by the text's start, but its own session's summary may quote any part.
    let own_summary = sqlx::query_scalar::<_, i64>(
        "SELECT key FROM memory_threads AS t CROSS JOIN memories ON thread = t.number AND position IS NULL
         WHERE t.shelf = ? AND session = ? AND kind = 'summary'",
    );
    keys.extend(own_summary.bind(info.number).bind(&erased.session).fetch_all(store.reader()).await?);
    keys.sort_unstable();
    keys.dedup();
    let mut quoted_by = Vec::new();
    for row in hits::rows(store, &keys).await? {
        match &row.session {
            _ if erased.is_summary && row.kind == kind::SUMMARY => {}
            Some(session) if row.kind == kind::SUMMARY && quotes(&row.text) => {
                let mut tx = store.begin().await?;
                // An imported summary may have an id of its own.
                sqlx::query("DELETE FROM memories WHERE key = ?").bind(row.key).execute(&mut *tx).await?;
                turns::set_summary(&mut tx, collection, session, &row.source, &row.text, Some(row.created_at)).await?;
                tx.commit().await?;
            }
            _ if row.text.contains(erased.text.trim()) || quotes(&row.text) => quoted_by.push(row.id),
            _ => {}
        }
    }
    Ok(quoted_by)
}
