//! The words that a rule and a text have in common. They make a rule worth reading, and prove nothing.

use std::collections::{BTreeMap, HashMap};

use tommy_proto::ops::corpus::Rule;

use crate::base::words;

/// Grammar, and the words that make a sentence a rule. Sorted.
#[rustfmt::skip]
const FILLER: &[&str] = &[
    "about", "after", "all", "also", "always", "and", "any", "are", "avoid", "because", "been", "before", "being",
    "between", "both", "but", "can", "could", "does", "don", "each", "either", "else", "ever", "every", "for",
    "forbidden", "from", "had", "has", "have", "how", "instead", "into", "its", "just", "least", "like", "many",
    "may", "more", "most", "much", "must", "never", "nor", "not", "off", "once", "one", "only", "other", "our", "out",
    "over", "own", "per", "prohibited", "required", "same", "shall", "should", "some", "such", "than", "that", "the",
    "their", "them", "then", "there", "these", "they", "this", "those", "through", "too", "two", "under", "until",
    "use", "used", "uses", "using", "very", "via", "was", "were", "what", "when", "where", "which", "while", "who",
    "why", "will", "with", "within", "without", "would", "yet", "you", "your",
];
/// Longer runs of letters are encoded data.
const LONGEST_WORD: usize = 32;

/// Calls `visit` with each word. Identifiers in any case style come apart, and Chinese and Japanese go in pairs.
pub(crate) fn each_word<'a>(text: &'a str, mut visit: impl FnMut(&'a str)) {
    let names = words::runs(text, |c| c.is_alphabetic() && !is_unspaced(c));
    names
        .flat_map(words::split_camel_case)
        .filter(|word| (3..=LONGEST_WORD).contains(&word.len()))
        .for_each(&mut visit);
    words::runs(text, is_unspaced).flat_map(words::character_pairs).for_each(visit);
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// What the forms of a word have in common, or `None` for filler.
pub(crate) fn stem(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    FILLER.binary_search(&word.as_str()).is_err().then(|| words::without_suffix(&word))
}

/// Each stem in the text, with the first word that had it.
pub(crate) fn terms(text: &str) -> BTreeMap<String, String> {
    let mut terms = BTreeMap::new();
    each_word(text, |word| {
        if let Some(stem) = stem(word) {
            terms.entry(stem).or_insert_with(|| word.to_lowercase());
        }
    });
    terms
}

/// The rules that share a word with `text`, best first. A word that few rules have counts for more.
pub(crate) fn rank(rules: Vec<Rule>, text: &str, limit: usize) -> Vec<Rule> {
    let wanted = if rules.is_empty() { BTreeMap::new() } else { terms(text) };
    let shared_by = |rule: &Rule| terms(&rule.content).into_keys().filter(|stem| wanted.contains_key(stem)).collect();
    let shared: Vec<Vec<String>> = rules.iter().map(shared_by).collect();
    let mut holders: HashMap<&str, f64> = HashMap::new();
    shared.iter().flatten().for_each(|stem| *holders.entry(stem).or_default() += 1.0);
    let count = rules.len() as f64;
    let weigh = |stems: &[String]| stems.iter().map(|stem| (1.0 + count / holders[stem.as_str()]).ln()).sum::<f64>();
    let scored = rules.into_iter().zip(&shared).filter(|(_, stems)| !stems.is_empty());
    let mut ranked: Vec<Rule> =
        scored.map(|(rule, stems)| Rule { score: (weigh(stems) * 1e3).round() / 1e3, ..rule }).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked.truncate(limit);
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_and_inflections_give_the_terms_of_plain_words() {
        assert!(FILLER.is_sorted());
        let stems = |text| terms(text).into_keys().collect::<Vec<_>>();
        for text in ["parseHTTPRequests()", "PARSE_HTTP_REQUEST", "You must never be parsing an http-request"] {
            assert_eq!(stems(text), stems("parse http request"), "{text}");
        }
    }
}
