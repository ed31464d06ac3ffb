//! Deleting a memory so that no journal, summary or import brings it back.

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::memory::{Forget, Forgotten, kind},
    text,
};

use super::{hits, notes::bare_id, prose, query::Query, search, shelf::Shelf, turns};
use crate::{
    base::{service::Context, store::Transaction},
    state::config::Scope,
    team::memnos,
};

/// How many memories are examined for a quotation of the forgotten one.
const QUOTATIONS: usize = 50;

pub(super) async fn forget(cx: Context, op: Forget) -> Result<Forgotten> {
    let (scope, id) = (Scope::of(&cx).await?, bare_id(&op.id));
    let shelf = Shelf::of_project(&cx.core, &scope.project.id);
    let mut quoted_by = Vec::new();
    if !memnos::is_remote_id(id) {
        let text = erase(&shelf, id).await?;
        quoted_by = settle_quotations(&scope, &shelf, &text).await?;
    }
    let note = memnos::forget(&cx.core, id).await?;
    // Until then, the write-ahead log still holds the text.
    sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(cx.core.store.writer()).await?;
    Ok(Forgotten { id: id.to_owned(), note, quoted_by })
}

/// Looks on the project's shelf and those of named namespaces. Gives the text, or none if it was forgotten before.
async fn erase(shelf: &Shelf, id: &str) -> Result<String> {
    let mut tx = shelf.core.store.begin().await?;
    let own = shelf.open(&mut tx).await?.number;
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
    bury(&mut tx, number, id, &text).await?;
    tx.commit().await?;
    Ok(text)
}

async fn bury(tx: &mut Transaction, shelf: i64, id: &str, text: &str) -> Result<()> {
    sqlx::query("INSERT OR IGNORE INTO forgotten_ids VALUES (?, ?)").bind(shelf).bind(id).execute(&mut **tx).await?;
    let mut digests = prose::sentence_digests(text);
    // Forgetting one "yes" must not silence every later one.
    if !digests.is_empty() {
        digests.push(prose::digest(text));
    }
    let insert = sqlx::query("INSERT OR IGNORE INTO forgotten_digests SELECT ?, value FROM json_each(?)");
    insert.bind(shelf).bind(Json(digests)).execute(&mut **tx).await?;
    Ok(())
}

/// Summaries are derived, so they lose the words. Other memories that hold them are for the user to judge.
async fn settle_quotations(scope: &Scope, shelf: &Shelf, text: &str) -> Result<Vec<String>> {
    let sentences = prose::sentence_digests(text);
    let quotes = |other: &str| prose::sentence_digests(other).iter().any(|digest| sentences.contains(digest));
    let Some(stock) = shelf.stock(scope.core.store.reader()).await?.filter(|_| !sentences.is_empty()) else {
        return Ok(Vec::new());
    };
    let keys = search::holders_of(&scope.core.store, &stock, &mut Query::parse(text), QUOTATIONS).await?;
    let mut quoted_by = Vec::new();
    for row in hits::rows(&scope.core.store, &keys).await? {
        match &row.session {
            Some(session) if row.kind == kind::SUMMARY && quotes(&row.text) => {
                let mut tx = scope.core.store.begin().await?;
                // An imported summary may have an id of its own.
                sqlx::query("DELETE FROM memories WHERE key = ?").bind(row.key).execute(&mut *tx).await?;
                turns::set_summary(&mut tx, shelf, session, &row.source, &row.text, Some(row.created_at)).await?;
                tx.commit().await?;
            }
            _ if row.text.contains(text.trim()) || quotes(&row.text) => quoted_by.push(row.id),
            _ => {}
        }
    }
    Ok(quoted_by)
}
