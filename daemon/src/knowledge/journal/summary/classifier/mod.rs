//! Scores how much a user's sentence reads like a lasting decision, by logistic regression on its words.
//!
//! "Use Redis for the queue" and "Use a slider for the volume" have one wording, so only their subjects tell them apart.

#[cfg(test)]
mod training;

use std::{collections::HashMap, sync::LazyLock};

use crate::base::words;

/// Each line has a weight, a tab and a feature. `training` writes them.
const WEIGHTS: &str = include_str!("weights.txt");
/// Every sentence has this feature, so its weight is the intercept.
const START: &str = "^";
const END: &str = "$";
/// These show how a sentence is built, as the stop words do.
const FRAME_WORDS: &str = ", : always anything dont ever every everything im ive keep let lets like make may must need \
    never new next now one please stay stays use want weve without";

/// The log-odds that it is a decision. `words` is a sentence's `Statement::words`, without its lead.
pub(super) fn score(words: &str) -> f32 {
    static PARSED: LazyLock<HashMap<&str, f32>> = LazyLock::new(|| parse(WEIGHTS));
    score_with(&PARSED, words)
}

fn score_with(weights: &HashMap<&str, f32>, words: &str) -> f32 {
    let features = features(words);
    features.iter().filter_map(|feature| weights.get(feature.as_str())).sum::<f32>() * scale(features.len())
}

fn parse(weights: &str) -> HashMap<&str, f32> {
    let lines = weights.lines().filter_map(|line| line.split_once('\t'));
    lines.filter_map(|(weight, feature)| Some((feature, weight.parse().ok()?))).collect()
}

/// Without this, a rambling sentence would add up to a decision by its length.
fn scale(features: usize) -> f32 {
    (features as f32).sqrt().recip()
}

/// The words and their pairs, and the pairs and triples of their shapes, which carry over to any subject.
fn features(words: &str) -> Vec<String> {
    // People often leave apostrophes out.
    let plain = words.replace('\'', "");
    let words: Vec<&str> = [START].into_iter().chain(plain.split_whitespace()).chain([END]).collect();
    let shapes: Vec<&str> = words.iter().map(|word| shape(word)).collect();
    let runs = words.windows(1).chain(words.windows(2)).chain(shapes.windows(2)).chain(shapes.windows(3));
    let mut features: Vec<String> = runs.map(|run| run.join(" ")).collect();
    features.sort_unstable();
    features.dedup();
    features
}

fn shape(word: &str) -> &str {
    match word {
        START | END => word,
        _ if words::is_stop(word) || words::listed(FRAME_WORDS, word) => word,
        _ if word.contains(|c: char| c.is_ascii_digit()) => "<number>",
        _ if word.contains(['.', '/', '_']) => "<code>",
        _ if word.ends_with("ing") => "<ing>",
        _ if word.ends_with("ed") => "<ed>",
        _ if word.ends_with('s') => "<s>",
        _ => "<word>",
    }
}
