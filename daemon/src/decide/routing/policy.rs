//! The choice of a tier, as plain functions.

use tommy_proto::{
    Code, Error, Result,
    ops::routing::{Kind, Tier},
};

use super::{
    evidence::Evidence,
    rules::{Effect, Rule},
    signals::{self, TaskSignals},
};
use crate::state::config::sections::routing::Settings;

/// What the table, the task's words and the corpus say, before any outcome is looked at.
pub(super) struct Guess {
    pub kind: Kind,
    pub score: f64,
    /// With the kind, this says which tasks are alike.
    pub tier: Tier,
    /// A rule or the user's own table names a tier for the task.
    pub is_prescribed: bool,
    floors: Vec<Floor>,
    reasons: Vec<String>,
}

struct Floor {
    tier: Tier,
    cause: String,
    /// What the user must change to get below this floor. `None` if asking for a lower tier is enough.
    remedy: Option<&'static str>,
}

pub(super) struct Choice {
    pub tier: Tier,
    /// A floor set the tier.
    pub is_forced: bool,
    pub reasons: Vec<String>,
}

/// `rules` are those that apply to the task.
pub(super) fn guess(reading: &TaskSignals, rules: &[&Rule], settings: &Settings, is_smart: bool) -> Guess {
    let kind = reading.kind;
    let listed = settings.row(kind).tier;
    let mut reasons = vec![format!("the table gives {listed} to work of the kind \"{kind}\"")];
    let mut score = signals::base_score(listed);
    if is_smart && !reading.signals.is_empty() {
        score = (score + reading.signals.iter().map(|signal| signal.weight).sum::<f64>()).clamp(0.0, 1.0);
        score = (score * 100.0).round() / 100.0;
        let causes: Vec<_> =
            reading.signals.iter().map(|signal| format!("{} {:+.2}", signal.cause, signal.weight)).collect();
        let tier = signals::tier_of(score);
        reasons.push(format!("its words score {score:.2}, which is {tier} ({})", causes.join(", ")));
    }
    let mut tier = signals::tier_of(score);
    let mut floors = Vec::new();
    let is_prescribed = settings.has_own_tier(kind) || rules.iter().any(|rule| matches!(rule.effect, Effect::Tier(_)));
    if kind != Kind::Typo {
        let tier_rules = |is_binding| {
            rules.iter().filter(move |rule| rule.is_binding == is_binding).filter_map(|rule| match rule.effect {
                Effect::Tier(tier) => Some((tier, rule.citation.clone())),
                _ => None,
            })
        };
        if let Some((advised, cause)) = tier_rules(false).max() {
            tier = advised;
            reasons.push(cause);
        }
        let remedy = Some("change the rule and ingest its document again");
        floors.extend(tier_rules(true).map(|(tier, cause)| Floor { tier, cause, remedy }));
    }
    floors.extend(reading.stakes.map(|words| Floor {
        tier: settings.high_stakes_floor,
        cause: format!("\"{words}\" makes it high stakes"),
        remedy: Some("lower HIGH_STAKES_FLOOR in tommy.conf"),
    }));
    floors.extend(reading.hazard.map(|words| Floor {
        tier: Tier::Medium,
        cause: format!("work on \"{words}\" can pass a check by luck"),
        remedy: None,
    }));
    Guess { kind, score, tier, is_prescribed, floors, reasons }
}

pub(super) fn choose(guess: &Guess, evidence: &Evidence, explicit: Option<Tier>, is_checked: bool) -> Result<Choice> {
    if let Some(tier) = explicit {
        return check_explicit_tier(guess, tier);
    }
    let mut tier = guess.tier;
    let mut reasons = guess.reasons.clone();
    if is_checked {
        tier = Tier::Low;
        reasons = vec!["a check will judge the work, so it starts as cheaply as policy allows".to_owned()];
    }
    let floor = guess.floors.iter().max_by_key(|floor| floor.tier).filter(|floor| floor.tier > Tier::Low);
    let is_forced = floor.is_some_and(|floor| floor.tier > tier);
    if let Some(floor) = floor {
        tier = tier.max(floor.tier);
        reasons.push(format!("{}, so the floor is {}", floor.cause, floor.tier));
    }
    if let Some((learned, cause)) = evidence.adjust(tier, floor.map_or(Tier::Low, |floor| floor.tier), is_checked) {
        let direction = if learned > tier { "raised" } else { "lowered" };
        reasons.push(format!("learned: {direction} to {learned}, as {cause}"));
        tier = learned;
    }
    Ok(Choice { tier, is_forced, reasons })
}

fn check_explicit_tier(guess: &Guess, tier: Tier) -> Result<Choice> {
    let barriers = guess.floors.iter().filter(|floor| floor.tier > tier);
    match barriers.filter_map(|floor| Some((floor, floor.remedy?))).max_by_key(|(floor, _)| floor.tier) {
        Some((floor, remedy)) => {
            let problem = format!("{tier} is below this task's floor of {}: {}", floor.tier, floor.cause);
            Err(Error::new(Code::Refused, problem).next(format!("ask for {}, or {remedy}", floor.tier)))
        }
        None => Ok(Choice { tier, is_forced: false, reasons: vec![format!("the {tier} tier was asked for")] }),
    }
}

/// The tiers of the escalation ladder that are left to a run that starts on `first`. A tier that is listed twice is tried twice.
pub(super) fn tiers_after(first: Tier, ladder: &[Tier]) -> Vec<Tier> {
    let mut tiers: Vec<Tier> = ladder.iter().copied().filter(|&tier| tier >= first).collect();
    if tiers.first() == Some(&first) {
        tiers.remove(0);
    }
    tiers
}
