//! A query's distinct terms, and what is known about each.

use std::collections::HashSet;

use super::terms::{self, Form};
use crate::base::words;

/// A set of a query's terms, with one bit for each place in `Query::terms`.
pub(super) type TermSet = u64;

/// A pasted log or a long task says what it is about well before this.
/// Limit (memory): Bytes in a query. The rest is not searched for.
const MAX_QUERY_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Query {
    pub terms: Vec<QueryTerm>,
    /// The terms that stand next to each other, by their places in `terms`.
    pub phrases: HashSet<(usize, usize)>,
    /// Its order matters, as in a path or an error message and unlike in two keywords.
    pub is_quotation: bool,
}

#[derive(Debug)]
pub struct QueryTerm {
    pub text: String,
    pub form: Form,
    /// It is not a general word, so two texts that share it are probably about the same subject.
    pub is_telling: bool,
    /// How many memories hold it: exact for a rare term, and estimated for a common one.
    pub frequency: f32,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let all = terms::for_query(&text[..text.floor_char_boundary(MAX_QUERY_BYTES)]);
        let mut seen = HashSet::new();
        let distinct = all.iter().filter(|term| seen.insert(&term.text));
        let mut terms: Vec<QueryTerm> = distinct
            .map(|term| QueryTerm {
                text: term.text.clone(),
                form: term.form,
                is_telling: !words::is_general(&term.text),
                frequency: 0.0,
            })
            .collect();
        terms.sort_by_key(|term| (!term.is_telling, term.form != Form::Identifier));
        terms.truncate(TermSet::BITS as usize);
        let mut query = Self { terms, ..Self::default() };
        let pairs = all.windows(2).filter_map(|pair| Some((query.place(&pair[0].text)?, query.place(&pair[1].text)?)));
        query.phrases = pairs.collect();
        query.is_quotation = query.phrases.len() > 1 || !text.trim().contains(char::is_whitespace);
        query
    }

    pub fn place(&self, term: &str) -> Option<usize> {
        self.terms.iter().position(|known| known.text == term)
    }

    pub fn those(&self, wanted: impl Fn(&QueryTerm) -> bool) -> TermSet {
        self.terms.iter().enumerate().filter(|(_, term)| wanted(term)).map(|(place, _)| 1 << place).sum()
    }
}
