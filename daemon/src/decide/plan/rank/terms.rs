//! Turns the words of code and of tasks into terms, so that `parseDate`, `parse_date` and "parsing dates" meet.
//!
//! The index stores terms, so a change to how they are made needs a new `index::FORMAT`.

use std::collections::HashMap;

use crate::base::words;

/// A hash of a word's stem. The index thus holds no text of any file.
pub(super) type Term = u32;

/// Anything longer is encoded data.
const MAX_NAME_BYTES: usize = 64;
const MAX_REMEMBERED_WORDS: usize = 100_000;

#[derive(Default)]
pub(super) struct WordTerms {
    pub parts: Vec<Part>,
    /// For a name of several parts.
    pub whole: Option<Term>,
}

pub(super) struct Part {
    pub term: Term,
    pub is_stop_word: bool,
}

/// Remembers each word's terms, since stemming is slow and code repeats its words.
#[derive(Default)]
pub(super) struct Vocabulary {
    places: HashMap<Box<str>, usize>,
    terms: Vec<WordTerms>,
}

impl Vocabulary {
    pub(super) fn terms(&mut self, word: &str) -> &WordTerms {
        if let Some(&at) = self.places.get(word) {
            return &self.terms[at];
        }
        if self.terms.len() == MAX_REMEMBERED_WORDS {
            *self = Self::default();
        }
        let at = self.terms.len();
        self.places.insert(word.into(), at);
        self.terms.push(WordTerms::of(word));
        &self.terms[at]
    }

    /// The terms of all the words in a text, sorted, with repeats.
    pub(super) fn sorted_terms(&mut self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        for word in split(text) {
            terms.extend(self.terms(word).all());
        }
        terms.sort_unstable();
        terms
    }
}

impl WordTerms {
    pub(super) fn of(word: &str) -> Self {
        let names = words::runs(word, |c| c.is_ascii()).filter(|name| name.len() <= MAX_NAME_BYTES);
        let pieces = names.flat_map(words::split).flat_map(words::split_camel_case);
        let pieces: Vec<String> = pieces.map(str::to_ascii_lowercase).collect();
        let is_telling = |piece: &&String| piece.len() > 1 && piece.starts_with(char::is_alphabetic);
        let stemmed =
            |piece: &String| Part { term: hash(&words::without_suffix(piece)), is_stop_word: words::is_stop(piece) };
        let mut parts: Vec<Part> = pieces.iter().filter(is_telling).map(stemmed).collect();
        let in_other_scripts = words::runs(word, |c| !c.is_ascii()).flat_map(words::character_pairs);
        parts.extend(in_other_scripts.map(|pair| Part { term: hash(&pair.to_lowercase()), is_stop_word: false }));
        Self { parts, whole: (pieces.len() > 1).then(|| hash(&words::without_suffix(&pieces.concat()))) }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Term> {
        self.parts.iter().map(|part| part.term).chain(self.whole)
    }
}

/// The words and identifiers of a text.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    words::runs(text, is_in_word)
}

pub(super) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// FNV-1a. The standard library's hashes may change from one release of Rust to the next.
pub(super) fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// BM25's weight for a term that is in `having` of `all` texts.
pub(super) fn rarity(having: usize, all: usize) -> f64 {
    (1.0 + (all.saturating_sub(having) as f64 + 0.5) / (having as f64 + 0.5)).ln()
}

/// BM25's credit for `count` uses in a text that is `relative_length` times as long as usual.
pub(super) fn frequency(count: usize, relative_length: f64) -> f64 {
    const K1: f64 = 1.2;
    const B: f64 = 0.75;
    count as f64 * (K1 + 1.0) / (count as f64 + K1 * (1.0 - B + B * relative_length))
}
