//! Makes terms again for the memories that a migration marked.

use tommy_proto::Result;

use super::terms;
use crate::base::store::Store;

/// In batches, so that other writers get their turn and a crash loses little.
pub(crate) async fn reindex(store: &Store) -> Result<()> {
    loop {
        let mut tx = store.begin().await?;
        let marked =
            sqlx::query_as("SELECT key, text FROM memories_to_reindex CROSS JOIN memories USING (key) LIMIT 200");
        let marked: Vec<(i64, String)> = marked.fetch_all(&mut *tx).await?;
        if marked.is_empty() {
            return Ok(());
        }
        for (key, text) in marked {
            let update = sqlx::query("UPDATE memories SET terms = ?1 WHERE key = ?2 AND terms != ?1");
            update.bind(terms::for_index(&text)).bind(key).execute(&mut *tx).await?;
            sqlx::query("DELETE FROM memories_to_reindex WHERE key = ?").bind(key).execute(&mut *tx).await?;
        }
        tx.commit().await?;
    }
}
