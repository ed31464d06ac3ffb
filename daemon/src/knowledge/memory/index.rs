//! Reads from FTS5 which memories hold each of a query's terms, at a bounded cost even for common terms.
//!
//! FTS5's own `bm25()` visits every match in every project. Here a collection is one range of row ids, rare terms
//! are read in full, and common ones from the newest back until a budget is spent.

use sqlx::types::Json;
use tommy_proto::Result;

use super::{collection::CollectionInfo, key::Key, query::Query, terms};
use crate::base::store::Store;

/// This many of a term's newest postings are enough to estimate how common it is.
const SAMPLE: usize = 256;
/// How many postings one query may read: this many, and one more for each `BUDGET_GROWTH` memories.
const BUDGET: usize = 3000;
const BUDGET_GROWTH: usize = 64;
/// How many memories each search for several common terms together may add.
const TOGETHER: usize = 10;
/// A term is commonplace if more than one memory in this many holds it.
const COMMONPLACE: f32 = 10.0;

pub(super) struct Postings {
    /// For each of the query's terms, newest first.
    pub of_term: Vec<Vec<Key>>,
    /// Memories that hold the rarest terms together. They may be older than the budget reached.
    pub of_several: Vec<Key>,
}

/// Also fills in each term's frequency.
pub(super) async fn postings(store: &Store, info: &CollectionInfo, query: &mut Query) -> Result<Postings> {
    let patterns: Vec<String> = query.terms.iter().map(|term| terms::quoted(&term.text)).collect();
    let mut of_term = newest(store, info, &patterns, SAMPLE).await?;
    for (term, keys) in query.terms.iter_mut().zip(&of_term) {
        term.frequency = frequency(info, keys, SAMPLE);
    }
    let mut rarest_first: Vec<usize> = (0..patterns.len()).filter(|&place| !of_term[place].is_empty()).collect();
    rarest_first.sort_by(|&a, &b| query.terms[a].frequency.total_cmp(&query.terms[b].frequency));

    let common: Vec<usize> = rarest_first.iter().copied().filter(|&place| of_term[place].len() == SAMPLE).collect();
    let mut budget = BUDGET + info.added as usize / BUDGET_GROWTH;
    let mut is_cut = false;
    for (done, &place) in common.iter().enumerate() {
        // The rarer terms say the most, so each may take half of what is left.
        let share = if done + 1 == common.len() { budget } else { budget / 2 }.max(SAMPLE);
        if share > SAMPLE {
            of_term[place] = newest(store, info, &patterns[place..=place], share).await?.concat();
            query.terms[place].frequency = frequency(info, &of_term[place], share);
        }
        is_cut |= of_term[place].len() == share;
        budget = budget.saturating_sub(of_term[place].len());
    }

    let mut together = Vec::new();
    if is_cut {
        // Beside a rare term, a commonplace one narrows little, and is slow to step through.
        let narrows =
            |rank: usize, place: usize| rank < 2 || query.terms[place].frequency < info.added as f32 / COMMONPLACE;
        let telling = rarest_first
            .iter()
            .enumerate()
            .filter(|&(rank, &place)| narrows(rank, place) || common.len() == rarest_first.len());
        let rarest: Vec<&str> = telling.map(|(_, &place)| &*patterns[place]).collect();
        let sizes = [rarest.len().min(8), 3, 2].into_iter().filter(|size| (2..=rarest.len()).contains(size));
        together.extend(sizes.map(|size| rarest[..size].join(" AND ")));
        together.dedup();
    }
    Ok(Postings { of_term, of_several: newest(store, info, &together, TOGETHER).await?.concat() })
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
pub(super) async fn newest(
    store: &Store,
    info: &CollectionInfo,
    patterns: &[String],
    limit: usize,
) -> Result<Vec<Vec<Key>>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let range = Key::range(info.number);
    let lists: Vec<Option<String>> = sqlx::query_scalar(
        "SELECT (SELECT group_concat(found - ?1) FROM (
             SELECT rowid AS found FROM memory_index WHERE memory_index MATCH pattern.value AND rowid BETWEEN ?1 AND ?2
             ORDER BY rowid DESC LIMIT ?3
         )) FROM json_each(?4) AS pattern",
    )
    .bind(range.start())
    .bind(range.end())
    .bind(limit as i64)
    .bind(Json(patterns))
    .fetch_all(store.reader())
    .await?;
    let key = |offset: &str| offset.parse::<i64>().ok().map(|offset| Key(range.start() + offset));
    Ok(lists.into_iter().map(|list| list.unwrap_or_default().split(',').filter_map(key).collect()).collect())
}
