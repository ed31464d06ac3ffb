//! Reads from FTS5 which memories hold each of a query's terms, at a bounded cost even for common terms.
//!
//! FTS5's own `bm25()` visits every match in every project. Here a collection is one range of row ids, rare terms
//! are read in full, and common ones from the newest back until a budget is spent.

use sqlx::{SqliteConnection, types::Json};
use tommy_proto::Result;

use super::{
    collection::CollectionInfo,
    key::Key,
    query::{Query, TermSet},
    terms,
};

/// This many of a query's heaviest terms always count. Among few memories the others are looked up too, and those that
/// are worth the most count as well.
const HEAVIEST_TERMS: usize = 48;
const FEW_MEMORIES: i64 = 20_000;
/// This many of a term's newest postings are enough to estimate how common it is.
const SAMPLE: usize = 128;
/// How many more postings one query may read: this many, and one for each `BUDGET_GROWTH` memories.
const BUDGET: usize = 5000;
const BUDGET_GROWTH: usize = 128;
/// A search for several common terms together adds at most this many memories, and has at most this many terms.
const TOGETHER: usize = 12;
const MOST_TERMS_TOGETHER: usize = 8;

pub(super) struct Postings {
    /// For each of the query's terms, newest first.
    pub of_term: Vec<Vec<Key>>,
    /// Memories that hold the best terms together. They may be older than the budget reached.
    pub of_several: Vec<Key>,
}

/// Also narrows the query to the terms that will count, and fills in their frequencies.
pub(super) async fn postings(db: &mut SqliteConnection, info: &CollectionInfo, query: &mut Query) -> Result<Postings> {
    let mut of_term = samples(db, info, query).await?;
    let patterns: Vec<String> = query.terms.iter().map(|term| terms::quoted(&term.text)).collect();
    let best_first = best_first(info, query, 0);

    let common: Vec<usize> = best_first.iter().copied().filter(|&place| of_term[place].len() == SAMPLE).collect();
    let mut budget = BUDGET + info.added as usize / BUDGET_GROWTH;
    let mut is_whole: Vec<bool> = of_term.iter().map(|keys| keys.len() < SAMPLE).collect();
    for (done, &place) in common.iter().enumerate() {
        // The better terms say the most, so each may take half of what is left.
        let share = if done + 1 == common.len() { budget } else { budget / 2 };
        if share > 2 * SAMPLE {
            of_term[place] = newest(db, info, &patterns[place..=place], share).await?.concat();
            query.terms[place].frequency = frequency(info, &of_term[place], share);
            is_whole[place] = of_term[place].len() < share;
            budget -= of_term[place].len();
        }
    }

    let mut of_several = Vec::new();
    // If the two best terms were read whole, the memories that hold both are known already.
    if best_first.iter().take(2).any(|&place| !is_whole[place]) {
        let best: Vec<&str> = best_first.iter().take(MOST_TERMS_TOGETHER).map(|&place| &*patterns[place]).collect();
        of_several = holding_several(db, info, &best).await?;
    }
    Ok(Postings { of_term, of_several })
}

/// The newest memories that hold the first two patterns, or as many more as it takes to leave only a few.
///
/// A search with many matches stops early. One with few steps through all postings of its terms, so the commonest terms
/// are left out unless they are needed.
async fn holding_several(db: &mut SqliteConnection, info: &CollectionInfo, patterns: &[&str]) -> Result<Vec<Key>> {
    let mut wider = Vec::new();
    for size in 2..=patterns.len() {
        let found = newest(db, info, &[patterns[..size].join(" AND ")], TOGETHER).await?.concat();
        if found.len() < TOGETHER {
            return Ok([found, wider].concat());
        }
        wider = found;
    }
    Ok(wider)
}

/// Narrows the query to the terms that will count, and gives the newest postings of each.
async fn samples(db: &mut SqliteConnection, info: &CollectionInfo, query: &mut Query) -> Result<Vec<Vec<Key>>> {
    let looked_up = if info.added < FEW_MEMORIES { usize::MAX } else { HEAVIEST_TERMS };
    let patterns: Vec<String> = query.terms.iter().take(looked_up).map(|term| terms::quoted(&term.text)).collect();
    let mut samples = newest(db, info, &patterns, SAMPLE).await?;
    for (term, keys) in query.terms.iter_mut().zip(&samples) {
        term.frequency = frequency(info, keys, SAMPLE);
    }
    let heaviest = 0..HEAVIEST_TERMS.min(samples.len());
    let kept: Vec<usize> =
        heaviest.chain(best_first(info, query, HEAVIEST_TERMS)).take(TermSet::BITS as usize).collect();
    query.keep(&kept);
    Ok(kept.into_iter().map(|place| std::mem::take(&mut samples[place])).collect())
}

/// The places, from `start` on, of the terms that some memory holds. The one that is worth the most comes first.
fn best_first(info: &CollectionInfo, query: &Query, start: usize) -> Vec<usize> {
    let worths: Vec<f32> = query.terms.iter().map(|term| info.statistics().worth(term)).collect();
    let mut places: Vec<usize> = (start..worths.len()).filter(|&place| query.terms[place].frequency > 0.0).collect();
    places.sort_by(|&a, &b| worths[b].total_cmp(&worths[a]));
    places
}

/// If the reading stopped at `limit`, the older memories are taken to hold the term as often as the newer.
fn frequency(info: &CollectionInfo, keys: &[Key], limit: usize) -> f32 {
    match keys.last() {
        Some(oldest) if keys.len() == limit => {
            limit as f32 * info.added as f32 / (info.added - oldest.order() + 1).max(1) as f32
        }
        _ => keys.len() as f32,
    }
}

/// The newest matches of each FTS5 pattern. They come as one string each, which costs far less than a row each.
async fn newest(
    db: &mut SqliteConnection,
    info: &CollectionInfo,
    patterns: &[String],
    limit: usize,
) -> Result<Vec<Vec<Key>>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let range = Key::range(info.number);
    // With a bare parameter as the limit, SQLite would compile the statement again for each call.
    let lists: Vec<Option<String>> = sqlx::query_scalar(
        "SELECT (SELECT group_concat(found - ?1) FROM (
             SELECT rowid AS found FROM memory_index WHERE memory_index MATCH pattern.value AND rowid BETWEEN ?1 AND ?2
             ORDER BY rowid DESC LIMIT ?3 + 0
         )) FROM json_each(?4) AS pattern",
    )
    .bind(range.start())
    .bind(range.end())
    .bind(limit as i64)
    .bind(Json(patterns))
    .fetch_all(db)
    .await?;
    let key = |offset: &str| offset.parse::<i64>().ok().map(|offset| Key(range.start() + offset));
    Ok(lists.into_iter().map(|list| list.unwrap_or_default().split(',').filter_map(key).collect()).collect())
}
