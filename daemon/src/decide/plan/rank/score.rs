//! Adds up the signs that a file is the one to change, and keeps the reason for each.
//!
//! Each kind of sign is worth from 0 to 1 before its weight. The weights are round on purpose: finer ones would be
//! fitted to the few repositories that they were tried on.

use std::collections::HashMap;

use tommy_proto::ops::plan::LikelyFile;

use super::{
    history::History,
    index::{FileTerms, Place},
    mentions,
    query::Query,
    reading::Reading,
    terms::{self, Term},
};
use crate::{
    base::words,
    decide::plan::{file_kind, listing::Listing},
};

const STRONG: f64 = 1.0;
const FAIR: f64 = 0.5;
/// Tests and documents share a task's words more often than they are what it must change.
const NOT_SOURCE: f64 = 0.4;
/// A task that speaks of documents often changes code too.
const DOCUMENT_IF_MENTIONED: f64 = 0.7;
/// Only so many of the best files pass credit to those that change with them.
const LEADERS: usize = 3;
/// A file is left out below this share of the best score, and a reason below this share of its file's.
const NEGLIGIBLE: f64 = 0.1;
const MAX_REASONS: usize = 3;
const MAX_WORDS_IN_REASON: usize = 3;

pub(super) struct Scores<'a> {
    listing: &'a Listing,
    query: &'a Query,
    /// For each of the query's terms, its rarity among the files' texts.
    rarity: Vec<f64>,
    usual_length: f64,
    /// By index in the listing.
    files: Vec<Score<'a>>,
}

#[derive(Default)]
struct Score<'a> {
    /// `None` for a file that is gone, or is not searched.
    terms: Option<&'a FileTerms>,
    prior: f64,
    total: f64,
    path: f64,
    reasons: Vec<(f64, String)>,
}

impl<'a> Scores<'a> {
    /// Scores every file by its words and its path.
    pub(super) fn new(listing: &'a Listing, query: &'a Query, indexed: &'a [FileTerms]) -> Self {
        let mut in_texts = vec![0; query.terms.len()];
        let mut in_paths = vec![0; query.terms.len()];
        for found in indexed.iter().flat_map(|file| &file.found) {
            let counts = if found.place == Place::Text { &mut in_texts } else { &mut in_paths };
            counts[usize::from(found.term)] += 1;
        }
        let rarities = |counts: Vec<usize>| counts.into_iter().map(|n| terms::rarity(n, indexed.len())).collect();
        let mut files: Vec<Score> = listing.files.iter().map(|_| Score::default()).collect();
        let title = query.prose.trim_start().lines().next().unwrap_or_default().to_lowercase();
        let is_about_docs = words::split(&title).any(|word| words::listed("doc docs documentation readme", word));
        for file in indexed {
            let path = &listing.files[file.file];
            let is_wanted_document = is_about_docs && file_kind::is_documentation(path);
            let otherwise = if is_wanted_document { DOCUMENT_IF_MENTIONED } else { NOT_SOURCE };
            files[file.file].terms = Some(file);
            files[file.file].prior = if file_kind::is_source(path) { 1.0 } else { otherwise };
        }
        // Thousands of tiny fixtures would make every source file seem long.
        let sources = || indexed.iter().filter(|file| files[file.file].prior > NOT_SOURCE).map(|file| file.length);
        let usual_length = (sources().sum::<usize>() + 100) as f64 / (sources().count() + 1) as f64;
        let mut scores = Self { listing, query, rarity: rarities(in_texts), usual_length, files };

        let by_all = scores.relative(indexed.iter().map(|file| (file.file, scores.bm25(file, false))).collect());
        let by_title = scores.relative(indexed.iter().map(|file| (file.file, scores.bm25(file, true))).collect());
        let path_rarity: Vec<f64> = rarities(in_paths);
        let by_path =
            scores.relative(indexed.iter().map(|it| (it.file, path_score(it, query, &path_rarity))).collect());
        for (at, file) in indexed.iter().enumerate() {
            let score = &mut scores.files[file.file];
            score.path = FAIR * by_path[at];
            score.total = FAIR * by_all[at] + FAIR * by_title[at] + score.path;
        }
        scores
    }

    pub(super) fn add_mentions(&mut self) {
        for (file, sureness) in mentions::files(&self.query.prose, self.listing) {
            self.add(file, STRONG * sureness, "the task names it".to_owned());
        }
        // The innermost frame is the likeliest. Python prints it last, and other languages first.
        let mut frames = mentions::files(&self.query.quoted, self.listing);
        if frames.iter().any(|(file, _)| self.listing.files[*file].ends_with(".py")) {
            frames.reverse();
        }
        for (depth, (file, sureness)) in (1..).zip(frames) {
            self.add(file, FAIR * sureness / f64::from(depth).sqrt(), "in the quoted traceback or output".to_owned());
        }
    }

    pub(super) fn add_similar_commits(&mut self, history: &History) {
        for (path, (likeness, id)) in history.changed_by_similar(self.query) {
            if let Some(file) = self.listing.position(path) {
                self.add(file, STRONG * likeness, format!("changed by the similar commit {id:.8}"));
            }
        }
    }

    pub(super) fn add_companions(&mut self, history: &History) {
        let listing = self.listing;
        for leader in self.best(LEADERS).into_iter().map(|file| &listing.files[file]) {
            for (path, share) in history.changed_with(leader) {
                if let Some(file) = listing.position(path) {
                    self.add(file, FAIR * share, format!("often changes with {leader}"));
                }
            }
        }
    }

    /// `readings` has one for each of `files`.
    pub(super) fn add_readings(&mut self, files: &[usize], readings: &[Reading]) {
        let mut with_phrase: HashMap<(Term, Term), usize> = HashMap::new();
        let mut definers: HashMap<&String, usize> = HashMap::new();
        for reading in readings {
            reading.phrases.keys().for_each(|phrase| *with_phrase.entry(*phrase).or_default() += 1);
            reading.defines.iter().for_each(|name| *definers.entry(name).or_default() += 1);
        }
        let name_worth = |name: &String| {
            let rarity = self.query.places_of(name).into_iter().map(|at| self.rarity[at]).fold(0.0, f64::max);
            self.query.names[name] * rarity / definers[name] as f64
        };
        let mut passages = Vec::new();
        let mut phrases = Vec::new();
        let mut definitions = Vec::new();
        let mut best_names = Vec::new();
        for (&file, reading) in files.iter().zip(readings) {
            let length = self.files[file].terms.map_or(0, |it| it.length) as f64 / self.usual_length;
            let phrase_worth = |(phrase, &count): (&(Term, Term), &usize)| {
                let rarity = terms::rarity(with_phrase[phrase], files.len());
                self.query.phrases[phrase] * rarity * terms::frequency(count, length)
            };
            let mut names: Vec<(f64, &String)> = reading.defines.iter().map(|name| (name_worth(name), name)).collect();
            names.sort_by(|a, b| b.0.total_cmp(&a.0));
            passages.push((file, reading.passage.score));
            phrases.push((file, reading.phrases.iter().map(phrase_worth).sum()));
            // Each further name counts for less, or a file would win by its size.
            definitions.push((file, (1..).zip(&names).map(|(place, (worth, _))| worth / f64::from(place)).sum()));
            best_names.push(quoted(names.iter().map(|(_, name)| *name)));
        }
        let [passages, phrases, definitions] = [passages, phrases, definitions].map(|raw| self.relative(raw));
        for (at, (&file, reading)) in files.iter().zip(readings).enumerate() {
            let words = quoted(reading.passage.terms.iter().map(|&term| &self.query.terms[term].word));
            self.add(file, STRONG * passages[at], format!("has {words} near line {}", reading.passage.line));
            self.add(file, FAIR * definitions[at], format!("defines {}", best_names[at]));
            self.files[file].total += FAIR * phrases[at];
        }
    }

    /// What each of the query's terms counts for in a text.
    pub(super) fn worth(&self) -> Vec<f64> {
        self.query.terms.iter().zip(&self.rarity).map(|(term, rarity)| term.weight * rarity).collect()
    }

    /// Indexes in the listing, the best first.
    pub(super) fn best(&self, count: usize) -> Vec<usize> {
        let mut files: Vec<usize> = (0..self.files.len()).filter(|&file| self.score(file) > 0.0).collect();
        files.sort_by(|&a, &b| self.score(b).total_cmp(&self.score(a)));
        files.truncate(count);
        files
    }

    pub(super) fn likely_files(&self, count: usize) -> Vec<LikelyFile> {
        let best = self.best(count);
        let is_close = |&&file: &&usize| self.score(file) >= NEGLIGIBLE * self.score(best[0]);
        best.iter()
            .filter(is_close)
            .map(|&file| LikelyFile::new(&self.listing.files[file], self.reason(file)))
            .collect()
    }

    fn reason(&self, file: usize) -> String {
        let score = &self.files[file];
        let found = score.terms.iter().flat_map(|it| &it.found);
        let words = |is_in_text: bool| {
            let there = found.clone().filter(|found| (found.place == Place::Text) == is_in_text);
            quoted(there.map(|found| &self.query.terms[usize::from(found.term)].word))
        };
        let mut reasons = score.reasons.clone();
        reasons.push((score.path, format!("its path is like {}", words(false))));
        reasons.retain(|(points, _)| *points >= NEGLIGIBLE * score.total);
        reasons.sort_by(|a, b| b.0.total_cmp(&a.0));
        let reasons: Vec<String> = reasons.into_iter().take(MAX_REASONS).map(|(_, reason)| reason).collect();
        if reasons.is_empty() { format!("has {}", words(true)) } else { reasons.join("; ") }
    }

    fn add(&mut self, file: usize, points: f64, reason: String) {
        self.files[file].total += points;
        self.files[file].reasons.push((points, reason));
    }

    fn score(&self, file: usize) -> f64 {
        self.files[file].prior * self.files[file].total
    }

    fn bm25(&self, file: &FileTerms, is_title_only: bool) -> f64 {
        let length = file.length as f64 / self.usual_length;
        let mut total = 0.0;
        for found in file.found.iter().filter(|found| found.place == Place::Text) {
            let at = usize::from(found.term);
            let term = &self.query.terms[at];
            if term.is_in_title || !is_title_only {
                total += term.weight * self.rarity[at] * terms::frequency(found.count.into(), length);
            }
        }
        total
    }

    /// Each file's figure as a share of the best, where a test's or a document's counts for less.
    fn relative(&self, raw: Vec<(usize, f64)>) -> Vec<f64> {
        let best = raw.iter().map(|(file, figure)| self.files[*file].prior * figure).fold(f64::MIN_POSITIVE, f64::max);
        raw.into_iter().map(|(_, figure)| figure / best).collect()
    }
}

/// A name counts as far as the task has all of it. The folder's name counts for half.
fn path_score(file: &FileTerms, query: &Query, rarity: &[f64]) -> f64 {
    let at = |place: Place| file.found.iter().filter(move |it| it.place == place).map(|it| usize::from(it.term));
    let worth = |place: Place| at(place).map(|term| query.terms[term].weight * rarity[term]).sum::<f64>();
    let name_length = file.name_length.max(1) as f64;
    let covered = at(Place::Name).count() as f64 / name_length;
    worth(Place::Name) * covered / name_length.sqrt() + worth(Place::Folder) / 2.0
}

/// The first few different words, as a list.
fn quoted<'a>(words: impl Iterator<Item = &'a String>) -> String {
    let mut different: Vec<String> = Vec::new();
    for word in words.map(|word| format!("`{}`", tommy_proto::text::clip(word, 60))) {
        if different.len() < MAX_WORDS_IN_REASON && !different.contains(&word) {
            different.push(word);
        }
    }
    different.join(", ")
}
