//! Tells from its wording whether a sentence is a rule, and which kind.

use crate::base::words::split_keeping_apostrophes;

const BINDING: [&str; 4] = ["must", "shall", "should", "required"];
const BANNING: [&str; 9] =
    ["prohibited", "forbidden", "mustn't", "shouldn't", "shan't", "禁止", "不得", "してはならない", "してはいけ"];
/// Before "never", these tell of the past.
const PAST: [&str; 6] = ["has", "have", "had", "was", "were", "i've"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Adding what it names is suspect.
    Ban,
    /// A ban in the form of a description, such as "the cache never blocks". Design documents are full of them.
    DescribedBan,
    /// Removing what it names is suspect.
    Requirement,
}

pub(crate) fn kind(sentence: &str) -> Option<Kind> {
    let text = sentence.to_lowercase().replace('’', "'");
    // A question is no rule, and neither is the usual paragraph that defines MUST and SHOULD by RFC 2119.
    if text.trim_end().ends_with('?') || text.contains("rfc 2119") || text.contains("rfc2119") {
        return None;
    }
    // A word in a code span is a name, such as a field called `required`.
    let prose = text.split('`').step_by(2).collect::<Vec<_>>().join(" code ");
    let words = words_of(&prose);
    let has =
        |list: &[&str]| list.iter().any(|key| if key.is_ascii() { words.contains(key) } else { prose.contains(key) });
    let opens = |phrase: &[&str]| prose.split([':', ',', ';']).any(|clause| words_of(clause).starts_with(phrase));
    let negated = words.windows(2).any(|pair| matches!(pair, ["must" | "shall" | "should" | "may", "not" | "never"]));
    let never = (0..words.len()).any(|at| words[at] == "never" && !is_history(&words, at));
    let orders_not_to = never && opens(&["never"]) || opens(&["do", "not"]) || opens(&["don't"]) || opens(&["avoid"]);
    if negated || orders_not_to || has(&BANNING) || has(&BINDING) && opens(&["no"]) {
        Some(Kind::Ban)
    } else if never {
        Some(Kind::DescribedBan)
    } else {
        (has(&BINDING) || has(&["必须", "なければなら"]) || opens(&["always"]) || is_routing(sentence))
            .then_some(Kind::Requirement)
    }
}

/// A line such as `Routing: docs -> low` is for the router, and says nothing about code.
pub(crate) fn is_routing(sentence: &str) -> bool {
    sentence.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("routing:"))
}

/// The sentence in a form that memnos takes as a rule of the same kind. It knows only the words of RFC 2119.
pub(crate) fn for_memnos(sentence: &str) -> String {
    let text = sentence.to_lowercase();
    let words = words_of(&text);
    let is_known_ban = words.iter().any(|word| matches!(*word, "prohibited" | "forbidden"))
        || words.windows(2).any(|pair| matches!(pair, ["must" | "shall" | "should" | "may", "not"]));
    match kind(sentence) {
        Some(Kind::Ban | Kind::DescribedBan) if !is_known_ban => {
            format!("{} (FORBIDDEN).", sentence.trim_end_matches('.'))
        }
        _ if is_known_ban || words.iter().any(|word| BINDING.contains(word)) => sentence.to_owned(),
        _ => format!("{} (REQUIRED).", sentence.trim_end_matches('.')),
    }
}

/// The reverse of `for_memnos`.
pub(crate) fn from_memnos(sentence: &str) -> String {
    let bare = [" (FORBIDDEN).", " (REQUIRED)."].iter().find_map(|mark| sentence.strip_suffix(mark));
    bare.map_or_else(|| sentence.to_owned(), |bare| format!("{bare}."))
}

/// "It never worked" is history, and "tokens are never logged" is a rule.
fn is_history(words: &[&str], never: usize) -> bool {
    let before = never.checked_sub(1).map_or("", |at| words[at]);
    let is_past_tense = |word: &&str| word.ends_with("ed") && !word.ends_with("eed") && *word != "embed";
    let is_passive = matches!(before, "is" | "are" | "be");
    PAST.contains(&before) || never > 0 && !is_passive && words.get(never + 1).is_some_and(is_past_tense)
}

fn words_of(text: &str) -> Vec<&str> {
    let pieces = split_keeping_apostrophes(text).map(|word| word.trim_matches('\''));
    pieces.filter(|word| !word.is_empty()).collect()
}
