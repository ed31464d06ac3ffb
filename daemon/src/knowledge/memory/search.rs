//! Finds the best memories of one collection: the index gives a shortlist, whose rows and neighbours are then ranked.

use std::collections::HashSet;

use sqlx::{SqliteConnection, types::Json};
use tommy_proto::Result;

use super::{
    collection::{Collection, CollectionInfo},
    index,
    query::{Query, TermSet},
    rank::{self, Candidate, Ranked},
};
use crate::base::store;

/// The shortlist has this many memories, or twice the number asked for. The better half is read with its neighbours.
const SHORTLIST: usize = 60;
/// So are this many of the memories that hold several common terms, which the index cannot score.
const LEADING_TOGETHER: usize = 4;

#[derive(Debug, Clone, Copy)]
pub(super) struct Found {
    pub key: i64,
    pub score: f32,
    /// See `Bar::strength`.
    pub strength: f32,
    /// The query's terms that it holds itself.
    pub matched: TermSet,
    /// The last turn of its session that is about the same thing, if that came after it.
    pub last_related_turn: Option<i64>,
}

impl Found {
    /// A memory that was chosen by other means than a search.
    pub(super) fn at(key: i64) -> Self {
        Self { key, score: 0.0, strength: 0.0, matched: 0, last_related_turn: None }
    }
}

/// Best first, and each text once.
pub(super) async fn best(collection: &Collection, query: &mut Query, limit: usize) -> Result<Vec<Found>> {
    // One connection serves every step, since each reads pages that the last one left in its cache.
    let mut db = collection.core.store.reader().acquire().await?;
    let Some(info) = collection.info(&mut *db).await? else { return Ok(Vec::new()) };
    let size = SHORTLIST.max(limit * 2);
    let keys = candidate_keys(&mut db, &info, query, size).await?;
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let in_context = keys.len().min(size / 2);
    let candidates = candidates(&mut db, &keys, &keys[..in_context]).await?;
    drop(db);
    let ranked = rank::rank(query, &candidates, info.statistics(), store::now());
    let mut texts = HashSet::new();
    let distinct = ranked.iter().filter(|hit| texts.insert(hit.candidate.digest)).take(limit);
    let found = |hit: &Ranked| Found {
        key: hit.candidate.key,
        score: hit.score,
        strength: hit.strength,
        matched: hit.matched,
        last_related_turn: last_related_turn(hit, &ranked),
    };
    Ok(distinct.map(found).collect())
}

/// The keys of about `size` memories that hold the most of the query, the likeliest first.
pub(super) async fn candidate_keys(
    db: &mut SqliteConnection,
    info: &CollectionInfo,
    query: &mut Query,
    size: usize,
) -> Result<Vec<i64>> {
    let postings = index::postings(db, info, query).await?;
    let shortlist = rank::shortlist(query, &postings.of_term, info.statistics(), size);
    let mut distinct = HashSet::new();
    let mut keys: Vec<i64> = postings.of_several.iter().take(LEADING_TOGETHER).map(|key| key.0).collect();
    keys.extend(shortlist.iter().chain(&postings.of_several).map(|key| key.0));
    keys.retain(|key| distinct.insert(*key));
    Ok(keys)
}

/// The memories with these keys, and the turns around those of `in_context`. They come as one JSON array, since
/// hundreds of rows cost more to pass from SQLite's thread than to read.
async fn candidates(db: &mut SqliteConnection, keys: &[i64], in_context: &[i64]) -> Result<Vec<Candidate>> {
    let query = sqlx::query_scalar(
        "SELECT json_group_array(json_array(
             m.key, m.thread, m.position, json(CASE t.accepted WHEN 1 THEN 'true' WHEN 0 THEN 'false' END),
             m.created_at, m.digest, m.terms
         ))
         FROM memories AS m LEFT JOIN memory_threads AS t ON t.number = m.thread
         WHERE m.replaced_by IS NULL AND m.key IN (
             SELECT value FROM json_each(?1)
             UNION ALL SELECT near.key FROM json_each(?2) CROSS JOIN memories AS seed ON seed.key = value
             CROSS JOIN memories AS near
                 ON near.thread = seed.thread AND near.position BETWEEN seed.position - ?3 AND seed.position + ?3
         )",
    );
    let query = query.bind(Json(keys)).bind(Json(in_context)).bind(rank::NEIGHBOUR_DISTANCE);
    let Json(candidates): Json<Vec<Candidate>> = query.fetch_one(db).await?;
    Ok(candidates)
}

fn last_related_turn(hit: &Ranked, all: &[Ranked]) -> Option<i64> {
    let position = hit.candidate.position?;
    let is_later = |other: &&Ranked| {
        other.candidate.thread == hit.candidate.thread
            && other.candidate.position > Some(position)
            && (other.matched & hit.matched).count_ones() * 2 > hit.matched.count_ones()
    };
    all.iter().filter(is_later).map(|other| other.candidate.key).max()
}
