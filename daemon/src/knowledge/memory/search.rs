//! Finds the best memories of one collection: the index gives a shortlist, whose rows and neighbours are then ranked.

use std::collections::HashSet;

use sqlx::types::Json;
use tommy_proto::Result;

use super::{
    collection::{Collection, CollectionInfo},
    index,
    query::Query,
    rank::{self, Candidate, Ranked},
};
use crate::base::store::{self, Store};

/// The shortlist has this many memories, or twice the number asked for.
const SHORTLIST: usize = 40;

#[derive(Debug, Clone, Copy)]
pub(super) struct Found {
    pub key: i64,
    /// Good enough to offer when nobody asked.
    pub is_strong: bool,
    /// The last turn of its session that is about the same thing, if that came after it.
    pub last_related_turn: Option<i64>,
}

impl Found {
    /// A memory that was chosen by other means than a search.
    pub(super) fn at(key: i64) -> Self {
        Self { key, is_strong: false, last_related_turn: None }
    }
}

/// Best first, and each text once.
pub(super) async fn best(collection: &Collection, query: &mut Query, limit: usize) -> Result<Vec<Found>> {
    let store = &collection.core.store;
    let Some(info) = collection.info(store.reader()).await? else { return Ok(Vec::new()) };
    let keys = candidate_keys(store, &info, query, SHORTLIST.max(limit * 2)).await?;
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let candidates = with_neighbours(store, &keys).await?;
    let ranked = rank::rank(query, &candidates, info.statistics(), store::now());
    let mut texts = HashSet::new();
    let distinct = ranked.iter().filter(|hit| texts.insert(hit.candidate.digest)).take(limit);
    let found = |hit: &Ranked| Found {
        key: hit.candidate.key,
        is_strong: hit.is_strong,
        last_related_turn: last_related_turn(hit, &ranked),
    };
    Ok(distinct.map(found).collect())
}

/// The keys of about `size` memories that hold the most of the query, in no order.
pub(super) async fn candidate_keys(
    store: &Store,
    info: &CollectionInfo,
    query: &mut Query,
    size: usize,
) -> Result<Vec<i64>> {
    let postings = index::postings(store, info, query).await?;
    let shortlist = rank::shortlist(query, &postings.of_term, info.statistics(), size);
    let distinct: HashSet<i64> = shortlist.iter().chain(&postings.of_several).map(|key| key.0).collect();
    Ok(distinct.into_iter().collect())
}

async fn with_neighbours(store: &Store, keys: &[i64]) -> Result<Vec<Candidate>> {
    let query = sqlx::query_as(
        "SELECT m.key, m.thread, m.position, t.accepted, m.created_at, m.digest, m.terms
         FROM memories AS m LEFT JOIN memory_threads AS t ON t.number = m.thread
         WHERE m.replaced_by IS NULL AND m.key IN (
             SELECT ifnull(near.key, seed.key) FROM json_each(?1) CROSS JOIN memories AS seed ON seed.key = value
             LEFT JOIN memories AS near
                 ON near.thread = seed.thread AND near.position BETWEEN seed.position - ?2 AND seed.position + ?2
         )",
    );
    Ok(query.bind(Json(keys)).bind(rank::NEIGHBOUR_DISTANCE).fetch_all(store.reader()).await?)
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
