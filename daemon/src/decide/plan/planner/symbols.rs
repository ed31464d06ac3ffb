//! Where the symbols that a task names are used and defined.

use crate::decide::plan::{definitions, listing::Listing, parallel};

/// A name in more files than this is too common to tell which of them is meant, so none is parsed.
const MAX_PARSED: usize = 50;

#[derive(Debug, Default)]
pub(super) struct Occurrences {
    pub defined_in: Vec<String>,
    /// Includes `defined_in`.
    pub used_in: Vec<String>,
}

/// Reads each of `candidates`. It blocks.
pub(super) fn find(symbol: &str, candidates: &[&String], listing: &Listing) -> Occurrences {
    let used_in = those(candidates, |path| has_word(&listing.text(path), symbol));
    let parsed = if used_in.len() <= MAX_PARSED { &used_in[..] } else { &[] };
    let defined_in = those(parsed, |path| definitions::names(path, &listing.text(path)).contains(&symbol));
    Occurrences {
        defined_in: defined_in.into_iter().cloned().collect(),
        used_in: used_in.into_iter().cloned().collect(),
    }
}

fn those<'a>(paths: &[&'a String], holds: impl Fn(&str) -> bool + Sync) -> Vec<&'a String> {
    parallel::map(paths, |(): &mut (), path| holds(path).then_some(*path)).into_iter().flatten().collect()
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |at: usize| !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word);
    memchr::memmem::find_iter(text.as_bytes(), word).any(is_whole)
}
