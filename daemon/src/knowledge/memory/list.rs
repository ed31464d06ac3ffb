//! Shows the owner what a project believes, and where a memory came from.

use std::collections::{HashMap, HashSet};

use sqlx::{Row, sqlite::SqliteRow, types::Json};
use tommy_proto::{
    Code, Error, Extended, Result,
    ops::{
        curate::{ListMemories, Memory, MemoryList, ShowMemory, Standing},
        memory::Hit,
    },
};

use super::{
    collection::Collection,
    hits, ids,
    key::Key,
    marks,
    query::Query,
    search::{Found, best},
};
use crate::{base::service::Context, state::config::Scope};

/// Limit (memory): Memories that `tommy memory` lists. It says so, and `tommy export` has them all.
const MAX_LISTED: usize = 2000;
/// How many turns are shown on each side of a memory.
const TURNS_AROUND: i64 = 3;

/// A memory of the caller's project.
pub(super) struct Located {
    pub collection: i64,
    pub key: i64,
    pub id: String,
}

pub(super) async fn list(cx: Context, op: ListMemories) -> Result<MemoryList> {
    if op.limit == 0 {
        return Err(Error::new(Code::Usage, "the limit is 0, but must be 1 or more"));
    }
    let scope = Scope::of(&cx).await?;
    let collection = Collection::named(&scope, "");
    let limit = op.limit.min(MAX_LISTED);
    let mut keys = match &op.search {
        Some(text) => best(&collection, &mut Query::parse(text), limit + 1).await?.iter().map(|it| it.key).collect(),
        None => pinned_then_newest(&collection, op.all, limit as i64 + 1).await?,
    };
    let has_more = keys.len() > limit;
    keys.truncate(limit);
    Ok(MemoryList { memories: described(&scope, &keys).await?, has_more })
}

pub(super) async fn show(cx: Context, op: ShowMemory) -> Result<Vec<Memory>> {
    let scope = Scope::of(&cx).await?;
    let Located { key, .. } = locate(&scope, &op.id).await?;
    // A note that names no turn belongs where it was written, and a summary at the end.
    let around = sqlx::query_scalar(
        "WITH centre AS MATERIALIZED (
             SELECT m.thread, coalesce(m.position, source.position, (
                 SELECT max(position) FROM memories AS t
                 WHERE t.thread = m.thread AND t.position IS NOT NULL AND (t.created_at <= m.created_at OR m.kind = 'summary')
             ), 1) AS position
             FROM memories AS m LEFT JOIN memories AS source
                 ON source.shelf = m.shelf AND source.id = m.extra ->> 'turn' AND source.thread = m.thread
             WHERE m.key = ?1
         )
         SELECT t.key FROM centre CROSS JOIN memories AS t
         WHERE t.thread = centre.thread AND t.position BETWEEN centre.position - ?2 AND centre.position + ?2 AND t.key != ?1
         ORDER BY t.position",
    );
    let around: Vec<i64> = around.bind(key).bind(TURNS_AROUND).fetch_all(cx.core.store.reader()).await?;
    described(&scope, &[vec![key], around].concat()).await
}

pub(super) async fn locate(scope: &Scope, given: &str) -> Result<Located> {
    let mut reader = scope.core.store.reader().acquire().await?;
    let info = Collection::named(scope, "").info(&mut *reader).await?.ok_or_else(|| ids::not_found(given))?;
    let found = ids::resolve(&mut reader, &[info.number], given).await?;
    let (collection, id) = found.ok_or_else(|| ids::not_found(given))?;
    let key = sqlx::query_scalar("SELECT key FROM memories WHERE shelf = ? AND id = ?").bind(collection).bind(&id);
    let key = key.fetch_optional(&mut *reader).await?.ok_or_else(|| ids::not_found(given))?;
    Ok(Located { collection, key, id })
}

/// In the order of `keys`.
pub(super) async fn described(scope: &Scope, keys: &[i64]) -> Result<Vec<Memory>> {
    marks::save_counts(&scope.core).await?;
    let query = sqlx::query(
        "SELECT m.id, position, replaced_by, ifnull(briefed, 0) AS briefed, ifnull(is_pinned, 0) AS pinned,
                extra ->> 'inferred' IS TRUE AS inferred, extra ->> 'edited' IS TRUE AS edited,
                CAST(extra ->> 'turn' AS TEXT) AS turn,
                (SELECT max(id) FROM memories WHERE shelf = m.shelf AND id < m.id) AS id_before,
                (SELECT min(id) FROM memories WHERE shelf = m.shelf AND id > m.id) AS id_after
         FROM json_each(?) CROSS JOIN memories AS m ON m.key = value
         LEFT JOIN memory_marks AS marks ON marks.shelf = m.shelf AND marks.id = m.id",
    );
    let rows = query.bind(Json(keys)).fetch_all(scope.core.store.reader()).await?;
    let mut standings: HashMap<String, Standing> = rows.iter().map(standing).collect::<Result<_>>()?;
    let found: Vec<Found> = keys.iter().copied().map(Found::at).collect();
    let with_standing = |hit: Hit| Some(Extended { added: standings.remove(&hit.id)?, released: hit });
    Ok(hits::hits(scope, &found, &Query::default()).await?.into_iter().filter_map(with_standing).collect())
}

fn standing(row: &SqliteRow) -> Result<(String, Standing)> {
    let id: String = row.try_get("id")?;
    let mut standing = Standing::default();
    standing.short_id = ids::shortened(&id, [row.try_get("id_before")?, row.try_get("id_after")?]);
    standing.briefed = row.try_get("briefed")?;
    standing.pinned = row.try_get("pinned")?;
    standing.inferred = row.try_get("inferred")?;
    standing.edited = row.try_get("edited")?;
    standing.turn = row.try_get("turn")?;
    standing.position = row.try_get("position")?;
    standing.replaced_by = row.try_get("replaced_by")?;
    Ok((id, standing))
}

/// It may give more than `limit`.
async fn pinned_then_newest(collection: &Collection, is_all: bool, limit: i64) -> Result<Vec<i64>> {
    let reader = collection.core.store.reader();
    let Some(info) = collection.info(reader).await? else { return Ok(Vec::new()) };
    let range = Key::range(info.number);
    let newest = match is_all {
        true => sqlx::query_scalar(
            "SELECT key FROM memories WHERE key BETWEEN ? AND ? AND replaced_by IS NULL ORDER BY key DESC LIMIT ?",
        )
        .bind(*range.start())
        .bind(*range.end()),
        false => sqlx::query_scalar(
            "SELECT key FROM memories INDEXED BY notes_by_kind
             WHERE shelf = ? AND kind != 'turn' AND kind != 'commit' AND replaced_by IS NULL
             ORDER BY kind != 'constraint', created_at DESC, key DESC LIMIT ?",
        )
        .bind(info.number),
    };
    let newest: Vec<i64> = newest.bind(limit).fetch_all(reader).await?;
    let pinned = marks::pinned(reader, info.number, limit).await?.into_iter().map(|(key, _)| key);
    let mut listed = HashSet::new();
    Ok(pinned.chain(newest).filter(|key| listed.insert(*key)).collect())
}
