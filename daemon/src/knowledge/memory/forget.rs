//! Deleting a memory so that no journal, summary or import brings it back.

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::memory::{Forget, Forgotten, kind},
    text,
};

use super::{collection::Collection, hits, notes::bare_id, prose, query::Query, search, turns};
use crate::{
    base::{service::Context, store::Transaction},
    state::config::Scope,
    team::memnos,
};

/// How many memories are examined for a quotation of the forgotten one.
const QUOTATIONS: usize = 50;

pub(super) async fn forget(cx: Context, op: Forget) -> Result<Forgotten> {
    let scope = Scope::of(&cx).await?;
    let id = bare_id(&op.id);
    let collection = Collection::of_project(&cx.core, &scope.project.id);
    let mut quoted_by = Vec::new();
    if !memnos::is_remote_id(id) {
        let text = erase(&collection, id).await?;
        quoted_by = remove_from_summaries(&scope, &collection, &text).await?;
    }
    let note = memnos::forget(&cx.core, id).await?;
    // The write-ahead log holds the deleted text until it is truncated.
    sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(cx.core.store.writer()).await?;
    Ok(Forgotten { id: id.to_owned(), note, quoted_by })
}

/// Deletes a memory of the project or of a named namespace. Gives the text, or none if it was forgotten before.
async fn erase(collection: &Collection, id: &str) -> Result<String> {
    let mut tx = collection.core.store.begin().await?;
    let own = collection.open(&mut tx).await?.number;
    let find = sqlx::query_as(
        "SELECT s.number, ifnull(m.text, '') FROM memory_shelves AS s
         LEFT JOIN memories AS m ON m.shelf = s.number AND m.id = ?2
         LEFT JOIN forgotten_ids AS f ON f.shelf = s.number AND f.id = ?2
         WHERE (s.number = ?1 OR s.name LIKE 'namespace:%') AND ifnull(m.id, f.id) IS NOT NULL
         ORDER BY m.id IS NULL, s.number != ?1",
    );
    let found: Option<(i64, String)> = find.bind(own).bind(id).fetch_optional(&mut *tx).await?;
    let (number, text) = found.ok_or_else(|| {
        Error::new(Code::NotFound, format!("this project has no memory {:?}", text::one_line(id, 80)))
            .next("`tommy recall QUERY` shows ids")
    })?;
    sqlx::query("DELETE FROM memories WHERE shelf = ? AND id = ?").bind(number).bind(id).execute(&mut *tx).await?;
    record_as_forgotten(&mut tx, number, id, &text).await?;
    tx.commit().await?;
    Ok(text)
}

async fn record_as_forgotten(tx: &mut Transaction, collection: i64, id: &str, text: &str) -> Result<()> {
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_ids VALUES (?, ?)");
    insert.bind(collection).bind(id).execute(&mut **tx).await?;
    let mut digests = prose::sentence_digests(text);
    // A very short text gets no digest, or forgetting one "yes" would keep every later "yes" out of the journal.
    if !digests.is_empty() {
        digests.push(prose::digest(text));
    }
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_digests SELECT ?, value FROM json_each(?)");
    insert.bind(collection).bind(Json(digests)).execute(&mut **tx).await?;
    Ok(())
}

/// Removes the text from the summaries that quote it. Gives the ids of other memories that do, for the user to judge.
async fn remove_from_summaries(scope: &Scope, collection: &Collection, text: &str) -> Result<Vec<String>> {
    let sentences = prose::sentence_digests(text);
    let quotes = |other: &str| prose::sentence_digests(other).iter().any(|digest| sentences.contains(digest));
    if sentences.is_empty() {
        return Ok(Vec::new());
    }
    let Some(info) = collection.info(scope.core.store.reader()).await? else { return Ok(Vec::new()) };
    let keys = search::candidate_keys(&scope.core.store, &info, &mut Query::parse(text), QUOTATIONS).await?;
    let mut quoted_by = Vec::new();
    for row in hits::rows(&scope.core.store, &keys).await? {
        match &row.session {
            Some(session) if row.kind == kind::SUMMARY && quotes(&row.text) => {
                let mut tx = scope.core.store.begin().await?;
                // An imported summary may have an id of its own.
                sqlx::query("DELETE FROM memories WHERE key = ?").bind(row.key).execute(&mut *tx).await?;
                turns::set_summary(&mut tx, collection, session, &row.source, &row.text, Some(row.created_at)).await?;
                tx.commit().await?;
            }
            _ if row.text.contains(text.trim()) || quotes(&row.text) => quoted_by.push(row.id),
            _ => {}
        }
    }
    Ok(quoted_by)
}
