//! Rules with no check can only be matched by their words. That can raise a suspicion, and can never clear one.

use std::collections::{HashMap, HashSet};

use tommy_proto::ops::corpus::{Entry, Finding, Rule};

use super::{
    Outcome,
    pattern::{MOST_FINDINGS, excerpt},
};
use crate::{
    base::redact::Redactor,
    knowledge::corpus::{
        rules::{
            wording::{self, Kind},
            words,
        },
        tree::{Changed, lines::Line},
    },
};

/// Words count together only within this many lines. In a whole new file, some of every rule's words occur.
const WINDOW: u64 = 6;
const MOST_WORDS_REMEMBERED: usize = 100_000;
pub(super) const REMOVED: usize = 0;
pub(super) const ADDED: usize = 1;

#[derive(Default)]
pub(super) struct Overlap {
    rules: Vec<RuleMatches>,
    pub sources: HashSet<String>,
    terms: Vec<Term>,
    by_stem: HashMap<String, usize>,
    /// A cache, because stemming is the slow part and code repeats its words.
    by_word: HashMap<String, Option<usize>>,
    /// Counts files, so that no window spans two.
    file: u64,
    /// The rules that the present file has words of.
    touched: Vec<usize>,
}

struct Term {
    rules: Vec<usize>,
    /// Where it last was among the removed lines, and among the added.
    seen_at: [Option<u64>; 2],
}

struct RuleMatches {
    /// Each term, and the rule's word for it.
    terms: Vec<(usize, String)>,
    is_ban: bool,
    /// How many of its terms make a window suspect.
    needed: usize,
    /// The present file's best window among the removed lines, and among the added.
    best: [Window; 2],
    is_suspected: bool,
    entry: Entry,
}

#[derive(Default)]
struct Window {
    words: Vec<String>,
    line: u32,
    text: String,
}

impl Overlap {
    pub(super) fn add(&mut self, rule: Rule) {
        let mut terms = Vec::new();
        for (stem, word) in words::terms(&rule.content) {
            let term = *self.by_stem.entry(stem).or_insert_with(|| {
                self.terms.push(Term { rules: Vec::new(), seen_at: [None; 2] });
                self.terms.len() - 1
            });
            self.terms[term].rules.push(self.rules.len());
            terms.push((term, word));
        }
        self.sources.insert(rule.source.clone());
        let kind = wording::kind(&rule.content);
        let is_ban = matches!(kind, Some(Kind::Ban | Kind::DescribedBan));
        let needed = needed(kind, terms.len());
        let entry = Entry { rule, ..Entry::default() };
        self.rules.push(RuleMatches { terms, is_ban, needed, best: Default::default(), is_suspected: false, entry });
    }

    /// `side` is `REMOVED` or `ADDED`. Lines that did not change are passed over.
    pub(super) fn see(&mut self, side: usize, line: &Line) {
        if self.rules.is_empty() || !line.is_changed {
            return;
        }
        let here = (self.file << 33) + u64::from(line.number);
        let mut rules = Vec::<usize>::new();
        words::each_word(line.text, |word| {
            if let Some(term) = self.term_of(word).filter(|term| self.terms[*term].seen_at[side] != Some(here)) {
                self.terms[term].seen_at[side] = Some(here);
                rules.extend(&self.terms[term].rules);
            }
        });
        for rule in rules {
            let RuleMatches { terms, best, .. } = &mut self.rules[rule];
            let is_near =
                |(term, _): &&(usize, String)| self.terms[*term].seen_at[side].is_some_and(|at| here - at < WINDOW);
            if terms.iter().filter(is_near).count() > best[side].words.len() {
                let words = terms.iter().filter(is_near).map(|(_, word)| word.clone()).collect();
                let text = line.text[..line.text.floor_char_boundary(4096)].to_owned();
                best[side] = Window { words, line: line.number, text };
                self.touched.push(rule);
            }
        }
    }

    fn term_of(&mut self, word: &str) -> Option<usize> {
        if let Some(known) = self.by_word.get(word) {
            return *known;
        }
        if self.by_word.len() > MOST_WORDS_REMEMBERED {
            self.by_word.clear();
        }
        let term = words::stem(word).and_then(|stem| self.by_stem.get(&stem).copied());
        self.by_word.insert(word.to_owned(), term);
        term
    }

    pub(super) fn leave(&mut self, file: &Changed, redactor: &Redactor) {
        self.file += 1;
        for rule in self.touched.drain(..) {
            self.rules[rule].add_file(file, redactor);
        }
    }

    pub(super) fn conclude(self) -> impl Iterator<Item = (Outcome, Entry)> {
        self.rules.into_iter().filter(|matches| !matches.entry.matched_terms.is_empty()).map(|mut matches| {
            let (outcome, explanation) = match (matches.is_suspected, matches.is_ban) {
                (true, true) => (Outcome::Suspected, "added lines have words of what the rule forbids; read them"),
                (true, false) => (Outcome::Suspected, "removed lines had words of what the rule demands; read them"),
                (false, _) => (Outcome::Related, "it shares words with the change, which does not show that it holds"),
            };
            matches.entry.explanation = format!("not checked, only matched by words: {explanation}");
            matches.entry.rule.score =
                (1e3 * matches.entry.matched_terms.len() as f64 / matches.terms.len() as f64).round() / 1e3;
            (outcome, matches.entry)
        })
    }
}

/// How many shared terms raise a suspicion: two, as on memnos, but more for a long rule or one that only describes.
fn needed(kind: Option<Kind>, terms: usize) -> usize {
    match kind {
        Some(Kind::DescribedBan) => (terms * 2).div_ceil(3).max(3).min(terms),
        _ if terms > 8 => (terms * 2).div_ceil(5),
        _ => terms.min(2),
    }
}

impl RuleMatches {
    /// Folds the present file in. The entry describes the strongest match, and a suspect one outranks any other.
    fn add_file(&mut self, file: &Changed, redactor: &Redactor) {
        let [removed, added] = std::mem::take(&mut self.best);
        let removed_hits = removed.words.len();
        let added_hits = added.words.len();
        let (window, path) = if added_hits >= removed_hits { (added, &file.path) } else { (removed, &file.old_path) };
        let is_suspect = window.words.len() >= self.needed && self.is_ban == (added_hits >= removed_hits);
        let is_strongest = (is_suspect, window.words.len()) > (self.is_suspected, self.entry.matched_terms.len());
        if is_strongest && !self.is_suspected {
            self.entry.findings.clear();
        }
        if (is_suspect || is_strongest) && self.entry.findings.len() < MOST_FINDINGS {
            let text = excerpt(&window.text, 0, redactor);
            self.entry.findings.push(Finding { file: path.clone(), line: Some(window.line), text });
        }
        if is_strongest {
            self.entry.matched_terms = window.words;
            self.entry.added_hits = added_hits;
            self.entry.removed_hits = removed_hits;
        }
        self.is_suspected |= is_suspect;
    }
}
