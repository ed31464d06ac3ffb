//! A query's distinct terms, and what is known about each.

use std::collections::{HashMap, HashSet};

use super::terms::{self, Form};
use crate::base::words;

/// A set of a query's terms, with one bit for each place in `Query::terms`.
pub(super) type TermSet = u64;

/// A pasted log or a long task says what it is about well before this.
/// Limit (memory): Bytes in a query. The rest is not searched for.
pub(super) const MAX_QUERY_BYTES: usize = 16 << 10;
/// Limit (memory): Distinct terms in a query. The earliest and most repeated are searched for.
const MAX_TERMS: usize = 256;
/// A report or a task names its subject first. This many terms count in full, and later ones less and less.
const OPENING_TERMS: f32 = 6.0;
/// An identifier's parts are terms too, so the whole adds less.
const IDENTIFIER_WEIGHT: f32 = 0.7;
/// However often a term is repeated, it weighs at most this much more than one in the opening.
const REPEAT_BONUS: f32 = 0.6;

#[derive(Debug, Default)]
pub struct Query {
    /// The heaviest first.
    pub terms: Vec<QueryTerm>,
    /// The terms that stand next to each other, by their places in `terms`.
    pub phrases: HashSet<(usize, usize)>,
    /// Its order matters, as in a path or an error message and unlike in two keywords.
    pub is_quotation: bool,
}

#[derive(Debug, Clone)]
pub struct QueryTerm {
    pub text: String,
    pub form: Form,
    /// It is not a general word, so two texts that share it are probably about the same subject.
    pub is_telling: bool,
    /// How many memories hold it: exact for a rare term, and estimated for a common one.
    pub frequency: f32,
    /// How much the query is about it, judged by where and how often it stands there. A word in a short query has 1.
    pub weight: f32,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let all = terms::for_query(&text[..text.floor_char_boundary(MAX_QUERY_BYTES)]);
        let mut terms: Vec<QueryTerm> = Vec::new();
        let mut places = HashMap::new();
        let mut sequence = Vec::new();
        for (at, term) in all.iter().enumerate() {
            let place = *places.entry(&term.text).or_insert(terms.len());
            if place == terms.len() {
                let is_telling = !words::is_general(&term.text);
                terms.push(QueryTerm {
                    text: term.text.clone(),
                    form: term.form,
                    is_telling,
                    frequency: 0.0,
                    weight: 0.0,
                });
            }
            terms[place].weight += (OPENING_TERMS / (at + 1) as f32).min(1.0);
            sequence.push(place);
        }
        for term in &mut terms {
            term.weight *= (1.0 + REPEAT_BONUS) / (term.weight + REPEAT_BONUS);
            if term.form == Form::Identifier {
                term.weight *= IDENTIFIER_WEIGHT;
            }
        }
        let mut heaviest: Vec<usize> = (0..terms.len()).collect();
        heaviest.sort_by(|&a, &b| terms[b].weight.total_cmp(&terms[a].weight));
        heaviest.truncate(MAX_TERMS);

        let phrases: HashSet<_> = sequence.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let is_quotation = phrases.len() > 1 || !text.trim().contains(char::is_whitespace);
        let mut query = Self { terms, phrases, is_quotation };
        query.keep(&heaviest);
        query
    }

    /// Keeps only the terms at these places, in this order.
    pub(super) fn keep(&mut self, places: &[usize]) {
        let moved: HashMap<usize, usize> = places.iter().copied().zip(0..).collect();
        self.phrases = self.phrases.iter().filter_map(|(a, b)| Some((*moved.get(a)?, *moved.get(b)?))).collect();
        self.terms = places.iter().map(|&place| self.terms[place].clone()).collect();
    }

    pub fn place(&self, term: &str) -> Option<usize> {
        self.terms.iter().position(|known| known.text == term)
    }

    /// Among as many terms as a set can hold, which is all that a search ranks by.
    pub fn those(&self, wanted: impl Fn(&QueryTerm) -> bool) -> TermSet {
        self.terms.iter().zip(0..TermSet::BITS).filter(|(term, _)| wanted(term)).map(|(_, place)| 1 << place).sum()
    }
}
