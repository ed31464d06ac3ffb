//! What tasks of one kind have in common: their wording, less the things that they name. No I/O.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::{
    base::words,
    knowledge::memory::{self, terms},
};

pub(super) const GUIDANCE_OPEN: &str = "<tommy-guidance>";
pub(super) const GUIDANCE_CLOSE: &str = "</tommy-guidance>";

/// Limit (learned agents): Bytes of a task that make its pattern. The rest is not used.
const MAX_TASK_BYTES: usize = 4000;
const NAME_WORDS: usize = 6;
const PLACEHOLDERS: [&str; 4] = ["<text>", "<file>", "<name>", "<n>"];

/// The task in its author's words, without the history and guidance that Tommy adds to prompts.
pub(super) fn authors_text(task: &str) -> String {
    let task = memory::strip_recalled(task);
    let mut kept = String::new();
    let mut rest = &*task;
    while let Some((before, guidance)) = rest.split_once(GUIDANCE_OPEN) {
        kept += before;
        rest = guidance.split_once(GUIDANCE_CLOSE).map_or("", |(_, after)| after);
    }
    tommy_proto::text::one_line(&(kept + rest), MAX_TASK_BYTES)
}

/// The author's text in lower case, with placeholders for quotations, files, names in code and numbers.
pub(super) fn of(task: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|`[^`]*`|“[^”]*”|(?:^| )'[^']*'"#).expect("the pattern is valid"));
    let task = QUOTED.replace_all(task, " <text> ");
    let words = task.split_whitespace().map(|word| word.trim_matches(|c| ".,;:!?()[]".contains(c)));
    let mut words: Vec<String> = words.filter(|word| !word.is_empty()).map(generalised).collect();
    // Naming two files and naming three is the same kind of task.
    words.dedup_by(|a, b| a == b && PLACEHOLDERS.contains(&a.as_str()));
    words.join(" ")
}

fn generalised(word: &str) -> String {
    let is_camel_case = word.chars().zip(word.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    if has_digit && !word.contains(char::is_alphabetic) {
        "<n>".into()
    } else if word.contains(['/', '.']) {
        "<file>".into()
    } else if is_camel_case || has_digit || word.contains('_') || word.contains("::") {
        "<name>".into()
    } else {
        word.to_lowercase()
    }
}

pub(super) fn fingerprint(pattern: &str) -> String {
    hex::encode(&Sha256::digest(pattern)[..8])
}

/// The terms that say what a pattern is about.
pub(super) fn keywords(pattern: &str) -> HashSet<String> {
    let wording = own_words(pattern).collect::<Vec<_>>().join(" ");
    terms::for_query(&wording).into_iter().map(|term| term.text).filter(|term| !words::is_general(term)).collect()
}

/// A name that is safe for a folder and a skill, such as `add-unit-tests-3fa1`.
pub(super) fn name(pattern: &str) -> String {
    let plain = own_words(pattern).filter(|word| word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let words: Vec<&str> = plain.filter(|word| !words::is_stop(word)).take(NAME_WORDS).collect();
    let stem = if words.is_empty() { "task".into() } else { words.join("-") };
    format!("{}-{}", stem[..stem.len().min(50)].trim_end_matches('-'), &fingerprint(pattern)[..4])
}

pub(super) fn is_about_own_code(pattern: &str) -> bool {
    let words: Vec<&str> = pattern.split(' ').collect();
    let is_place = |word: &str| ["repo", "repository", "project", "codebase", "app", "workspace"].contains(&word);
    words.iter().any(|word| ["our", "my", "codebase"].contains(word))
        || words.windows(2).any(|pair| ["this", "the"].contains(&pair[0]) && is_place(pair[1]))
}

fn own_words(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(' ').filter(|word| !PLACEHOLDERS.contains(word))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn what_a_task_names_is_no_part_of_its_pattern() {
        for (task, pattern) in [
            ("Add  tests for src/a.rs, b.rs.", "add tests for <file>"),
            ("Rename UserStore to user_repo in APP-142", "rename <name> to <name> in <name>"),
            ("Don't log \"a b\" or 'c d' after 30 s", "don't log <text> or <text> after <n> s"),
        ] {
            assert_eq!(of(&authors_text(task)), pattern);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_task_gives_a_name_that_is_safe_as_a_folder(task in "(\\PC|[a-z ./\"]|</?tommy-guidance>){0,120}") {
            let name = name(&of(&authors_text(&task)));
            prop_assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
        }
    }
}
