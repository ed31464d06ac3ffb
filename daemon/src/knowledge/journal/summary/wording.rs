//! Judges from its wording whether a sentence decides something that lasts. In doubt it does not.

use super::{cues, principle, stance, statement::Statement};
use crate::base::words;

/// A longer sentence is an explanation, or was never split.
const LONGEST_DECISION_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// One way among several. It goes when the work that took that way is reverted.
    Choice,
    /// It holds for any work.
    Rule,
}

/// `follows_rule` says that the sentence before it, in the same turn, was a rule.
pub(super) fn judge(statement: &Statement, follows_rule: bool) -> Option<Kind> {
    let words = without_lead(&statement.words);
    if statement.is_question() || statement.is_heading || statement.may_be_pasted {
        return None;
    }
    let is_listed = statement.heading.as_ref().is_some_and(|heading| cues::DECISIONS_HEADING.is_match(heading));
    if cues::LABEL.is_match(words) || is_listed {
        return Some(Kind::Choice);
    }
    let is_unfit = statement.text.len() > LONGEST_DECISION_BYTES
        || statement.text.starts_with(['"', '“']) && statement.text.ends_with(['"', '”'])
        || cues::DIAGNOSTIC.is_match(words)
        || cues::OWN_STEP.is_match(words)
        || cues::UNSURE.is_match(words)
        || cues::PASSING.is_match(words);
    if is_unfit {
        return None;
    }
    let kind = if statement.by_user { by_user(statement, words, follows_rule) } else { by_agent(words) }?;
    stance::topics(words).iter().any(|topic| topic.contains(char::is_alphabetic)).then_some(kind)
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
    is_worded_so && (is_ended || !is_negated) && !cues::UNSURE.is_match(words) && !cues::PASSING.is_match(words)
}

/// Whether the agent's question is about how the project should be, so that a yes or a no to it lasts.
pub(super) fn is_proposal(question: &Statement) -> bool {
    let words = without_lead(&question.words);
    let is_design = cues::PROPOSAL.is_match(words) && !cues::PROCEDURE.is_match(words);
    let is_open = words.contains(" or ") || cues::PASSING.is_match(words) || cues::VAGUE.is_match(words);
    question.is_question() && (is_design || cues::OFFER.is_match(words)) && !is_open
}

pub(super) fn without_lead(words: &str) -> &str {
    cues::LEAD.find(words).map_or(words, |lead| &words[lead.end() - 1..])
}

fn by_user(statement: &Statement, words: &str, follows_rule: bool) -> Option<Kind> {
    if cues::RULE_LABEL.is_match(words) || cues::STANDING.is_match(words) {
        return Some(Kind::Rule);
    }
    let main_clause = stance::without_reason(words);
    if cues::VAGUE.is_match(main_clause) {
        return None;
    }
    if cues::DECLARED.is_match(words) {
        return Some(Kind::Choice);
    }
    if cues::COMPLAINT.is_match(main_clause) {
        return None;
    }
    if is_rule(words) {
        return Some(Kind::Rule);
    }
    if cues::ERRAND.is_match(words) {
        return None;
    }
    if cues::PROHIBITION.is_match(words) && !cues::PARTICULAR.is_match(words) && !cues::SYMPTOM.is_match(words) {
        return Some(Kind::Rule);
    }
    if cues::PRACTICE.is_match(words) || is_choice(statement, words, follows_rule) {
        return Some(Kind::Choice);
    }
    (cues::PROJECT_WIDE.is_match(words) || principle::is_stated(words)).then_some(Kind::Rule)
}

fn is_rule(words: &str) -> bool {
    let is_plain_verb = |word: &str| {
        let is_inflected = (word.ends_with("ed") && !word.ends_with("eed") && word != "embed")
            || (word.ends_with('s') && !word.ends_with("ss"))
            || (word.ends_with("ing") && !words::listed("bring ping string", word));
        !is_inflected && !words::listed(cues::NOT_ORDERS, word)
    };
    cues::ALWAYS_OR_NEVER.captures_iter(words).any(|found| is_plain_verb(&found[1]))
        || (cues::OBLIGATION.is_match(words) && !cues::NO_OBLIGATION.is_match(words))
        || (cues::EVERYWHERE.is_match(words) && (cues::ORDER.is_match(words) || words.ends_with(" , always ")))
}

/// "Use X" is mostly about the next step. It lasts if it says for what or in place of what, or is said for both.
fn is_choice(statement: &Statement, words: &str, follows_rule: bool) -> bool {
    let joint = cues::JOINT.find(words);
    let order = joint.map_or(words, |joint| &words[joint.end() - 1..]);
    let has_contrast = cues::CONTRAST.is_match(order);
    if cues::CHOOSING.is_match(order) {
        let is_means = order.starts_with(" use ") && order.contains(" to ") && !order.contains(" instead of ");
        let is_switch = !order.starts_with(" use ") && !order.contains(" branch ") && !order.contains(" main ");
        return !is_means && (has_contrast || joint.is_some() || follows_rule || is_switch || order.contains(" for "));
    }
    let names_place = statement.text.split(" in ").skip(1).any(|place| place.starts_with(char::is_uppercase));
    let is_general = has_contrast || names_place || order.contains(" all ") || order.contains(" every ");
    cues::STORING.is_match(order) || (cues::PLACING.is_match(order) && is_general)
}

fn by_agent(words: &str) -> Option<Kind> {
    let is_own_choice =
        cues::AGENTS_CHOICE.is_match(words) && (cues::CONTRAST.is_match(words) || !words.contains(" chose to "));
    let is_clear = !cues::VAGUE.is_match(stance::without_reason(words));
    (is_clear && (is_own_choice || cues::JOINT_DECISION.is_match(words))).then_some(Kind::Choice)
}
