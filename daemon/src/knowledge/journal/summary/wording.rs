//! Judges from its wording and its subject whether a sentence decides something that lasts. In doubt it does not.

use super::{classifier, cues, stance, statement::Statement};
use crate::base::words;

/// A longer sentence is an explanation, or was never split.
const LONGEST_DECISION_BYTES: usize = 400;
/// With no telling wording, a shorter sentence means nothing outside its conversation.
const FEWEST_WORDS: usize = 4;
/// The classifier's score that a sentence needs if it announces a decision, or is worded as one.
const ANNOUNCING: f32 = -2.0;
const TELLING: f32 = -0.5;
/// And if it only hints at one, has no telling wording at all, or has a word that may limit it.
const SURE: f32 = 1.5;
/// A label, and a few wordings, are taken at their word.
const ANY: f32 = f32::NEG_INFINITY;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// One way among several. It goes when the work that took that way is reverted.
    Choice,
    /// It holds for any work.
    Rule,
}

/// Where a sentence stands in its conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// In the opening turn or a long one, which tell how things are in the same words as a rule, or in no conversation.
    Request,
    /// In a short answer to what the agent said or did.
    Reply,
}

/// `follows_rule` says that the sentence before it, in the same turn, was a rule.
pub(super) fn judge(statement: &Statement, place: Place, follows_rule: bool) -> Option<Kind> {
    let (kind, lowest_score) = candidate(statement, place, follows_rule)?;
    (lowest_score == ANY || classifier::score(&statement.text) > lowest_score).then_some(kind)
}

/// What it may be, and the score that it needs for that.
fn candidate(statement: &Statement, place: Place, follows_rule: bool) -> Option<(Kind, f32)> {
    let words = without_lead(&statement.words);
    if statement.is_question() || statement.is_heading || statement.may_be_pasted {
        return None;
    }
    let is_listed = statement.heading.as_ref().is_some_and(|heading| cues::DECISIONS_HEADING.is_match(heading));
    if cues::LABEL.is_match(words) || is_listed {
        return Some((Kind::Choice, ANY));
    }
    let is_unfit = statement.text.len() > LONGEST_DECISION_BYTES
        || statement.text.starts_with(['"', '“']) && statement.text.ends_with(['"', '”'])
        || cues::DIAGNOSTIC.is_match(words)
        || cues::OWN_STEP.is_match(words)
        || is_limited(&cues::OFTEN_HARMLESS.replace_all(words, " _ "))
        || !stance::topics(words).iter().any(|topic| topic.contains(char::is_alphabetic));
    if is_unfit {
        return None;
    }
    let (kind, lowest_score) = if statement.by_user {
        let may_be_unworded = place == Place::Reply && words.split_whitespace().count() >= FEWEST_WORDS;
        let unworded = || may_be_unworded.then(|| (plain_kind(words), SURE));
        worded_as(&statement.text, words, follows_rule).or_else(unworded)?
    } else {
        (Kind::Choice, lowest_score_of_agent(words)?)
    };
    let lowest_score = if is_limited(words) { SURE } else { lowest_score };
    let means_nothing_alone = lowest_score == SURE && cues::POINTING.is_match(words);
    (!means_nothing_alone).then_some((kind, lowest_score))
}

/// For a sentence that is known to be a decision.
pub(super) fn kind_of(decision: &Statement) -> Kind {
    let words = without_lead(&decision.words);
    // It holds a question and its answer.
    if decision.text.contains('?') {
        return Kind::Choice;
    }
    worded_as(&decision.text, words, false).map_or_else(|| plain_kind(words), |(kind, _)| kind)
}

/// Whether the sentence may take back an earlier decision without making a new one.
pub(super) fn is_reversal(statement: &Statement) -> bool {
    let words = without_lead(&statement.words);
    if statement.is_question() || statement.may_be_pasted || statement.text.len() > LONGEST_DECISION_BYTES {
        return false;
    }
    let is_worded_so = match statement.by_user {
        true => [&cues::REVERTING, &cues::ABANDONING, &cues::RETRACTING].iter().any(|cue| cue.is_match(words)),
        false => cues::REPORTING.is_match(words),
    };
    let is_negated = [" don't ", " dont ", " do not ", " never ", " not revert"].iter().any(|not| words.contains(not));
    let is_ended = words.contains(" anymore ") || words.contains(" any more ") || cues::RETRACTING.is_match(words);
    // What others said is hearsay, but not what the user said.
    let is_unsure = cues::UNSURE.is_match(&words.replace(" what i said ", " "));
    is_worded_so && (is_ended || !is_negated) && !is_unsure && !cues::PASSING.is_match(words)
}

/// Whether the agent's question is about how the project should be, so that an answer to it lasts.
pub(super) fn is_proposal(question: &Statement) -> bool {
    let words = without_lead(&question.words);
    let is_design = cues::PROPOSAL.is_match(words) && !cues::PROCEDURE.is_match(words);
    let is_open = cues::PASSING.is_match(words) || cues::VAGUE.is_match(words);
    question.is_question() && (is_design || cues::OFFER.is_match(words)) && !is_open
}

pub(super) fn without_lead(words: &str) -> &str {
    cues::LEAD.find(words).map_or(words, |lead| &words[lead.end() - 1..])
}

/// Whether it is hedged, or holds only for a while.
fn is_limited(words: &str) -> bool {
    cues::UNSURE.is_match(words) || cues::PASSING.is_match(&cues::FROM_TODAY.replace_all(words, " "))
}

/// For a decision that has no telling wording.
fn plain_kind(words: &str) -> Kind {
    if cues::GENERALISING.is_match(stance::without_reason(words)) { Kind::Rule } else { Kind::Choice }
}

/// What the wording would make it, and the score that it needs for that.
fn worded_as(text: &str, words: &str, follows_rule: bool) -> Option<(Kind, f32)> {
    if cues::RULE_LABEL.is_match(words) {
        Some((Kind::Rule, ANY))
    } else if cues::DECLARED_IN_CJK.is_match(words) {
        Some((Kind::Choice, ANY))
    } else if cues::STANDING.is_match(words) {
        Some((Kind::Rule, ANNOUNCING))
    } else if cues::VAGUE.is_match(stance::without_reason(words)) {
        None
    } else if cues::SETTLED.is_match(words) && !cues::ERRAND.is_match(words) {
        Some((Kind::Choice, ANY))
    } else if cues::JOINT_DECISION.is_match(words) {
        Some((Kind::Choice, ANNOUNCING))
    } else if cues::DECLARED.is_match(words) {
        Some((Kind::Choice, TELLING))
    } else if cues::ERRAND.is_match(words) {
        None
    } else if orders_always_or_never(words) {
        let opens_so = words.starts_with(" always ") || words.starts_with(" never ");
        Some((Kind::Rule, if opens_so { ANNOUNCING } else { TELLING }))
    } else if words.starts_with(" use ") && (follows_rule || cues::NAMED_USE.is_match(text)) {
        Some((Kind::Choice, ANNOUNCING))
    } else if cues::CHOOSING.is_match(words) {
        Some((Kind::Choice, TELLING))
    } else if cues::BANNING.is_match(words) {
        Some((Kind::Rule, TELLING))
    } else if cues::EVERYWHERE.is_match(words) || cues::OBLIGATION.is_match(words) {
        Some((Kind::Rule, SURE))
    } else if cues::ORDERING.is_match(words) {
        Some((Kind::Choice, SURE))
    } else {
        let is_habit = cues::ABSTAINING.captures(words).is_some_and(|it| !words::listed(cues::NOT_HABITS, &it[1]));
        let is_principle = is_habit || cues::PRINCIPLE.is_match(words);
        (is_principle && !cues::SYMPTOM.is_match(words)).then_some((Kind::Rule, SURE))
    }
}

fn orders_always_or_never(words: &str) -> bool {
    let is_plain_verb = |word: &str| {
        let is_inflected = (word.ends_with("ed") && !word.ends_with("eed") && word != "embed")
            || (word.ends_with('s') && !word.ends_with("ss"))
            || (word.ends_with("ing") && !words::listed("bring ping string", word));
        !is_inflected && !words::listed(cues::NOT_ORDERS, word)
    };
    cues::ALWAYS_OR_NEVER.captures_iter(words).any(|found| is_plain_verb(&found[1]))
}

/// An agent reports every small step as a choice, so only a sentence that says so outright can be a decision.
fn lowest_score_of_agent(words: &str) -> Option<f32> {
    let is_choice = cues::AGENTS_CHOICE.is_match(words);
    if cues::VAGUE.is_match(stance::without_reason(words)) {
        is_choice.then_some(SURE)
    } else if cues::JOINT_DECISION.is_match(words) || is_choice && cues::CONTRAST.is_match(words) {
        Some(ANY)
    } else if is_choice {
        let may_be_step = words.contains(" chose to ") || words.contains(" decided to ");
        Some(if may_be_step { TELLING } else { ANNOUNCING })
    } else {
        cues::AGENTS_DESIGN.is_match(words).then_some(SURE)
    }
}
