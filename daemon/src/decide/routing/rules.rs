//! Routing rules in the corpus, such as `Routing: tasks about billing or refunds MUST use the high tier.`

use tommy_proto::ops::routing::Tier;

use super::words::Words;

pub(super) const PREFIX: &str = "Routing:";

/// The starts of the words with which people say that work has to stay on their machine.
const ABOUT_PLACE: [&str; 10] =
    ["local", "stay", "remain", "leave", "machine", "cloud", "offline", "premises", "sensitive", "confidential"];

#[derive(Debug, PartialEq)]
pub(super) struct Rule {
    /// Any one of these phrases selects a task. With none, the rule is for all tasks.
    subjects: Vec<String>,
    /// MUST, as against SHOULD.
    pub is_binding: bool,
    pub effect: Effect,
    pub citation: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Tier(Tier),
    Harness(String),
    StayLocal,
}

impl Rule {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let lower = text.to_lowercase();
        let (subject, action, is_binding) = parts(&lower)?;
        let citation = format!("the corpus says \"{}\"", text.trim().trim_end_matches('.'));
        let effect = effect(action)?;
        let subjects = if effect == Effect::StayLocal { widest_subjects(subject)? } else { subjects(subject)? };
        Some(Self { subjects, is_binding, effect, citation })
    }

    /// The safe reading of a rule that `parse` rejects, if it seems to be about where work may go.
    pub(super) fn guess_stay_local(text: &str) -> Option<Self> {
        let lower = text.to_lowercase();
        let (subject, action, _) = parts(&lower).unwrap_or(("", lower.as_str(), true));
        if !Words::of(action).iter().any(|word| ABOUT_PLACE.iter().any(|start| word.starts_with(start))) {
            return None;
        }
        let citation = format!(
            "the rule \"{}\" is not in the form \"{PREFIX} tasks about … MUST stay local\", but may mean that",
            text.trim()
        );
        let subjects = widest_subjects(subject).unwrap_or_default();
        Some(Self { subjects, is_binding: true, effect: Effect::StayLocal, citation })
    }

    /// Such a rule is a guard, and holds even where tiers are not chosen by rules.
    pub(super) fn limits_who_sees_the_work(&self) -> bool {
        match self.effect {
            Effect::StayLocal => true,
            Effect::Harness(_) => self.is_binding,
            Effect::Tier(_) => false,
        }
    }

    pub(super) fn applies_to(&self, task: &Words) -> bool {
        let mentions = |phrase: &String| {
            let singular = phrase.strip_suffix('s').unwrap_or(phrase);
            task.has(phrase) || task.has(singular) || task.has(&format!("{phrase}s"))
        };
        self.subjects.is_empty() || self.subjects.iter().any(mentions)
    }
}

/// A rule's subject and its action, and whether the verb between them binds.
fn parts(lower: &str) -> Option<(&str, &str, bool)> {
    let (_, sentence) = lower.split_once(&PREFIX.to_lowercase())?;
    let verbs = [(" must ", true), (" shall ", true), (" should ", false)];
    verbs.into_iter().find_map(|(verb, is_binding)| {
        let (subject, action) = sentence.rsplit_once(verb)?;
        Some((subject, action, is_binding))
    })
}

/// "Patients and doctors" may be one phrase or two, and a guard takes the reading that covers more.
fn widest_subjects(text: &str) -> Option<Vec<String>> {
    subjects(&text.replace(" and ", ", "))
}

fn subjects(text: &str) -> Option<Vec<String>> {
    let text = text.trim_matches([' ', '*']);
    if text == "all tasks" {
        return Some(Vec::new());
    }
    let list = ["tasks about ", "tasks that mention "].iter().find_map(|opening| text.strip_prefix(opening))?;
    let phrases = list.split(',').flat_map(|part| part.split(" or "));
    let phrases = phrases.map(|phrase| Words::of(phrase).iter().collect::<Vec<_>>().join(" "));
    let phrases: Vec<_> = phrases.filter(|phrase| !phrase.is_empty()).collect();
    if phrases.is_empty() { None } else { Some(phrases) }
}

fn effect(text: &str) -> Option<Effect> {
    let words = text.split_whitespace().map(|word| word.trim_matches(['`', '.', '*', '"']));
    match words.filter(|word| !matches!(*word, "the" | "at" | "least" | "")).collect::<Vec<_>>()[..] {
        ["use", tier, "tier"] | ["use", "tier", tier] => tier.parse().ok().map(Effect::Tier),
        ["use", name, "harness"] | ["use", "harness", name] => Some(Effect::Harness(name.to_owned())),
        ["stay", "local"] => Some(Effect::StayLocal),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_rule_selects_tasks_by_whole_words_in_either_number() {
        let rule = Rule::parse("- Routing: tasks about `src/ledger`, refunds, or tax MUST use the high tier.").unwrap();
        assert_eq!((&rule.effect, rule.is_binding), (&Effect::Tier(Tier::High), true));
        for (task, applies) in [("round the Refund", true), ("edit src/ledger/a.rs", true), ("fix the syntax", false)] {
            assert_eq!(rule.applies_to(&Words::of(task)), applies, "{task}");
        }
    }

    #[test]
    fn what_is_not_understood_is_not_guessed_at() {
        assert_eq!(Rule::parse("Routing: tasks about tax MUST NOT use the low tier."), None);
        assert_eq!(Rule::parse("Routing: tasks about , MUST stay local."), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() })]

        #[test]
        fn a_rule_applies_to_its_own_subject(subject in "[a-zé]{3,9}( [a-z]{7,9})?", noise in any::<String>()) {
            let _ = Rule::parse(&format!("Routing: {noise} must {noise}"));
            let rule = Rule::parse(&format!("Routing: tasks about {subject} MUST stay local")).unwrap();
            let task = Words::of(&format!("{noise} {subject}."));
            prop_assert!(rule.applies_to(&task));
        }
    }
}
