//! Turns prose and code into the terms that are indexed and searched for.
//!
//! Terms are stored. A change to how they are made needs a migration that makes them again.

use std::{borrow::Cow, collections::HashSet};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::korean;
use crate::base::words;

/// Longer runs are hashes or encoded data, whose start identifies them.
/// Limit (memory): Bytes of a word in the index. It is found by its start.
const MAX_TERM_BYTES: usize = 64;
/// Beyond this many terms, only new ones are kept: a huge text stays findable, and cheap to rank.
const MAX_TERMS_IN_ORDER: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub text: String,
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Word,
    /// The parts of an identifier run together, which is the same in every case style.
    Identifier,
    /// Two characters of a script without spaces. They may well straddle two words.
    Pair,
    /// Too vague to search for when the query has anything else: a ticket key's parts, a word's ending, one character.
    Fallback,
}

/// The terms of a text as they are stored: in order, with spaces between. A leading `Name:` keeps its colon.
pub fn for_index(text: &str) -> String {
    let mut stored = String::new();
    let mut count = 0;
    let mut seen = HashSet::new();
    let label = speaker_label(text);
    scan(text, &mut |term, _| {
        count += 1;
        if count <= MAX_TERMS_IN_ORDER || seen.insert(term.clone()) {
            stored.push_str(&term);
            let is_label = count == 1 && label.is_some_and(|label| !words::is_stop(&label.to_lowercase()));
            stored.push_str(if is_label { ": " } else { " " });
        }
    });
    stored.pop();
    stored
}

/// The terms to search for, in order and with repeats.
pub fn for_query(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    scan(text, &mut |text, form| terms.push(Term { text, form }));
    if terms.iter().any(|term| term.form != Form::Fallback) {
        terms.retain(|term| term.form != Form::Fallback);
    }
    terms
}

/// Reads back what `for_index` made.
pub fn stored(terms: &str) -> impl Iterator<Item = &str> {
    terms.split_ascii_whitespace().map(|term| term.strip_suffix(':').unwrap_or(term))
}

/// The term that names the speaker, in what `for_index` made.
pub fn stored_speaker(terms: &str) -> Option<&str> {
    terms.split_ascii_whitespace().next()?.strip_suffix(':')
}

/// A term as FTS5 takes it literally. Terms hold no quotes.
pub fn quoted(term: &str) -> String {
    format!("\"{term}\"")
}

fn speaker_label(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_alphabetic())?;
    (end > 0 && text[end..].starts_with(": ")).then(|| &text[..end])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    Spaced,
    Han,
    Hiragana,
    Hangul,
    /// Katakana, Thai, Lao, Burmese and Khmer.
    OtherUnspaced,
    Separator,
}

fn script(c: char) -> Script {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' | '.' => Script::Spaced,
        '\0'..='\u{7f}' | '・' => Script::Separator,
        '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' | '々' => Script::Han,
        '\u{3041}'..='\u{309f}' => Script::Hiragana,
        '\u{ac00}'..='\u{d7a3}' => Script::Hangul,
        '\u{30a1}'..='\u{30ff}' | '\u{e00}'..='\u{eff}' => Script::OtherUnspaced,
        '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Script::OtherUnspaced,
        _ if c.is_alphanumeric() || is_combining_mark(c) => Script::Spaced,
        _ => Script::Separator,
    }
}

fn scan(text: &str, emit: &mut dyn FnMut(String, Form)) {
    let text = without_accents(text);
    let mut rest = &*text;
    let mut previous = Script::Separator;
    while let Some(first) = rest.chars().next() {
        let kind = script(first);
        let (run, after) = rest.split_at(rest.find(|c| script(c) != kind).unwrap_or(rest.len()));
        match kind {
            Script::Separator => {}
            Script::Spaced => dotted_names(run).into_iter().for_each(|name| scan_name(name, emit)),
            // As in `API는`.
            Script::Hangul if previous != Script::Separator && korean::is_only_particles(run) => {
                scan_unspaced(run, kind, &mut |term, _| emit(term, Form::Fallback));
            }
            Script::Hangul => scan_korean(run, emit),
            _ => scan_unspaced(run, kind, emit),
        }
        previous = kind;
        rest = after;
    }
}

/// Also folds full-width and other compatibility forms.
fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_noise = |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' | '\u{ad}');
    text.nfkd().filter(|c| !is_noise(c)).nfc().collect::<String>().into()
}

/// Splits at dots, except inside a number such as `1.95.0`.
fn dotted_names(run: &str) -> Vec<&str> {
    let is_digit = |at: usize| run.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut names = Vec::new();
    let mut start = 0;
    for (at, _) in run.match_indices('.').filter(|&(at, _)| !(at > 0 && is_digit(at - 1) && is_digit(at + 1))) {
        names.push(&run[start..at]);
        start = at + 1;
    }
    names.push(&run[start..]);
    names
}

fn scan_name(name: &str, emit: &mut dyn FnMut(String, Form)) {
    let parts: Vec<String> = name.split(['_', '-']).flat_map(name_parts).map(str::to_lowercase).collect();
    let is_ticket = matches!(&parts[..], [prefix, number]
        if prefix.starts_with(char::is_alphabetic) && number.bytes().all(|byte| byte.is_ascii_digit()));
    let term = |word: &str| words::stem(&word[..word.floor_char_boundary(MAX_TERM_BYTES)]);
    for part in parts.iter().filter(|part| !words::is_stop(part)) {
        emit(term(part), if is_ticket { Form::Fallback } else { Form::Word });
    }
    if parts.len() > 1 {
        emit(term(&parts.concat()), Form::Identifier);
    }
}

/// Splits at changes of case, except that the plural of an acronym, as in `URLs`, stays with it.
fn name_parts(name: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = words::split_camel_case(name).collect();
    if let [.., acronym, plural] = parts[..]
        && !acronym.ends_with(char::is_lowercase)
        && plural.chars().skip(1).eq(['s'])
    {
        parts.truncate(parts.len() - 2);
        parts.push(&name[name.len() - acronym.len() - plural.len()..]);
    }
    parts
}

/// Pairs find a noun of two syllables or more inside any word, but one of a single syllable needs a term of its own.
fn scan_korean(word: &str, emit: &mut dyn FnMut(String, Form)) {
    let stem = korean::stem(word);
    let syllables = stem.chars().count();
    if syllables == 1 {
        emit(stem.to_owned(), Form::Pair);
    }
    let pairs_in_stem = (syllables - 1).max(korean::may_start_a_noun(word).into());
    for (at, pair) in words::character_pairs(word).enumerate() {
        emit(pair.to_owned(), if at < pairs_in_stem { Form::Pair } else { Form::Fallback });
    }
}

fn scan_unspaced(run: &str, kind: Script, emit: &mut dyn FnMut(String, Form)) {
    let form = if kind == Script::Hiragana { Form::Fallback } else { Form::Pair };
    words::character_pairs(run).for_each(|pair| emit(pair.to_owned(), form));
    if run.chars().count() == 1 {
        emit(run.to_owned(), form);
    } else if kind == Script::Han {
        // One Han character is often a whole word.
        run.chars().for_each(|c| emit(c.into(), Form::Fallback));
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn text_becomes_these_terms() {
        for (text, terms) in [
            ("We chose the queues.", "choos queue"),
            ("getUserById", "get user id getuserbyid"),
            ("GET_USER_BY_ID", "get user id getuserbyid"),
            ("parseHTTPBody URLs", "pars http bodi parsehttpbodi url"),
            ("src/auth/login.rs:42", "src auth login rs 42"),
            ("APP-142 in 1.95.0", "app 142 app142 1.95.0"),
            ("Dana: Café ＡＰＩ", "dana: cafe api"),
            ("数据库", "数据 据库 数 据 库"),
            ("큐에서 메일을", "큐 큐에 에서 메일 일을"),
        ] {
            assert_eq!(for_index(text), terms, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_text_holds_every_term_of_itself_as_a_query(text in "(\\PC|[a-zA-Z0-9_.:\" -]){0,60}") {
            let indexed = for_index(&text);
            for term in for_query(&text) {
                prop_assert!(stored(&indexed).any(|stored| stored == term.text));
                prop_assert!(term.text.chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || c == '.'));
            }
        }
    }
}
