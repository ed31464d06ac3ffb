//! What the outcomes of similar tasks say about each tier.

use tommy_proto::ops::routing::Tier;

/// No average counts before it has this many outcomes.
pub(super) const MIN_OUTCOMES: u32 = 5;
/// The weight of the newest outcome. Until there are ten, the average is a plain mean.
const ALPHA: f64 = 0.1;
/// Unchecked work that fails this often costs the user more than a better model would.
const POOR: f64 = 0.6;
/// A check catches the failures, and a cheap attempt costs about a tenth of an expensive one, so even rare success pays.
const POOR_WHEN_CHECKED: f64 = 0.12;
/// A cheaper tier that succeeds this often takes the work.
const PROVEN: f64 = 0.8;
/// When a tier succeeds this often, the next cheaper one may get a try.
const EASY: f64 = 0.9;
/// After this many successes on higher tiers, a tier gets another try. Otherwise a raise could never be undone.
const TRIAL_AFTER: u32 = 10;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Evidence([TierStats; 3]);

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct TierStats {
    pub samples: u32,
    /// The moving average of success.
    pub average: f64,
    /// Successes on higher tiers since this one last failed.
    successes_above: u32,
}

impl Evidence {
    /// Outcomes have to be added oldest first.
    pub(super) fn add(&mut self, tier: Tier, succeeded: bool) {
        let own = &mut self.0[tier as usize];
        own.samples += 1;
        own.average += (f64::from(u8::from(succeeded)) - own.average) * ALPHA.max(1.0 / f64::from(own.samples));
        if succeeded {
            self.0[..tier as usize].iter_mut().for_each(|cheaper| cheaper.successes_above += 1);
        } else {
            own.successes_above = 0;
        }
    }

    pub(super) fn at(&self, tier: Tier) -> TierStats {
        self.0[tier as usize]
    }

    /// The tier that the evidence prefers to `start`, with the reason, if there is one.
    pub(super) fn adjust(&self, start: Tier, floor: Tier, is_checked: bool) -> Option<(Tier, String)> {
        self.lower(start, floor).or_else(|| self.raise(start, if is_checked { POOR_WHEN_CHECKED } else { POOR }))
    }

    fn lower(&self, tier: Tier, floor: Tier) -> Option<(Tier, String)> {
        let cheaper = || Tier::ALL.into_iter().filter(|other| (floor..tier).contains(other));
        if let Some(proven) = cheaper().find(|&other| self.at(other).reaches(PROVEN)) {
            return Some((proven, self.describe(proven)));
        }
        let next = cheaper().next_back().filter(|&next| self.at(tier).reaches(EASY) && self.at(next).is_on_trial())?;
        Some((next, format!("{}, so {next} gets a try", self.describe(tier))))
    }

    fn raise(&self, tier: Tier, poor: f64) -> Option<(Tier, String)> {
        let stats = self.at(tier);
        if stats.samples < MIN_OUTCOMES || stats.average >= poor || stats.is_on_trial() {
            return None;
        }
        let next = Tier::ALL.into_iter().find(|&other| other > tier)?;
        self.raise(next, poor).or_else(|| Some((next, self.describe(tier))))
    }

    fn describe(&self, tier: Tier) -> String {
        let TierStats { samples, average, .. } = self.at(tier);
        format!("like tasks in this project succeed {:.0}% of the time at {tier} ({samples} outcomes)", average * 100.0)
    }
}

impl TierStats {
    fn reaches(self, level: f64) -> bool {
        self.samples >= MIN_OUTCOMES && self.average >= level
    }

    fn is_on_trial(self) -> bool {
        self.successes_above >= TRIAL_AFTER
    }
}

#[cfg(test)]
mod tests {
    use Tier::{High, Low, Medium};

    use super::*;

    #[track_caller]
    fn check(history: &[(usize, Tier, bool)], start: Tier, is_checked: bool, expected: Tier) {
        let outcomes = history.iter().flat_map(|&(count, tier, good)| std::iter::repeat_n((tier, good), count));
        let mut evidence = Evidence::default();
        outcomes.for_each(|(tier, succeeded)| evidence.add(tier, succeeded));
        assert_eq!(evidence.adjust(start, Low, is_checked).map_or(start, |(tier, _)| tier), expected);
    }

    #[test]
    fn failures_raise_the_tier_once_there_are_enough() {
        check(&[(4, Low, false)], Low, false, Low);
        check(&[(5, Low, false)], Low, false, Medium);
        check(&[(5, Low, false), (5, Medium, false)], Low, false, High);
        check(&[(50, High, false)], High, false, High);
    }

    #[test]
    fn a_check_makes_a_cheap_try_worth_it_until_it_hardly_ever_works() {
        check(&[(2, Low, true), (5, Low, false)], Low, true, Low);
        check(&[(6, Low, false)], Low, true, Medium);
    }

    #[test]
    fn success_lowers_the_tier_and_one_failure_ends_a_trial() {
        check(&[(5, Low, true)], High, false, Low);
        check(&[(9, Medium, true)], Medium, false, Medium);
        check(&[(10, Medium, true)], Medium, false, Low);
        check(&[(10, Medium, true), (1, Low, false)], Medium, false, Medium);
        check(&[(5, Low, false), (10, Medium, true)], Low, false, Low);
        check(&[(5, Low, false), (10, Medium, true), (1, Low, false)], Low, false, Medium);
    }
}
