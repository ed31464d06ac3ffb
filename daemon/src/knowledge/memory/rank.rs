//! Orders memories for a query, and drops those that only happen to share a word. No I/O.
//!
//! The score is BM25 over a memory and, at less weight, the turns around it: an answer rarely repeats its question.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::{
    key::Key,
    offer::Bar,
    query::{Query, QueryTerm, TermSet},
    terms::{self, Form},
};

/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.9;
/// Among a few terse notes, one of ordinary length should not count as long.
const LEAST_MEAN_LENGTH: f32 = 10.0;
/// A turn of a few words is a fragment and not a dense statement, so it counts as this share of the mean length.
const SHORTEST_TURN: f32 = 0.6;
/// One rare name says more about code than several fairly common words.
const RARITY_POWER: f32 = 1.5;
/// What a term counts for in the turns at these distances.
const NEIGHBOURS: [(i64, f32); 4] = [(-2, 0.25), (-1, 0.5), (1, 0.35), (2, 0.15)];
pub(super) const NEIGHBOUR_DISTANCE: i64 = 2;
/// The weight of how well the whole session fits.
const SESSION_WEIGHT: f32 = 0.5;
/// A memory scores the better of its fit in context and this many times its fit alone, so that one which says it all
/// is not buried by a long exchange nearby.
const ALONE_FACTOR: f32 = 1.9;
/// Someone chose to keep a note.
const NOTE_FACTOR: f32 = 1.5;
/// A commit, a note or a turn names its subject first. The bonus is shared among the query's terms, or among
/// `OPENING_SHARES` if there are fewer, and a term's share falls quickly with its place in the memory.
const OPENING_BONUS: f32 = 2.0;
const OPENING_SHARES: f32 = 4.0;
/// Added in full for a memory whose first `OPENING_TERMS` are all in the query, as a fix's title is in its bug report.
/// A shorter memory counts as having at least half as many.
const COVERED_OPENING_BONUS: f32 = 0.5;
const OPENING_TERMS: f32 = 8.0;
/// Added in full for a memory that has the query's words in the query's order, as a pasted error message does.
const PHRASE_BONUS: f32 = 0.3;
/// A memory that has every one of the query's terms should not lose to short ones that have only the rarest.
const WHOLE_QUERY_FACTOR: f32 = 1.4;
const RECENCY_BONUS: f32 = 0.1;
const RECENCY_HALF_LIFE_DAYS: f32 = 30.0;
const ACCEPTED_FACTOR: f32 = 1.2;
const REJECTED_FACTOR: f32 = 0.7;
/// A hit that scores less than this share of the best is noise beside it, unless the query has only two terms.
const RELATIVE_FLOOR: f32 = 0.1;
/// From this many memories on, a word that none of them holds suggests that the query is about something else.
const ENOUGH_MEMORIES: f32 = 300.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Statistics {
    pub memories: f32,
    pub mean_length: f32,
}

#[derive(Debug, Deserialize)]
pub(super) struct Candidate {
    pub key: i64,
    pub thread: Option<i64>,
    pub position: Option<i64>,
    pub accepted: Option<bool>,
    pub created_at: i64,
    pub digest: i64,
    pub terms: String,
}

#[derive(Debug)]
pub(super) struct Ranked<'a> {
    pub candidate: &'a Candidate,
    pub score: f32,
    /// The query's terms that it holds itself.
    pub matched: TermSet,
    /// See `Bar::strength`.
    pub strength: f32,
    is_verbatim: bool,
}

impl Statistics {
    /// What holding a term is worth: its weight in the query, by BM25's inverse document frequency.
    pub(super) fn worth(self, term: &QueryTerm) -> f32 {
        let idf = (1.0 + ((self.memories - term.frequency).max(0.0) + 0.5) / (term.frequency + 0.5)).ln();
        term.weight * idf.powf(RARITY_POWER)
    }

    fn length_normalisation(self, length: f32, is_turn: bool) -> f32 {
        let relative = length / self.mean_length.max(LEAST_MEAN_LENGTH);
        1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * if is_turn { relative.max(SHORTEST_TURN) } else { relative }
    }
}

pub(super) fn saturated(count: f32) -> f32 {
    count * (SATURATION + 1.0) / (count + SATURATION)
}

/// The memories worth reading, best first, judged by the index alone. `postings` has the memories that hold each term.
pub(super) fn shortlist(query: &Query, postings: &[Vec<Key>], statistics: Statistics, size: usize) -> Vec<Key> {
    let weighted = query.terms.iter().zip(postings).flat_map(|(term, keys)| {
        let worth = statistics.worth(term);
        keys.iter().map(move |&key| (key, worth))
    });
    let mut weighted: Vec<(Key, f32)> = weighted.collect();
    // Each list is in this order already, so the sort only merges them.
    weighted.sort_by_key(|&(key, _)| std::cmp::Reverse(key));
    let score = |same: &[(Key, f32)]| {
        let key = same[0].0;
        let worth = same.iter().map(|(_, worth)| worth).sum::<f32>();
        let factor = if key.is_turn() { 1.0 } else { NOTE_FACTOR };
        (key, factor * worth * saturated(1.0 / statistics.length_normalisation(key.length(), key.is_turn())))
    };
    let mut scored: Vec<(Key, f32)> = weighted.chunk_by(|a, b| a.0 == b.0).map(score).collect();
    let better_first = |a: &(Key, f32), b: &(Key, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
    if scored.len() > size {
        scored.select_nth_unstable_by(size, better_first);
        scored.truncate(size);
    }
    scored.sort_by(better_first);
    scored.into_iter().map(|(key, _)| key).collect()
}

/// The relevant candidates, best first, with repeats of one text left in.
pub(super) fn rank<'a>(
    query: &Query,
    candidates: &'a [Candidate],
    statistics: Statistics,
    now: i64,
) -> Vec<Ranked<'a>> {
    let places: HashMap<&str, usize> = query.terms.iter().enumerate().map(|(at, term)| (&*term.text, at)).collect();
    let all_matches: Vec<TermMatches> =
        candidates.iter().map(|it| TermMatches::of(it, query, &places, statistics)).collect();
    let worths: Vec<f32> = query.terms.iter().map(|term| statistics.worth(term)).collect();
    let bm25 = |counts: &[f32]| counts.iter().zip(&worths).map(|(&count, worth)| worth * saturated(count)).sum::<f32>();

    let mut turns: HashMap<(i64, i64), &TermMatches> = HashMap::new();
    let mut sessions: HashMap<i64, Vec<f32>> = HashMap::new();
    for (candidate, matches) in candidates.iter().zip(&all_matches) {
        if let Some((thread, position)) = candidate.thread.zip(candidate.position) {
            turns.insert((thread, position), matches);
            add(sessions.entry(thread).or_insert_with(|| vec![0.0; worths.len()]), &matches.counts, 1.0);
        }
    }

    let relevance = Relevance::of(query, statistics);
    let bar = Bar::of(query, statistics);
    let mut ranked = Vec::new();
    for (candidate, matches) in candidates.iter().zip(&all_matches) {
        let mut counts = matches.counts.clone();
        let mut nearby = matches.matched;
        let mut session_fit = 0.0;
        if let Some((thread, position)) = candidate.thread.zip(candidate.position) {
            for (distance, weight) in NEIGHBOURS {
                if let Some(neighbour) = turns.get(&(thread, position + distance)) {
                    add(&mut counts, &neighbour.counts, weight);
                    nearby |= neighbour.matched;
                }
            }
            session_fit = bm25(&sessions[&thread]) / (SATURATION + 1.0);
        }
        let is_turn = Key(candidate.key).is_turn();
        if relevance.admits(nearby, is_turn) {
            let fit = f32::max(bm25(&counts) + SESSION_WEIGHT * session_fit, ALONE_FACTOR * bm25(&matches.counts));
            let whole = if matches.matched == relevance.all { WHOLE_QUERY_FACTOR } else { 1.0 };
            let score = fit * whole * matches.factor * prior_weight(candidate, now);
            let strength = bar.strength(&matches.counts, matches.opening_share, is_turn);
            let TermMatches { matched, is_verbatim, .. } = *matches;
            ranked.push(Ranked { candidate, score, matched, strength, is_verbatim });
        }
    }
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.candidate.key.cmp(&a.candidate.key)));
    let floor = ranked.first().map_or(0.0, |best| best.score * RELATIVE_FLOOR);
    ranked.retain(|hit| hit.score >= floor || hit.matched == relevance.all || query.terms.len() <= 2);
    newest_first_among_related(&mut ranked, relevance.all);
    ranked
}

fn add(sums: &mut [f32], counts: &[f32], weight: f32) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += weight * count);
}

/// What one memory has of the query.
struct TermMatches {
    /// How often it has each of the query's terms, normalised by its length.
    counts: Vec<f32>,
    matched: TermSet,
    /// How much of its opening is in the query.
    opening_share: f32,
    factor: f32,
    /// The query may be a quotation, and this has all of it in its order.
    is_verbatim: bool,
}

impl TermMatches {
    fn of(candidate: &Candidate, query: &Query, places: &HashMap<&str, usize>, statistics: Statistics) -> Self {
        let mut counts = vec![0.0; query.terms.len()];
        let mut matched = 0;
        let mut phrases = HashSet::new();
        let mut length: f32 = 0.0;
        let mut opening = 0.0;
        let mut in_opening = 0.0;
        let mut previous = None;
        for term in terms::stored(&candidate.terms) {
            let place = places.get(term).copied();
            length += 1.0;
            if let Some(place) = place {
                if counts[place] == 0.0 {
                    opening += query.terms[place].weight / (length * length);
                    in_opening += f32::from(length <= OPENING_TERMS);
                }
                counts[place] += 1.0;
                matched |= 1 << place;
            }
            phrases.extend(previous.zip(place).filter(|pair| query.phrases.contains(pair)));
            previous = place;
        }
        let normalisation = statistics.length_normalisation(length, Key(candidate.key).is_turn());
        counts.iter_mut().for_each(|count| *count /= normalisation);
        let shares = query.terms.iter().map(|term| term.weight).sum::<f32>().max(OPENING_SHARES);
        let in_order = phrases.len() as f32 / query.phrases.len().max(1) as f32;
        let opening_share = in_opening / length.clamp(OPENING_TERMS / 2.0, OPENING_TERMS);
        let factor = (1.0 + PHRASE_BONUS * in_order)
            * (1.0 + OPENING_BONUS * opening / shares)
            * (1.0 + COVERED_OPENING_BONUS * opening_share);
        let is_verbatim = query.is_quotation && phrases.len() == query.phrases.len();
        Self { counts, matched, opening_share, factor, is_verbatim }
    }
}

/// The factor for a memory's age, kind and outcome, which does not depend on the query.
fn prior_weight(candidate: &Candidate, now: i64) -> f32 {
    let days = ((now - candidate.created_at).max(0) / 86_400_000) as f32;
    let recency = 1.0 + RECENCY_BONUS * 0.5f32.powf(days / RECENCY_HALF_LIFE_DAYS);
    let outcome = candidate.accepted.map_or(1.0, |accepted| if accepted { ACCEPTED_FACTOR } else { REJECTED_FACTOR });
    recency * outcome * if Key(candidate.key).is_turn() { 1.0 } else { NOTE_FACTOR }
}

/// Whether a match is about the query's subject, which a score alone cannot say.
struct Relevance {
    all: TermSet,
    telling: TermSet,
    identifiers: TermSet,
    /// The weight of the query's words that no memory holds, discounted while there are few memories.
    unknown_words: f32,
}

impl Relevance {
    fn of(query: &Query, statistics: Statistics) -> Self {
        // A number that differs, such as a line's or a year, is no change of subject.
        let is_word = |term: &QueryTerm| term.form == Form::Word && term.text.contains(char::is_alphabetic);
        let unknown = query.terms.iter().filter(|term| term.frequency == 0.0 && term.is_telling && is_word(term));
        Self {
            all: query.those(|_| true),
            telling: query.those(|term| term.is_telling),
            identifiers: query.those(|term| term.form == Form::Identifier),
            unknown_words: unknown.map(|term| term.weight).sum::<f32>()
                * (statistics.memories / ENOUGH_MEMORIES).min(1.0),
        }
    }

    /// Conversations share words by chance, so a turn's matches must outweigh the words that no memory holds. A note
    /// only needs one term that is not a general word.
    fn admits(&self, matched: TermSet, is_turn: bool) -> bool {
        let telling = (matched & self.telling).count_ones();
        // Each further word in common makes chance much less likely.
        let outweighs = matched.count_ones().pow(2) as f32 >= self.unknown_words;
        matched == self.all || matched & self.identifiers != 0 || (telling > 0 && (!is_turn || outweighs))
    }
}

/// Of notes that answer the query alike and say much the same, the newest is likeliest to be true.
fn newest_first_among_related(ranked: &mut [Ranked], whole_query: TermSet) {
    /// Only the best few hits draw others up to them, or loose matches would crowd out better ones.
    const LEADERS: usize = 3;
    const DEPTH: usize = 50;
    let depth = ranked.len().min(DEPTH);
    let mut start = 0;
    while start < depth.min(LEADERS) {
        let mut end = start + 1;
        for other in start + 1..depth {
            if are_related(&ranked[start], &ranked[other], whole_query) {
                ranked[end..=other].rotate_right(1);
                end += 1;
            }
        }
        let best = ranked[start].score;
        ranked[start..end].sort_by_key(|hit| std::cmp::Reverse((hit.candidate.created_at, hit.candidate.key)));
        // Or a cut by score could keep an older one and drop the newest.
        ranked[start].score = best;
        start = end;
    }
}

fn are_related(a: &Ranked, b: &Ranked, whole_query: TermSet) -> bool {
    let is_note = |hit: &Ranked| !Key(hit.candidate.key).is_turn();
    let fit = |hit: &Ranked| (hit.matched, hit.is_verbatim, hit.candidate.accepted);
    if !is_note(a) || !is_note(b) || fit(a) != fit(b) {
        return false;
    }
    let [ours, theirs] = [a, b].map(|hit| terms::stored(&hit.candidate.terms).take(200).collect::<HashSet<_>>());
    let overlap = ours.intersection(&theirs).count() as f32 / ours.len().min(theirs.len()) as f32;
    b.score >= a.score / 3.0 && overlap >= if a.matched == whole_query { 0.25 } else { 0.5 }
}
