//! Reads what a text does: whether it takes something back, which files it names, and where it is about a query.

use std::path::{Component, Path};

use sha2::{Digest, Sha256};
use tommy_proto::text;

use super::{query::Query, terms};

/// Limit (memory): Paths in a note that are watched for going stale. Later ones are not watched.
const MOST_PATHS: usize = 32;
/// Phrases that take something back, with `|` between them.
const CORRECTION_CUES: &str = "actually|correction|retract|scratch that|take that back|take it back|never mind|\
    disregard|ignore that|ignore my|ignore what|forget that|was wrong|is wrong|were wrong|'s wrong|incorrect|\
    mistake|misread|misdiagnos|turns out|turned out|red herring|false alarm|false lead|ruled out|not the cause|\
    n't the cause|not the problem|n't the problem|not true|the real cause|after all|no longer|second thought|\
    changed my mind|revert|no, |错了|更正|訂正|間違";

/// A shorter sentence, such as "Done.", says nothing that could be forgotten.
const MIN_SENTENCE_BYTES: usize = 16;
/// A sentence is known by its start, since a summary may have cut it short.
const SENTENCE_START_BYTES: usize = 60;

/// Whether a text reads as retracting something. It errs towards yes, which only shows more context.
pub fn is_correction(text: &str) -> bool {
    correction_at(text).is_some()
}

fn correction_at(text: &str) -> Option<usize> {
    let lower = text.to_ascii_lowercase();
    let starts_word = |at: usize| !lower[..at].ends_with(|c: char| c.is_ascii_alphabetic());
    let find = |cue: &str| {
        let is_suffix = cue.starts_with(['\'', 'n']) && cue.contains('\'');
        // Most cues are absent, and `contains` finds that out much faster than `match_indices`.
        if !lower.contains(cue) {
            return None;
        }
        lower.match_indices(cue).map(|(at, _)| at).find(|&at| is_suffix || starts_word(at))
    };
    CORRECTION_CUES.split('|').filter_map(find).min()
}

/// About `max_bytes` of a text, from the sentence that has most of the query. A correction within it is kept too.
pub fn excerpt(text: &str, query: &Query, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let matches = |sentence: &str| {
        let found = terms::for_query(&sentence[..sentence.floor_char_boundary(1000)]);
        query.terms.iter().filter(|term| found.iter().any(|it| it.text == term.text)).count()
    };
    let starts = sentences(text).take(400).map(|(at, sentence)| (at, matches(sentence)));
    let start = starts.min_by_key(|&(_, matches)| std::cmp::Reverse(matches)).map_or(0, |(at, _)| at);
    let unseen = text.floor_char_boundary(start + max_bytes / 2);
    match correction_at(&text[unseen..]) {
        Some(at) => format!("{} {}", passage(text, start, max_bytes / 2), around(text, unseen + at, max_bytes / 2)),
        None => passage(text, start, max_bytes),
    }
}

/// About `max_bytes` of a text: from its correction if it has one, and otherwise from its start.
pub(super) fn clip_keeping_correction(text: &str, max_bytes: usize) -> String {
    match correction_at(text) {
        Some(at) if text.len() > max_bytes => around(text, at, max_bytes),
        _ => text::clip(text, max_bytes),
    }
}

fn around(text: &str, at: usize, max_bytes: usize) -> String {
    let sentence = sentences(text).map(|(start, _)| start).take_while(|&start| start <= at).last().unwrap_or(0);
    passage(text, text.floor_char_boundary(sentence.max(at.saturating_sub(max_bytes / 2))), max_bytes)
}

fn passage(text: &str, start: usize, max_bytes: usize) -> String {
    format!("{}{}", if start > 0 { "…" } else { "" }, text::clip(text[start..].trim_start(), max_bytes))
}

/// Each sentence or line, with where it starts.
fn sentences(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = text.match_indices(['.', '!', '?', '\n', '。']).filter_map(|(at, mark)| {
        let end = at + mark.len();
        (matches!(mark, "\n" | "。") || text[end..].starts_with(' ')).then_some(end)
    });
    ends.chain([text.len()]).scan(0, |start, end| {
        let start = std::mem::replace(start, end);
        Some((start, &text[start..end]))
    })
}

pub(super) fn digest(text: &str) -> i64 {
    let hash = Sha256::digest(text.trim());
    i64::from_le_bytes(std::array::from_fn(|at| hash[at]))
}

/// A digest of each sentence, which does not depend on its case, punctuation or leading `Label:`.
pub(super) fn sentence_digests(text: &str) -> Vec<i64> {
    let digest_of = |(_, sentence): (usize, &str)| {
        let labelled = sentence.split_once(": ").filter(|(label, _)| !label.trim().contains(' '));
        let words = labelled.map_or(sentence, |(_, rest)| rest);
        let letters: String = words.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        (letters.len() >= MIN_SENTENCE_BYTES)
            .then(|| digest(&letters[..letters.floor_char_boundary(SENTENCE_START_BYTES)]))
    };
    sentences(text).filter_map(digest_of).collect()
}

/// The words that may be paths, without quotes, line numbers or a closing full stop.
pub(super) fn possible_paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "`'\"()[]{}<>,;:!?#*".contains(c));
    let is_path = |word: &&str| {
        let stays_inside = Path::new(word).components().all(|part| part != Component::ParentDir);
        word.len() < 256 && word.contains(['/', '.']) && word.contains(char::is_alphabetic) && stays_inside
    };
    words.map(|word| word.trim_end_matches('.').trim_start_matches("./")).filter(is_path).take(MOST_PATHS)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_excerpt_keeps_a_correction_far_from_the_match() {
        let text = format!("The leak is in the pool. {}I was wrong: it is the cache.", "More is read. ".repeat(200));
        let shown = excerpt(&text, &Query::parse("pool leak"), 200);
        assert!(shown.contains("leak is in the pool") && shown.contains("it is the cache"), "{shown}");
    }

    #[test]
    fn a_cue_inside_another_word_is_none() {
        assert!(is_correction("No, that isn't it") && is_correction("DNS wasn't the cause"));
        assert!(!is_correction("factually, a piano, tuned"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn excerpts_of_any_text_are_bounded(text in "(\\PC|\\. |\n|。| actually ){0,200}", size in 20..200usize) {
            prop_assert!(excerpt(&text, &Query::parse(&text), size).len() <= size + 7);
            prop_assert!(clip_keeping_correction(&text, size).len() <= size + 3);
            prop_assert_eq!(sentences(&text).map(|(_, sentence)| sentence).collect::<String>(), text);
        }
    }
}
