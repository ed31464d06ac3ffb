//! Splits text into words and stems them, for search, rules, routing and plans.
//!
//! The search index stores terms that are made with these functions and lists, so a change to them needs a migration
//! that makes the terms again.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};

/// Grammar words, which are never indexed. Fragments such as "don" and "t" remain when a word is split at an apostrophe.
const STOP: &str = "a about above after again all also am an and any are aren as at be because been before being below \
    between both but by can could couldn d did didn do does doesn doing don done during each for from further had hadn \
    has hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m \
    me more most my myself no nor not of on once only or other our ours over own re s same she should shouldn so some \
    such t than that the their theirs them themselves then there these they this those through to too under until up us \
    ve very was wasn we were weren what when where which while who whom whose why will with would wouldn you your yours";

/// Words of any subject. They help to rank, but sharing one does not make two texts related.
const GENERAL: &str = "add another anything around ask back bad best better big change come continue day different down \
    even ever every everything find first fix get give go good great happen help hello hey hi keep kind know last let \
    like little long look lot make many may maybe mean might much must need never new next now off often ok okay old one \
    out people please put really right run say see set show something start still sure take tell thank thing think \
    three time today try two update use want way well without work write year yes yet \
    我们 你们 他们 什么 怎么 如何 为什 这个 那个 一个 可以 没有 是否 使用 需要 哪个 哪里";

/// Forms that a stemmer cannot bring back to their root.
const IRREGULAR: &str = "ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break \
    brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drawn:draw drew:draw \
    driven:drive drove:drive eaten:eat fallen:fall fell:fall felt:feel flew:fly forgot:forget forgotten:forget \
    found:find froze:freeze frozen:freeze gave:give given:give goes:go gone:go got:get gotten:get grew:grow grown:grow \
    heard:hear held:hold hid:hide hidden:hide hung:hang indices:index kept:keep knew:know known:know led:lead lost:lose \
    made:make meant:mean men:man met:meet overridden:override overwritten:overwrite paid:pay ran:run rebuilt:rebuild \
    rewritten:rewrite rewrote:rewrite said:say sang:sing saw:see seen:see sent:send shown:show slept:sleep sold:sell \
    spent:spend spoke:speak spoken:speak stuck:stick taken:take taught:teach thought:think threw:throw thrown:throw \
    told:tell took:take understood:understand went:go women:woman won:win written:write wrote:write";

/// The runs of letters and digits.
pub(crate) fn split(text: &str) -> impl Iterator<Item = &str> {
    runs(text, char::is_alphanumeric)
}

/// Like `split`, but "don't" stays one word.
pub(crate) fn split_keeping_apostrophes(text: &str) -> impl Iterator<Item = &str> {
    runs(text, |c| c.is_alphanumeric() || c == '\'')
}

/// The runs of characters for which `is_in_word` holds.
pub(crate) fn runs(text: &str, is_in_word: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    text.split(move |c| !is_in_word(c)).filter(|word| !word.is_empty())
}

/// Splits `parseHTTPResponse` into `parse`, `HTTP` and `Response`.
pub(crate) fn split_camel_case(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut neighbours = name.chars().zip(name.char_indices().skip(1));
        let next_part = neighbours.find(|&(previous, (at, c))| {
            c.is_uppercase() && (previous.is_lowercase() || name[at + c.len_utf8()..].starts_with(char::is_lowercase))
        });
        let (part, rest) = name.split_at(next_part.map_or(name.len(), |(_, (at, _))| at));
        name = rest;
        (!part.is_empty()).then_some(part)
    })
}

/// Every two neighbouring characters. They stand in for words in a script that has no spaces.
pub(crate) fn character_pairs(run: &str) -> impl Iterator<Item = &str> {
    let neighbours = run.char_indices().zip(run.char_indices().skip(1));
    neighbours.map(|((start, _), (at, second))| &run[start..at + second.len_utf8()])
}

/// The words with one space on each side of every one, so that a plain search finds a phrase of whole words.
pub(crate) fn padded<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}

/// Whether `word` is in a list that has spaces between its entries.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

pub fn is_stop(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP.split_whitespace().collect());
    WORDS.contains(word)
}

pub fn is_general(term: &str) -> bool {
    static TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| GENERAL.split_whitespace().map(stem).collect());
    TERMS.contains(term)
}

/// The root of a lower-case word, irregular forms included. Anything but an English word is returned unchanged.
pub fn stem(word: &str) -> String {
    static ROOTS: LazyLock<HashMap<&str, &str>> =
        LazyLock::new(|| IRREGULAR.split_whitespace().filter_map(|pair| pair.split_once(':')).collect());
    if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.to_owned();
    }
    without_suffix(ROOTS.get(word).copied().unwrap_or(word))
}

/// A lower-case word without its English ending. Unlike `stem`, it does not know irregular forms.
pub(crate) fn without_suffix(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}
