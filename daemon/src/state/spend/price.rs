//! What one model charges.

use serde::{Deserialize, Serialize};

use crate::base::agent::Usage;

/// In dollars per million tokens. Cached tokens with no price of their own cost what input does.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub(super) input: f64,
    pub(super) output: f64,
    pub(super) cache_read: Option<f64>,
    pub(super) cache_write: Option<f64>,
    /// By default, twice the input rate.
    pub(super) cache_write_1h: Option<f64>,
    pub(super) long: Option<LongContext>,
    /// How many times the price a call in fast mode costs.
    pub(super) fast: Option<f64>,
    /// How many times the price a cloud provider's endpoint for one region costs.
    pub(super) regional: Option<f64>,
}

/// The rates of a whole call whose context has more than `over` tokens. Those of the cache rise as input does.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LongContext {
    pub over: u64,
    pub input: f64,
    pub output: f64,
}

/// What decides the cost of a `Usage`, besides its counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Terms {
    /// A part of the cache writes.
    pub hour_cache_write_tokens: u64,
    pub is_fast: bool,
    /// Only then do the counts show how long the context was.
    pub is_one_call: bool,
}

impl Price {
    pub fn cost(&self, usage: &Usage) -> f64 {
        self.cost_on(usage, Terms::default())
    }

    pub(crate) fn cost_on(&self, usage: &Usage, terms: Terms) -> f64 {
        let hour_writes = terms.hour_cache_write_tokens.min(usage.cache_write_tokens);
        let cached = usage.cache_read_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + (usage.cache_write_tokens - hour_writes) as f64 * self.cache_write.unwrap_or(self.input)
            + hour_writes as f64 * self.cache_write_1h.unwrap_or(2.0 * self.input);
        let context =
            usage.input_tokens.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
        let (input, output) = match self.long {
            Some(long) if terms.is_one_call && context > long.over => (long.input, long.output),
            _ => (self.input, self.output),
        };
        let rise = if self.input > 0.0 { input / self.input } else { 1.0 };
        let standard = usage.input_tokens as f64 * input + cached * rise + usage.output_tokens as f64 * output;
        standard * if terms.is_fast { self.fast.unwrap_or(1.0) } else { 1.0 } / 1e6
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let scaled = |rate: Option<f64>| rate.map(|rate| rate * factor);
        Self {
            input: self.input * factor,
            output: self.output * factor,
            cache_read: scaled(self.cache_read),
            cache_write: scaled(self.cache_write),
            cache_write_1h: scaled(self.cache_write_1h),
            long: self.long.map(|long| LongContext {
                input: long.input * factor,
                output: long.output * factor,
                ..long
            }),
            ..self
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        let optional = [self.cache_read, self.cache_write, self.cache_write_1h, self.fast, self.regional];
        let long = self.long.iter().flat_map(|long| [long.input, long.output]);
        let mut rates = [self.input, self.output].into_iter().chain(optional.into_iter().flatten()).chain(long);
        rates.all(|rate| rate.is_finite() && rate >= 0.0)
    }
}
