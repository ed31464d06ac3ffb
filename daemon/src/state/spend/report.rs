//! Adds costs up for a report.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tommy_proto::{
    Code, Error, Result,
    ops::spend::{Receipt, Share, Spend, Telemetry, Totals},
};

use super::measure::{Line, tokens};
use crate::base::store;

const DISCLAIMER: &str = "Costs are as a harness reported them, or else measured tokens at API list prices; a \
    subscription is billed otherwise. The always-high figure is an estimate that assumes the same tokens. Work that a \
    host does in its own subagents is not measured, and saves nothing here.";

/// The window's length in milliseconds, or `None` for all time.
pub(crate) fn window(since: &str) -> Result<Option<i64>> {
    let since = since.trim().to_lowercase();
    let units = [("m", 60_000), ("h", 3_600_000), ("d", 86_400_000), ("w", 604_800_000)];
    let length = units.into_iter().find_map(|(unit, millis)| {
        Some(i64::from(since.strip_suffix(unit)?.parse::<u32>().ok()?).saturating_mul(millis))
    });
    if length.is_none() && since != "all" {
        return Err(Error::new(Code::Usage, format!("{since:?} is not a length of time")).next("use 24h, 7d or all"));
    }
    Ok(length)
}

pub(super) fn build(lines: &[Line], project_names: &HashMap<&str, String>, most_receipts: usize) -> Spend {
    let all: Vec<&Line> = lines.iter().collect();
    let unpriced = lines.iter().filter(|line| line.cost.is_none() && tokens(&line.usage) > 0);
    let mut receipts: Vec<Receipt> = attempts(&all).map(receipt).collect();
    receipts.sort_by_key(|receipt| std::cmp::Reverse((receipt.started_at, receipt.attempt)));
    receipts.truncate(most_receipts);
    Spend {
        totals: totals(&all),
        by_project: shares(lines, |line| project_names.get(line.attempt.project_id.as_str()).cloned()),
        by_ticket: shares(lines, |line| line.attempt.ticket.clone()),
        by_tier: shares(lines, |line| line.attempt.tier.map(|tier| tier.to_string())),
        by_provider: shares(lines, |line| Some(line.attempt.harness.clone())),
        by_model: shares(lines, |line| line.usage.model.clone()),
        routing_telemetry: telemetry(&all),
        receipts,
        unpriced_models: Vec::from_iter(unpriced.filter_map(|line| line.usage.model.clone()).collect::<BTreeSet<_>>()),
        disclaimer: DISCLAIMER.into(),
        ..Spend::default()
    }
}

pub(super) fn totals(lines: &[&Line]) -> Totals {
    let sum = |count: fn(&Line) -> u64| lines.iter().map(|line| count(line)).sum();
    let tasks_where = |holds: fn(&Line) -> bool| tasks(lines).filter(|task| task.iter().all(|it| holds(it))).count();
    let compared = |amount: fn(&Line) -> Option<f64>| lines.iter().filter_map(|it| amount(it)).reduce(|a, b| a + b);
    let task_count = tasks(lines).count();
    let free = tasks_where(|line| line.cost == Some(0.0));
    Totals {
        subtask_count: task_count as u64,
        attempt_count: attempts(lines).count() as u64,
        input_tokens: sum(|line| line.usage.input_tokens),
        cache_read_tokens: sum(|line| line.usage.cache_read_tokens),
        cache_write_tokens: sum(|line| line.usage.cache_write_tokens),
        output_tokens: sum(|line| line.usage.output_tokens),
        tokens_estimated: lines.iter().any(|line| line.usage.estimated),
        est_cost_usd: cost(lines),
        reported_cost_usd: round(lines.iter().filter_map(|line| line.usage.cost_usd).sum()),
        unknown_cost_count: attempts(lines).filter(|it| it.iter().any(|line| line.cost.is_none())).count() as u64,
        compared_count: tasks_where(|line| line.always_high.is_some()) as u64,
        counterfactual_cost_usd: compared(|line| line.always_high).map(round),
        savings_usd: compared(|line| Some(line.always_high? - line.cost?)).map(round),
        free_subtask_count: free as u64,
        free_subtask_pct: (free as f64 * 1000.0 / task_count.max(1) as f64).round() / 10.0,
    }
}

/// The totals for each name, the most expensive first.
fn shares(lines: &[Line], name: impl Fn(&Line) -> Option<String>) -> Vec<Share> {
    let mut groups: BTreeMap<Option<String>, Vec<&Line>> = BTreeMap::new();
    lines.iter().for_each(|line| groups.entry(name(line)).or_default().push(line));
    let mut shares: Vec<_> = groups.into_iter().map(|(name, lines)| Share { name, totals: totals(&lines) }).collect();
    let cost = |share: &Share| share.totals.est_cost_usd.unwrap_or(-1.0);
    shares.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    shares
}

fn telemetry(lines: &[&Line]) -> Telemetry {
    let failed: Vec<&Line> = lines.iter().copied().filter(|line| line.attempt.failed).collect();
    let went_up = |task: &&[&Line]| task[task.len() - 1].attempt.tier > task[0].attempt.tier;
    Telemetry {
        routed_count: tasks(lines).filter(|task| task[0].attempt.tier.is_some()).count() as u64,
        escalated_count: tasks(lines).filter(went_up).count() as u64,
        failed_attempt_count: attempts(&failed).count() as u64,
        failed_attempt_cost_usd: cost(&failed),
    }
}

fn receipt(lines: &[&Line]) -> Receipt {
    let attempt = lines[0].attempt;
    let main = lines.iter().max_by_key(|line| tokens(&line.usage));
    Receipt {
        id: attempt.work_id.clone(),
        attempt: attempt.number,
        started_at: store::timestamp(attempt.started_at),
        provider: attempt.harness.clone(),
        tier: attempt.tier,
        model: main.and_then(|line| line.usage.model.clone()),
        failed: attempt.failed,
        tokens: lines.iter().map(|line| tokens(&line.usage)).sum(),
        cost_usd: cost(lines),
    }
}

fn tasks<'a>(lines: &'a [&'a Line<'a>]) -> impl Iterator<Item = &'a [&'a Line<'a>]> {
    lines.chunk_by(|a, b| a.attempt.work_id == b.attempt.work_id)
}

fn attempts<'a>(lines: &'a [&'a Line<'a>]) -> impl Iterator<Item = &'a [&'a Line<'a>]> {
    lines.chunk_by(|a, b| std::ptr::eq(a.attempt, b.attempt))
}

/// The sum of the known costs. It is 0 if there was no work, and `None` if none of the work has a known cost.
fn cost(lines: &[&Line]) -> Option<f64> {
    if lines.is_empty() { Some(0.0) } else { lines.iter().filter_map(|line| line.cost).reduce(|a, b| a + b).map(round) }
}

/// Removes the noise of adding binary fractions, and the sign of a zero.
pub(crate) fn round(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9 + 0.0
}
