//! What to look for: a task's terms, phrases and names, each weighted by where the task has it.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::terms::{self, Term, WordTerms};
use crate::{
    base::words,
    decide::plan::task_text::{self, LineKind},
};

/// Limit (plans): Different words of a task that rank files. The least stressed are left out.
const MAX_TERMS: usize = 400;
/// The first line says what the task is about. The rest of its prose counts 1.
const TITLE_WEIGHT: f64 = 2.0;
const QUOTED_WEIGHT: f64 = 0.7;
/// A sample of up to this many different words was chosen with care. A longer one is mostly pasted noise.
const SHORT_QUOTATION: f64 = 20.0;
/// For a word such as "add", and for taking a plain word as the name of a definition.
const WEAK: f64 = 0.4;

/// A link, or the folders of a long path. They tell of the reporter's machine, and `mentions` reads the rest.
static LOCATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"https?://\S+|\S*[/\\]\S*[/\\]").expect("the pattern is valid"));
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{Alphabetic}\d_]+(?:-[A-Za-z]+)*").expect("the pattern is valid"));

#[derive(Default)]
pub(super) struct Query {
    /// The heaviest first.
    pub terms: Vec<QueryTerm>,
    /// Each term's index in `terms`.
    pub places: HashMap<Term, usize>,
    /// Terms that stand side by side.
    pub phrases: HashMap<(Term, Term), f64>,
    /// Words that may be the name of a definition.
    pub names: HashMap<String, f64>,
    pub prose: String,
    pub quoted: String,
}

pub(super) struct QueryTerm {
    pub term: Term,
    /// A word of the task that has it.
    pub word: String,
    pub weight: f64,
    pub is_in_title: bool,
}

/// One term's uses in one part of the task.
struct Uses {
    word: String,
    count: usize,
    strength: f64,
}

impl Query {
    pub(super) fn of(task: &str) -> Self {
        let lines = task_text::lines(task);
        let mut query = Self::default();
        let mut quotations = Vec::new();
        for block in lines.chunk_by(|a, b| a.1 == b.1) {
            let text: String = block.iter().map(|(line, _)| *line).collect();
            match block[0].1 {
                LineKind::Prose => query.prose += &text,
                LineKind::Quoted => quotations.push(text),
                LineKind::Template => {}
            }
        }
        query.quoted = quotations.concat();
        let prose = query.prose.trim_start().to_owned();
        let (title, body) = prose.split_once('\n').unwrap_or((&prose, ""));

        let mut all: HashMap<Term, QueryTerm> = HashMap::new();
        let mut add = |term: Term, uses: Uses, weight: f64, is_in_title: bool| {
            let known = all.entry(term).or_insert(QueryTerm { term, word: uses.word, weight: 0.0, is_in_title });
            known.weight += weight * uses.strength;
        };
        for (term, uses) in query.read(title, TITLE_WEIGHT) {
            add(term, uses, TITLE_WEIGHT, true);
        }
        for (term, uses) in query.read(body, 1.0) {
            let weight = 1.0 + (uses.count as f64).ln();
            add(term, uses, weight, false);
        }
        let mut quoted: HashMap<Term, (Uses, f64)> = HashMap::new();
        for quotation in &quotations {
            let found = query.read(quotation, QUOTED_WEIGHT);
            let weight = QUOTED_WEIGHT * (SHORT_QUOTATION / found.len() as f64).sqrt().min(1.0);
            for (term, uses) in found {
                let (_, best) = quoted.entry(term).or_insert((uses, weight));
                *best = best.max(weight);
            }
        }
        quoted.into_iter().for_each(|(term, (uses, weight))| add(term, uses, weight, false));

        query.terms = all.into_values().collect();
        query.terms.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(a.term.cmp(&b.term)));
        query.terms.truncate(MAX_TERMS);
        query.places = query.terms.iter().enumerate().map(|(at, it)| (it.term, at)).collect();
        query
    }

    /// Gives the terms of one part of the task, and notes its phrases and names.
    fn read(&mut self, text: &str, weight: f64) -> HashMap<Term, Uses> {
        let text = LOCATION.replace_all(text, " ");
        let mut found: HashMap<Term, Uses> = HashMap::new();
        let mut previous = None;
        for place in WORD.find_iter(&text) {
            let word = place.as_str();
            let word_terms = WordTerms::of(word);
            let is_code = word_terms.whole.is_some()
                || word.contains('_')
                || text[..place.start()].ends_with(['.', '`', ':'])
                || text[place.end()..].starts_with('(');
            let lower = word.to_lowercase();
            if !is_code && words::is_stop(&lower) {
                continue;
            }
            // An option such as `--dry-run` is `dry_run` in the code.
            let name = self.names.entry(word.replace('-', "_")).or_default();
            *name = name.max(if is_code { weight } else { weight * WEAK });
            let strength = if !is_code && words::is_general(&words::stem(&lower)) { WEAK } else { 1.0 };
            for term in word_terms.all() {
                let uses = found.entry(term).or_insert_with(|| Uses { word: word.to_owned(), count: 0, strength });
                uses.count += 1;
                uses.strength = uses.strength.max(strength);
                if word_terms.whole.is_none() {
                    word.clone_into(&mut uses.word);
                }
            }
            for part in word_terms.parts.iter().filter(|part| !part.is_stop_word) {
                if let Some(first) = previous.replace(part.term).filter(|&first| first != part.term) {
                    let phrase = self.phrases.entry((first, part.term)).or_default();
                    *phrase = phrase.max(weight);
                }
            }
        }
        found
    }

    /// The indexes of those of a word's terms that the query has.
    pub(super) fn places_of(&self, word: &str) -> Vec<usize> {
        let found = terms::split(word).flat_map(|word| WordTerms::of(word).all().collect::<Vec<_>>());
        found.filter_map(|term| self.places.get(&term).copied()).collect()
    }
}
