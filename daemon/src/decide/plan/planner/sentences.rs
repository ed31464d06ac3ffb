//! Tells the sentences that give an instruction from those that only describe, as most of a bug report does.

use super::{
    steps::{self, is_connective, is_verb, phrase},
    words::{Gap, Word, listed},
};

const POLITE_OPENINGS: &str = "can you, could you, would you, i want you to, i need you to, i would like you to, \
    i'd like you to, we need to, we should, let's";
/// How a sentence that sets a condition begins, as "Leave the tests alone" does.
const CONDITION_OPENERS: &str = "do don't dont never avoid leave keep see";
/// These begin a phrase that comes before the verb, as in "In cart.py, fix the total".
const PREPOSITIONS: &str = "in inside under for without following using";
/// After one of these, what looked like a verb was the subject, as in "Search returns nothing".
const STATEMENT_VERBS: &str = "is isn't are aren't was were does doesn't did didn't has should cannot can't won't \
    not fails failed crashes breaks broke broken hangs returns raises throws ignores";

/// For each word, whether its sentence gives an instruction.
pub(super) fn instructions(words: &[Word]) -> Vec<bool> {
    let mut are_instructions = Vec::new();
    // The steps to reproduce a bug are written as orders, but they are not the work.
    let mut is_reproduction = false;
    for sentence in words.chunk_by(|_, next| next.gap < Gap::Sentence) {
        let is_order = !is_reproduction && is_instruction(sentence);
        are_instructions.extend(sentence.iter().map(|_| is_order));
        is_reproduction |= !is_order && sentence.iter().any(|word| word.lower.starts_with("repro"));
    }
    are_instructions
}

fn is_instruction(sentence: &[Word]) -> bool {
    let polite = POLITE_OPENINGS.split(", ").find(|opening| phrase(sentence, 0, opening));
    let after_polite = polite.map_or(0, |opening| opening.split(' ').count());
    let Some(first) = (after_polite..sentence.len()).find(|&at| !is_connective(&sentence[at])) else { return true };
    let word = &sentence[first];
    let is_question = listed("how what where why", &word.lower);
    let is_subject = sentence.get(first + 1).is_some_and(|next| listed(STATEMENT_VERBS, &next.lower));
    if listed(CONDITION_OPENERS, &word.lower) {
        true
    } else if listed(PREPOSITIONS, &word.lower) {
        (first..sentence.len()).any(|at| steps::starts_step(sentence, at))
    } else if word.is_path_or_symbol() {
        steps::sets_a_condition(sentence)
    } else {
        (is_verb(word) || steps::starts_step(sentence, first)) && (is_question || !is_subject)
    }
}
