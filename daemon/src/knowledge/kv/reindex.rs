//! Makes terms again for the keys that a migration marked.

use tommy_proto::Result;

use super::terms_of;
use crate::base::store::Store;

pub(crate) async fn reindex(store: &Store) -> Result<()> {
    let mut tx = store.begin().await?;
    let marked =
        sqlx::query_as("SELECT number, key, value FROM key_values_to_reindex CROSS JOIN key_values USING (number)");
    let marked: Vec<(i64, String, String)> = marked.fetch_all(&mut *tx).await?;
    if marked.is_empty() {
        return Ok(());
    }
    for (number, key, value) in marked {
        let update = sqlx::query("UPDATE key_values SET terms = ? WHERE number = ?");
        update.bind(terms_of(&key, &serde_json::from_str(&value)?)).bind(number).execute(&mut *tx).await?;
    }
    sqlx::query("DELETE FROM key_values_to_reindex").execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}
