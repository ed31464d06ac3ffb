//! Gives each model call once, with its cost, however many transcripts have a copy of it. No I/O happens here.

use std::collections::{HashMap, HashSet};

use tommy_proto::ops::spend::Used;

use super::log::{Call, Log};
use crate::{
    base::agent::Usage,
    knowledge::journal::Format,
    state::spend::{self, Price, Prices, Terms},
};

/// A call belongs to the oldest transcript that has it. Each transcript's calls come together, and in order.
pub(super) fn each_call<'a>(logs: &'a [Log], prices: &Prices, mut take: impl FnMut(&'a Log, &'a Call, &Used)) {
    let threads: HashMap<&str, &Log> = logs.iter().map(|log| (log.codex.thread.as_str(), log)).collect();
    let mut logs: Vec<&Log> = logs.iter().collect();
    logs.sort_by_cached_key(|log| (log.name.contains("/subagents/"), log.created, &log.name));
    let mut marks: HashMap<u64, u32> = HashMap::with_capacity(logs.iter().map(|log| log.calls.len()).sum());
    let mut known_prices: HashMap<&str, Option<Price>> = HashMap::new();
    for log in logs {
        let inherited = inherited_totals(log, &threads);
        let models = log.contexts.iter().map(|context| context.model.as_str());
        let prices: Vec<_> =
            models.map(|model| *known_prices.entry(model).or_insert_with(|| prices.of(model))).collect();
        for call in &log.calls {
            let is_copy = match call.id {
                0 => inherited.contains(&call.mark),
                // Some gateways give every reply the same id, and then only Claude Code's request ids tell them apart.
                id => marks.insert(id, call.mark).is_some_and(|mark| {
                    mark == call.mark || mark == 0 || call.mark == 0 || log.format == Some(Format::Codex)
                }),
            };
            if !is_copy {
                let context = call.context as usize;
                take(log, call, &priced(call, prices[context], log.contexts[context].is_fast));
            }
        }
    }
}

/// In earlier releases of Codex a fork copies its ancestors' running totals, and nothing else marks them as copies.
fn inherited_totals(log: &Log, threads: &HashMap<&str, &Log>) -> HashSet<u32> {
    const MOST_ANCESTORS: usize = 20;
    let mut totals = HashSet::new();
    let mut child = log;
    for _ in 0..MOST_ANCESTORS {
        let Some((parent, forked_at)) = &child.codex.forked_from else { break };
        let Some(parent) = threads.get(parent.as_str()) else { break };
        totals.extend(parent.calls.iter().filter(|call| call.at <= *forked_at && call.mark != 0).map(|call| call.mark));
        child = parent;
    }
    totals
}

fn priced(call: &Call, price: Option<Price>, is_fast: bool) -> Used {
    let usage = Usage {
        input_tokens: call.input.into(),
        cache_read_tokens: call.cache_read.into(),
        cache_write_tokens: call.cache_write.into(),
        output_tokens: call.output.into(),
        ..Usage::default()
    };
    let terms = Terms { hour_cache_write_tokens: call.hour_cache_write.into(), is_fast, is_one_call: true };
    used(&usage, price.map(|price| price.cost_on(&usage, terms)))
}

pub(super) fn used(usage: &Usage, cost: Option<f64>) -> Used {
    let mut used = Used::default();
    used.cost_usd = cost;
    used.input_tokens = usage.input_tokens;
    used.cache_read_tokens = usage.cache_read_tokens;
    used.cache_write_tokens = usage.cache_write_tokens;
    used.output_tokens = usage.output_tokens;
    used.unpriced_tokens = if cost.is_none() { spend::tokens(usage) } else { 0 };
    used
}
