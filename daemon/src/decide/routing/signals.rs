//! What a task's own words say about it. This is only a first guess, which checks and outcomes correct.

use tommy_proto::ops::routing::{Kind, Tier};

use super::{
    vocabulary::{
        self, DOCS, HARD, HARD_TO_CHECK, HARMFUL_FAULTS, HIGH_STAKES_AREAS, PREPOSITIONS, SMALL, STRUCTURE, TESTS,
        TYPO_FEATURES, TYPO_WORDS, VISUAL, WIDE, is_in,
    },
    words::{self, Words},
};

const HEADLINE_BYTES: usize = 300;
const LONGEST_TYPO_TASK: usize = 40;
const LONG_TASK_WORDS: usize = 200;

pub(super) struct TaskSignals {
    pub kind: Kind,
    /// The words that make it high stakes.
    pub stakes: Option<&'static str>,
    /// The words that say that a check could pass by luck.
    pub hazard: Option<&'static str>,
    pub signals: Vec<Signal>,
    pub words: Words,
}

pub(super) struct Signal {
    pub weight: f64,
    pub cause: String,
}

pub(super) fn read(task: &str) -> TaskSignals {
    let lines = words::prose(task);
    let opening = lines.first().map_or("", |line| &line[..line.floor_char_boundary(HEADLINE_BYTES)]);
    let text = lines.join("\n");
    let files = words::files(task);
    let headline = Words::of(opening);
    let words = Words::of(&text);
    let kind = if is_typo_fix(&text, &words) { Kind::Typo } else { kind_of(&headline, &files) };
    if matches!(kind, Kind::Typo | Kind::Docs | Kind::Search) {
        // Writing about a dangerous subject, or looking it up, is not dangerous.
        return TaskSignals { kind, stakes: None, hazard: None, signals: Vec::new(), words };
    }
    let injection = if headline.has("dependency injection") { None } else { headline.first("injection") };
    let flaw = words.first(HARMFUL_FAULTS).or(injection);
    let hazard = words.first(HARD_TO_CHECK);
    let visual = headline.first(VISUAL);
    let stakes = if visual.is_some() { flaw } else { flaw.or(headline.first(HIGH_STAKES_AREAS)) };
    let mut signals = Vec::new();
    let mut add = |weight: f64, cause: Option<String>| signals.extend(cause.map(|cause| Signal { weight, cause }));
    let quoted = |phrase: &str| format!("\"{phrase}\"");
    add(0.25, flaw.map(quoted));
    add(0.25, hazard.map(quoted));
    add(0.20, headline.first(STRUCTURE).map(quoted));
    words.all(HARD).take(3).for_each(|phrase| add(0.12, Some(quoted(phrase))));
    add(0.12, words.first(WIDE).map(quoted));
    add(0.10, (files.len() >= 3).then(|| format!("{} files", files.len())));
    add(0.05, (words.iter().count() > LONG_TASK_WORDS).then(|| "a long description".into()));
    if stakes.is_none() && hazard.is_none() {
        add(-0.15, headline.first(SMALL).or(visual).map(quoted));
    }
    TaskSignals { kind, stakes, hazard, signals, words }
}

/// Whether the text itself marks the work as sensitive. A passing use of the word, as in "case sensitive", does not.
pub(super) fn is_marked_sensitive(task: &str) -> bool {
    let text = task.to_ascii_lowercase();
    let starts_a_line = |mark: &str| text.lines().any(|line| line.trim_start().starts_with(mark));
    ["[sensitive]", "[confidential]", "must not leave this machine"].iter().any(|mark| text.contains(mark))
        || ["sensitive:", "confidential:"].into_iter().any(starts_a_line)
}

/// The score of a tier's tasks before any signal is added.
pub(super) fn base_score(tier: Tier) -> f64 {
    match tier {
        Tier::Low => 0.35,
        Tier::Medium => 0.62,
        Tier::High => 0.88,
    }
}

pub(super) fn tier_of(score: f64) -> Tier {
    match score {
        ..=0.55 => Tier::Low,
        ..=0.80 => Tier::Medium,
        _ => Tier::High,
    }
}

fn kind_of(headline: &Words, files: &[String]) -> Kind {
    const ASKS_TO_SEE: &str = "me, us, where, which, what, how, why, who";
    let words: Vec<&str> = headline.iter().collect();
    let Some((at, kind)) = first_verb(&words) else { return Kind::Other };
    let object: Vec<&str> = words[at + 1..].iter().copied().take_while(|word| !is_in(PREPOSITIONS, word)).collect();
    // "Add a comment" writes one, and "add a comment form" does not.
    let ends_in = |words: &[&str], nouns: &str| words.last().is_some_and(|last| is_in(nouns, last));
    let only_prose = !files.is_empty() && files.iter().all(|file| file.ends_with(".md") || file.ends_with(".rst"));
    let is_serious = headline.first(HARMFUL_FAULTS).or(headline.first(HARD_TO_CHECK)).is_some();
    let edits_prose =
        only_prose && (ends_in(&object, "md, rst") || object.len() <= 4 && !is_serious && words[at] != "implement");
    match kind {
        Kind::Implement | Kind::Fix if ends_in(&object, DOCS) || edits_prose => Kind::Docs,
        Kind::Implement | Kind::Fix if !is_serious && ends_in(&words, "docs, readme, changelog") => Kind::Docs,
        Kind::Implement if ends_in(&object, TESTS) => Kind::Test,
        Kind::Design if headline.first(VISUAL).is_some() => Kind::Implement,
        Kind::Docs | Kind::Search if words[at + 1..].windows(2).any(asks_for_a_change) => Kind::Implement,
        // "Show me the callers" asks to see something, and "show the price in the cart" asks for a feature.
        Kind::Search if words[at] == "show" && !words.get(at + 1).is_some_and(|next| is_in(ASKS_TO_SEE, next)) => {
            Kind::Implement
        }
        Kind::Search if is_serious || headline.first("bug*, cause, why, crash*").is_some() => Kind::Investigate,
        kind => kind,
    }
}

/// A request starts with its verb, or nearly. Further in, as in a bug's title, the same word is usually a noun.
fn first_verb(words: &[&str]) -> Option<(usize, Kind)> {
    const LEAD_INS: &[&str] = &["please", "you", "to", "s", "and", "then", "also", "just", "quickly", "carefully"];
    words.iter().enumerate().take(8).find_map(|(at, word)| {
        let kind = vocabulary::kind_of_verb(word)?;
        let is_plainly_a_verb = matches!(*word, "fix" | "add" | "implement" | "refactor" | "investigate" | "rename");
        (at == 0 || is_plainly_a_verb || LEAD_INS.contains(&words[at - 1])).then_some((at, kind))
    })
}

fn asks_for_a_change(pair: &[&str]) -> bool {
    let verb = vocabulary::kind_of_verb(pair[1]);
    matches!(pair[0], "and" | "then") && matches!(verb, Some(Kind::Fix | Kind::Implement | Kind::Refactor))
}

/// The typo has to be the thing that is fixed, and the whole job.
fn is_typo_fix(text: &str, all: &Words) -> bool {
    let words: Vec<&str> = all.iter().take(LONGEST_TYPO_TASK + 1).collect();
    let Some(typo_at) = words.iter().position(|word| is_in(TYPO_WORDS, word)) else { return false };
    let object_start = match first_verb(&words[..typo_at]) {
        Some((at, Kind::Fix)) => at + 1,
        Some(_) => return false,
        None => 0,
    };
    let is_its_object = words[object_start..typo_at].iter().all(|word| !is_in(PREPOSITIONS, word) && *word != "and");
    let is_a_feature = words.get(typo_at + 1).is_some_and(|next| is_in(TYPO_FEATURES, next));
    words.len() <= LONGEST_TYPO_TASK && is_its_object && !is_a_feature && !asks_for_more(text)
}

fn asks_for_more(text: &str) -> bool {
    let text =
        [" and ", " then ", ". ", ", ", "\n"].iter().fold(text.to_lowercase(), |text, gap| text.replace(gap, ";"));
    let clauses = text.split(';').map(Words::of).skip_while(|clause| clause.first(TYPO_WORDS).is_none()).skip(1);
    clauses.filter(|clause| clause.first(TYPO_WORDS).is_none()).any(|clause| {
        let words: Vec<&str> = clause.iter().collect();
        let is_serious =
            clause.first(HARMFUL_FAULTS).or(clause.first(HARD_TO_CHECK)).is_some() && clause.first(DOCS).is_none();
        // "Change teh to the" only spells the fix out.
        let is_new_work =
            first_verb(&words).is_some_and(|(at, _)| !matches!(words[at], "change" | "replace" | "fix" | "correct"));
        is_serious || is_new_work
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_kind_is_what_is_asked_for_and_not_what_is_mentioned() {
        for (task, kind) in [
            ("Fix a typo in the OAuth security architecture docs", Kind::Typo),
            ("In auth.py, fix the spelling of 'deadlock'", Kind::Typo),
            ("There is a typo in the SQL injection and deadlock docs. Change teh to the", Kind::Typo),
            ("Fix the typo and the deadlock in pool.rs", Kind::Fix),
            ("Fix the typo, then rewrite the scheduler", Kind::Fix),
            ("Fix the crash in the typo checker", Kind::Fix),
            ("Implement typo-tolerant search", Kind::Implement),
            ("Add a docstring to parse()", Kind::Docs),
            ("Add a comment form", Kind::Implement),
            ("Update README.md", Kind::Docs),
            ("Implement the plan in PLAN.md", Kind::Implement),
            ("Fix the deadlock described in the docs", Kind::Fix),
            ("Write unit tests for the parser", Kind::Test),
            ("Find where passwords are hashed", Kind::Search),
            ("Show me the callers of parse", Kind::Search),
            ("Show the total price in the cart", Kind::Implement),
            ("Find the race condition", Kind::Investigate),
            ("Find the slow query and fix it", Kind::Implement),
            ("Design the billing service", Kind::Design),
            ("Design a rounder button", Kind::Implement),
            ("Empty list crashes the exporter", Kind::Other),
        ] {
            assert_eq!(read(task).kind, kind, "{task}");
        }
    }

    #[test]
    fn only_a_mark_makes_work_sensitive() {
        assert!(is_marked_sensitive("[Sensitive] summarise the payroll"));
        assert!(is_marked_sensitive("Summarise it.\nCONFIDENTIAL: payroll"));
        assert!(!is_marked_sensitive("Make the search case sensitive: it ignores case"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

        #[test]
        fn any_text_can_be_read(pieces in prop::collection::vec(
            prop_oneof![any::<String>(), prop::sample::select(&["fix", "typo", "and", "```", "\n", "a.md", "İ"][..]).prop_map(String::from)],
            0..12,
        )) {
            let reading = read(&pieces.join(" "));
            prop_assert!(reading.kind != Kind::Typo || reading.signals.is_empty() && reading.stakes.is_none());
        }
    }
}
