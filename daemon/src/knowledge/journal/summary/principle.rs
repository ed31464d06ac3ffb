//! Finds a rule that is stated as a plain fact, as in "secrets go in the vault, not in git".
//!
//! A bug report has the same grammar. So a clause counts only if it is about a whole kind of thing, and not about the
//! one in hand, and if it rules something out or covers every case.

use super::{cues, wording::without_lead};
use crate::base::words;

/// They point at the thing in hand, or at a person.
const PARTICULAR: &str = "i i'm i'll i've me my you you're your it it's its this that that's these those there there's \
    they he she her his them what when where which why how if now then here some a an";
/// A clause that starts with one of these is an order for the task.
const ORDERS: &str = "add apply build bump call change check clean commit convert copy create delete deploy disable do \
    enable explain find fix format generate get give go implement include install keep leave let list look make merge \
    move open print push put read refactor remove rename replace rerun return review run same see send set show start \
    tell test try turn update verify work works write";
/// After "we", these tell of a wish or of what was seen.
const NOT_HABITS: &str = "need want have are were can can't could should will would may might must get got see saw know \
    think seem just also already still now only never don't dont do did had made went found ran lost hit";
const LONGEST_SUBJECT: usize = 4;

/// `words` is a sentence's `Statement::words`.
pub(super) fn is_stated(words: &str) -> bool {
    let clauses: Vec<String> = cues::CLAUSE_END.split(words).map(|clause| format!(" {} ", clause.trim())).collect();
    (0..clauses.len()).any(|at| {
        let clause = without_lead(&clauses[at]);
        let next = clauses.get(at + 1).map_or("", String::as_str);
        let is_whole_sentence = clauses.len() == 1;
        is_habit(clause, next)
            || is_placement(clause, next)
            || is_universal(clause)
            || is_exclusive(clause, next, is_whole_sentence)
            || is_description(clause, next)
    })
}

/// "We write SQL by hand here."
fn is_habit(clause: &str, next: &str) -> bool {
    let Some(habit) = cues::HABIT.captures(clause) else { return false };
    let verb = &habit[1];
    let is_general = cues::EXCLUDING.is_match(next) || cues::EVERY_CASE.is_match(clause) || clause.ends_with(" here ");
    is_general && !verb.ends_with("ed") && !words::listed(NOT_HABITS, verb)
}

/// "Generated code stays out of git."
fn is_placement(clause: &str, next: &str) -> bool {
    let is_firm = cues::EXCLUDING.is_match(next) || cues::EVERY_CASE.is_match(clause);
    has_general_subject(clause, &cues::STAYING) || is_firm && has_general_subject(clause, &cues::GOING)
}

/// "Every public function gets type hints."
fn is_universal(clause: &str) -> bool {
    cues::EVERY_ONE.is_match(clause) && has_general_subject(clause, &cues::REQUIRING)
}

/// "Constructor injection only", or "Parquet for all outputs".
fn is_exclusive(clause: &str, next: &str, is_whole_sentence: bool) -> bool {
    (is_whole_sentence || cues::EXCLUDING.is_match(next)) && has_general_subject(clause, &cues::ONLY)
}

/// "Contracts are immutable, no proxies." With "not" in its place, it is as often a complaint.
fn is_description(clause: &str, next: &str) -> bool {
    let is_forbidding = cues::FORBIDDING.is_match(next) && !cues::SYMPTOM.is_match(next);
    is_forbidding && !clause.starts_with(" the ") && has_general_subject(clause, &cues::BEING)
}

/// Whether the clause has `predicate`, after a few words that name a kind of thing.
fn has_general_subject(clause: &str, predicate: &regex::Regex) -> bool {
    let Some(found) = predicate.find(clause) else { return false };
    let subject: Vec<&str> = clause[..found.start()].split_whitespace().collect();
    subject.first().is_some_and(|first| !words::listed(ORDERS, first))
        && subject.len() <= LONGEST_SUBJECT
        && !subject.iter().any(|word| words::listed(PARTICULAR, word))
}
