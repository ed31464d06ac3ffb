//! From readings to costs, and from costs to the comparison with always using the high tier.

use std::collections::{BTreeSet, HashMap};

use tommy_proto::ops::routing::Tier;

use super::{Attempt, Price, Prices, Reading, Terms, Witness, ledger::Entry};
use crate::base::agent::Usage;

/// What one attempt used of one model. An attempt that reported nothing has one line, of unknown cost.
pub(super) struct Line<'a> {
    pub attempt: &'a Attempt,
    pub usage: Usage,
    terms: Terms,
    pub cost: Option<f64>,
    /// What it would have cost on the high tier alone, if its task can be compared.
    pub always_high: Option<f64>,
}

pub fn tokens(usage: &Usage) -> u64 {
    [usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens]
        .into_iter()
        .fold(usage.input_tokens, u64::saturating_add)
}

/// The lines in the entries' order, which keeps each task's attempts together.
pub(super) fn lines<'a>(entries: &'a [Entry], prices: &Prices) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    for (attempt, readings) in entries {
        let usages = best_readings(readings);
        if usages.is_empty() {
            let usage = Usage { model: attempt.model.clone(), ..Usage::default() };
            lines.push(Line { attempt, usage, terms: Terms::default(), cost: None, always_high: None });
        }
        lines.extend(usages.into_iter().map(|(Reading { usage, .. }, terms)| {
            let cost = usage.cost_usd.or_else(|| Some(prices.of(usage.model.as_deref()?)?.cost_on(usage, *terms)));
            Line { attempt, usage: usage.clone(), terms: *terms, cost, always_high: None }
        }));
    }
    compare_with_high_tier(&mut lines, prices);
    lines
}

/// Chooses between witnesses of the same tokens.
///
/// A transcript's running total also covers side calls, but is missing after a crash, so the larger of it and the
/// calls is right. Live reports may undercount too, and so may a store that the harness had no time to finish: again
/// the larger is right, except in a resumed conversation.
fn best_readings(readings: &[(Reading, Terms)]) -> Vec<&(Reading, Terms)> {
    let of = |witness: Witness, conversation: &str| -> Vec<_> {
        readings.iter().filter(|(it, _)| it.witness == witness && it.conversation == conversation).collect()
    };
    let size = |some: &[&(Reading, Terms)]| some.iter().map(|(it, _)| tokens(&it.usage)).sum::<u64>();
    let rank = |some: &[&(Reading, Terms)]| (size(some), some.iter().any(|(it, _)| it.usage.cost_usd.is_some()));
    let mut written = Vec::new();
    for conversation in readings.iter().map(|(it, _)| it.conversation.as_str()).collect::<BTreeSet<_>>() {
        let calls = of(Witness::Calls, conversation);
        let totals = of(Witness::Totals, conversation);
        written.extend(if rank(&totals) > rank(&calls) { totals } else { calls });
    }
    let live = of(Witness::Live, "");
    let resumed = of(Witness::LiveResumed, "");
    let may_repeat_the_past = !written.is_empty() && size(&resumed) > size(&written);
    let live = if live.is_empty() && !may_repeat_the_past { resumed } else { live };
    if written.is_empty() || rank(&live) > rank(&written) { live } else { written }
}

/// What the high tier of a harness charges.
#[derive(Clone, Copy)]
enum HighRate {
    Listed(Price),
    PerToken(f64),
}

/// Always-high would have made only the last attempt, so the others save nothing, and nor does a task that failed.
fn compare_with_high_tier(lines: &mut [Line], prices: &Prices) {
    let rates = high_rates(lines, prices);
    for task in lines.chunk_by_mut(|a, b| a.attempt.work_id == b.attempt.work_id) {
        let last = task[task.len() - 1].attempt;
        let Some(tier) = last.tier else { continue };
        let rate =
            rates.get(last.harness.as_str()).copied().or_else(|| prices.high(&last.harness).map(HighRate::Listed));
        let always_high = |line: &Line| match (line.cost?, rate) {
            _ if line.attempt.number != last.number => Some(0.0),
            (cost, _) if tier == Tier::High => Some(cost),
            _ if last.failed => Some(0.0),
            _ if tokens(&line.usage) == 0 => None,
            (_, Some(HighRate::Listed(price))) => Some(price.cost_on(&line.usage, line.terms)),
            (_, Some(HighRate::PerToken(rate))) => Some(rate * tokens(&line.usage) as f64),
            (_, None) => None,
        };
        if let Some(costs) = task.iter().map(always_high).collect::<Option<Vec<_>>>() {
            task.iter_mut().zip(costs).for_each(|(line, cost)| line.always_high = Some(cost));
        }
    }
}

fn high_rates<'a>(lines: &[Line<'a>], prices: &Prices) -> HashMap<&'a str, HighRate> {
    let mut by_harness: HashMap<&str, Vec<&Line>> = HashMap::new();
    let is_evidence =
        |line: &&Line| line.attempt.tier == Some(Tier::High) && line.cost.is_some() && tokens(&line.usage) > 0;
    for line in lines.iter().filter(is_evidence) {
        by_harness.entry(&line.attempt.harness).or_default().push(line);
    }
    let rate = |seen: &[&Line]| {
        let main = seen.iter().max_by_key(|line| (line.attempt.started_at, tokens(&line.usage)))?;
        let listed = main.usage.model.as_deref().and_then(|model| prices.of(model));
        let used: u64 = seen.iter().map(|line| tokens(&line.usage)).sum();
        let paid: f64 = seen.iter().filter_map(|line| line.cost).sum();
        Some(listed.map_or(HighRate::PerToken(paid / used as f64), HighRate::Listed))
    };
    by_harness.into_iter().filter_map(|(harness, seen)| Some((harness, rate(&seen)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn believed(live: Witness, said: u64, written: u64) -> u64 {
        let reading = |(witness, conversation, output_tokens): (Witness, &str, u64)| Reading {
            conversation: conversation.into(),
            witness,
            key: String::new(),
            usage: Usage { output_tokens, ..Usage::default() },
            at: None,
        };
        let readings =
            [(live, "", said), (Witness::Calls, "transcript", written)].map(|it| (reading(it), Terms::default()));
        best_readings(&readings).into_iter().map(|(it, _)| tokens(&it.usage)).sum()
    }

    #[test]
    fn the_fuller_witness_is_believed_unless_it_may_repeat_the_past() {
        assert_eq!([believed(Witness::Live, 3, 2), believed(Witness::Live, 1, 2)], [3, 2]);
        assert_eq!(believed(Witness::LiveResumed, 3, 2), 2);
    }
}
