//! A close reading of one file, for what the index cannot tell: where the task's words meet, and what it defines.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    query::Query,
    terms::{self, Term, Vocabulary},
};
use crate::decide::plan::definitions;

/// A passage is two of these in a row, which is about the size of a function.
const TERMS_PER_BLOCK: usize = 50;

#[derive(Default)]
pub(super) struct Reading {
    /// The passage that has most of the task. A large file is not judged by all else that is in it.
    pub passage: Passage,
    /// How often it has each of the query's phrases.
    pub phrases: BTreeMap<(Term, Term), usize>,
    /// Those of the query's names that it defines.
    pub defines: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Passage {
    pub score: f64,
    pub line: usize,
    /// Indexes in the query, the weightiest first.
    pub terms: Vec<usize>,
}

/// A use of a query's term.
struct Hit {
    block: usize,
    line: usize,
    term: usize,
}

/// `worth` is what each of the query's terms counts for.
pub(super) fn read(path: &str, text: &str, query: &Query, worth: &[f64], vocabulary: &mut Vocabulary) -> Reading {
    let mut reading = Reading::default();
    let mut hits = Vec::new();
    let mut position = 0;
    let mut previous = None;
    for (line, content) in (1..).zip(text.lines()) {
        for word in terms::split(content) {
            let word_terms = vocabulary.terms(word);
            for term in word_terms.all() {
                position += 1;
                hits.extend(query.places.get(&term).map(|&term| Hit { block: position / TERMS_PER_BLOCK, line, term }));
            }
            for part in word_terms.parts.iter().filter(|part| !part.is_stop_word) {
                let phrase = previous.replace(part.term).map(|first| (first, part.term));
                if let Some(phrase) = phrase.filter(|phrase| query.phrases.contains_key(phrase)) {
                    *reading.phrases.entry(phrase).or_default() += 1;
                }
            }
        }
    }
    let mut rest = &hits[..];
    while let Some(first) = rest.first() {
        let passage = passage(&rest[..rest.partition_point(|hit| hit.block <= first.block + 1)], worth);
        if passage.score > reading.passage.score {
            reading.passage = passage;
        }
        rest = &rest[rest.partition_point(|hit| hit.block == first.block)..];
    }
    if !hits.is_empty() {
        let defined = definitions::names(path, text).into_iter();
        reading.defines = defined.filter(|name| query.names.contains_key(*name)).map(str::to_owned).collect();
    }
    reading
}

/// `hits` is not empty.
fn passage(hits: &[Hit], worth: &[f64]) -> Passage {
    let mut sorted: Vec<&Hit> = hits.iter().collect();
    sorted.sort_by(|a, b| worth[b.term].total_cmp(&worth[a.term]).then(a.term.cmp(&b.term)));
    let by_term = || sorted.chunk_by(|a, b| a.term == b.term);
    Passage {
        score: by_term().map(|uses| worth[uses[0].term] * terms::frequency(uses.len(), 1.0)).sum(),
        line: sorted[0].line,
        terms: by_term().map(|uses| uses[0].term).collect(),
    }
}
