//! What this store has sent to memnos, and what its user has asked to forget.

use tommy_proto::Result;

use super::{Remote, piece};
use crate::{base::service::Core, state::config::Scope};

/// Marks the id of a memory that only memnos holds.
const REMOTE: &str = "memnos:";
const HIDDEN: &str = "and cannot delete a single memory. It is hidden from your recall, but not from other people's.";

pub fn is_remote_id(id: &str) -> bool {
    id.strip_prefix(REMOTE).is_some_and(piece::is_word)
}

/// Cancels what has not been sent and hides the rest. Gives what to tell the user if memnos may have a copy.
pub async fn forget(core: &Core, id: &str) -> Result<Option<String>> {
    let tagged_id = piece::word(id.strip_prefix(REMOTE).unwrap_or(id));
    let mut tx = core.store.begin().await?;
    let query = sqlx::query_scalar("SELECT ifnull(sum(pieces), 0) FROM memnos_records WHERE id = ?").bind(&tagged_id);
    let pieces: i64 = query.fetch_one(&mut *tx).await?;
    // The first write in its queue may be on its way, or may have arrived without our hearing of it.
    let sql = "SELECT count(*), ifnull(sum(cause IS NULL AND seq = (SELECT min(seq) FROM memnos_outbox \
               WHERE url = own.url AND namespace = own.namespace AND cause IS NULL)), 0) \
               FROM memnos_outbox AS own WHERE record_id = ?";
    let (unsent, under_way): (i64, i64) = sqlx::query_as(sql).bind(&tagged_id).fetch_one(&mut *tx).await?;
    let keeps = if is_remote_id(id) || pieces > unsent {
        Some("memnos keeps its copy")
    } else if under_way > 0 {
        Some("memnos may have received a copy already")
    } else {
        None
    };
    if pieces > 0 || keeps.is_some() {
        sqlx::query("DELETE FROM memnos_outbox WHERE record_id = ?").bind(&tagged_id).execute(&mut *tx).await?;
        sqlx::query("INSERT OR IGNORE INTO memnos_hidden (id) VALUES (?)").bind(&tagged_id).execute(&mut *tx).await?;
        tx.commit().await?;
        core.announce_change();
    }
    Ok(keeps.map(|keeps| format!("{keeps}, {HIDDEN}")))
}

/// `forget` for many of this store's own records, most of which were usually never sent.
pub(crate) async fn forget_all(core: &Core, ids: &[String]) -> Result<Option<String>> {
    let tagged_ids: Vec<String> = ids.iter().map(|id| piece::word(id)).collect();
    let tagged_ids = serde_json::to_string(&tagged_ids)?;
    let mut tx = core.store.begin().await?;
    let hide = sqlx::query(
        "INSERT OR IGNORE INTO memnos_hidden SELECT id FROM memnos_records WHERE id IN (SELECT value FROM json_each(?))",
    );
    if hide.bind(&tagged_ids).execute(&mut *tx).await?.rows_affected() == 0 {
        return Ok(None);
    }
    let cancel = sqlx::query("DELETE FROM memnos_outbox WHERE record_id IN (SELECT value FROM json_each(?))");
    cancel.bind(&tagged_ids).execute(&mut *tx).await?;
    tx.commit().await?;
    core.announce_change();
    Ok(Some(format!("memnos keeps whatever it has received, {HIDDEN}")))
}

/// Drops what the user has forgotten, and gives this project's own records their local ids back.
pub(super) async fn recognise(scope: &Scope, memories: Vec<Remote>) -> Result<Vec<Remote>> {
    if memories.is_empty() {
        return Ok(Vec::new());
    }
    let ids = serde_json::to_string(&memories.iter().map(|memory| &memory.id).collect::<Vec<_>>())?;
    let sql = "SELECT value IN memnos_hidden, \
               (SELECT local_id FROM memnos_records WHERE memnos_records.id = value AND project_id = ?) \
               FROM json_each(?) ORDER BY key";
    let query = sqlx::query_as(sql).bind(&scope.project.id).bind(ids);
    let known: Vec<(bool, Option<String>)> = query.fetch_all(scope.core.store.reader()).await?;
    let visible = memories.into_iter().zip(known).filter(|(_, (is_hidden, _))| !is_hidden);
    let remote = |(memory, (_, local_id)): (Remote, (bool, Option<String>))| Remote {
        is_ours: local_id.is_some(),
        id: local_id.unwrap_or_else(|| format!("{REMOTE}{}", memory.id)),
        ..memory
    };
    Ok(visible.map(remote).collect())
}
