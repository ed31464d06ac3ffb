//! An agent's tokens and cost. Tokens come with a turn's end, and the cost comes apart from them, before or after.

use serde_json::Value;

use super::spec::{Spec, UsageScope};
use crate::{
    base::agent::Usage,
    harness::driver::{LenientJson, usage_since},
};

#[derive(Default)]
pub(super) struct UsageMeter {
    pub model: Option<String>,
    total: Usage,
    /// The last turn's, until they are taken.
    tokens: Option<Usage>,
    /// What the whole session has cost, in US dollars.
    cost: Option<f64>,
    /// The part of that which is accounted for. It is unknown in a resumed session, until the agent says.
    pub counted_cost: Option<f64>,
}

impl UsageMeter {
    /// Gives the turn's output tokens.
    pub(super) fn on_turn_end(&mut self, reported: &Value, spec: &Spec) -> u64 {
        let input = reported["inputTokens"].count();
        let output = reported["outputTokens"].count();
        let read = reported["cachedReadTokens"].count();
        let written = reported["cachedWriteTokens"].count();
        let cached = read.saturating_add(written);
        // Most agents count cached tokens as input too. Their total is then less than the sum of the parts.
        let input_excludes_cached =
            reported["totalTokens"].count() >= input.saturating_add(output).saturating_add(cached);
        let scope = spec.options.usage;
        let usage = Usage {
            input_tokens: if input_excludes_cached { input } else { input.saturating_sub(cached) },
            cache_read_tokens: read,
            cache_write_tokens: written,
            output_tokens: output,
            estimated: scope == UsageScope::LastRequest || (scope == UsageScope::Session && spec.resume.is_some()),
            ..Usage::default()
        };
        let usage = match scope {
            UsageScope::Process | UsageScope::Session if input > 0 || output > 0 => {
                usage_since(&std::mem::replace(&mut self.total, usage), &self.total)
            }
            _ => usage,
        };
        self.tokens.insert(usage).output_tokens
    }

    /// A cost that comes before the first prompt is that of earlier runs.
    pub(super) fn on_cost(&mut self, cost: &Value, is_history: bool) {
        let (Some(amount), "USD") = (cost["amount"].as_f64(), cost["currency"].text()) else { return };
        if is_history {
            self.counted_cost = Some(amount);
        } else if amount > 0.0 {
            // An agent that does not know its model's price reports 0.
            self.cost = Some(amount);
        }
    }

    /// What has been used since the last call. Tokens and their cost go together, or both would be charged.
    pub(super) fn take(&mut self) -> Usage {
        let cost_usd = self.cost.zip(self.counted_cost).map(|(cost, counted)| (cost - counted).max(0.0));
        self.counted_cost = self.cost.or(self.counted_cost);
        Usage { model: self.model.clone(), cost_usd, ..self.tokens.take().unwrap_or_default() }
    }
}
