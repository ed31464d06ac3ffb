//! The dated price table, with the user's own entries laid over it.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use serde::Deserialize;
use tommy_proto::{Code, Error, Paths, Result, ops::routing::Tier};

use crate::{base::agent::Usage, state::config};

static BUILT_IN: LazyLock<Arc<Prices>> =
    LazyLock::new(|| Arc::new(Prices::parse(include_str!("prices.toml")).expect("the built-in prices are valid")));

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    pub as_of: String,
    models: HashMap<String, Price>,
    aliases: HashMap<String, String>,
    /// Each harness's high-tier model.
    high: HashMap<String, String>,
}

/// In dollars per million tokens. Cached tokens with no price of their own cost what input does.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

/// What a task of this tier is assumed to use before anything is measured.
pub fn typical_tokens(tier: Tier) -> u64 {
    match tier {
        Tier::Low => 2_000,
        Tier::Medium => 8_000,
        Tier::High => 20_000,
    }
}

impl Prices {
    pub fn load(paths: &Paths) -> Result<Arc<Self>> {
        let path = paths.prices();
        if !path.exists() {
            return Ok(BUILT_IN.clone());
        }
        let own = Self::parse(&config::read_text(&path)?).map_err(|problem| {
            Error::new(Code::Config, format!("{}: {}", path.display(), problem.trim_end()))
                .next("under [models], write dollars per million tokens: \"my-model\" = { input = 1.0, output = 5.0 }")
        })?;
        let mut prices = Self::clone(&BUILT_IN);
        prices.as_of = format!("{}, and {} {}", prices.as_of, path.display(), own.as_of).trim_end().to_owned();
        prices.models.extend(own.models);
        prices.aliases.extend(own.aliases);
        prices.high.extend(own.high);
        Ok(Arc::new(prices))
    }

    /// A guess at one task, with three tokens in for each token out.
    pub fn estimate(&self, model: &str, tier: Tier) -> Option<f64> {
        let output_tokens = typical_tokens(tier) / 4;
        Some(self.of(model)?.cost(&Usage { input_tokens: 3 * output_tokens, output_tokens, ..Usage::default() }))
    }

    /// Only the same model matches, never one with a similar name.
    pub fn of(&self, model: &str) -> Option<Price> {
        let full = normalised(model);
        let bare = bare_name(&full);
        [&*full, bare].into_iter().find_map(|name| {
            self.models.get(name).or_else(|| self.models.get(&normalised(self.aliases.get(name)?))).copied()
        })
    }

    pub(super) fn high(&self, harness: &str) -> Option<Price> {
        self.of(self.high.get(harness)?)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut prices: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        for (model, price) in &prices.models {
            let rates = [Some(price.input), Some(price.output), price.cache_read, price.cache_write];
            if !rates.into_iter().flatten().all(|rate| rate.is_finite() && rate >= 0.0) {
                return Err(format!("the prices of {model} must be 0 or more"));
            }
        }
        prices.models = prices.models.into_iter().map(|(name, price)| (normalised(&name), price)).collect();
        prices.aliases = prices.aliases.into_iter().map(|(name, model)| (normalised(&name), model)).collect();
        Ok(prices)
    }
}

impl Price {
    pub fn cost(&self, usage: &Usage) -> f64 {
        let parts = [
            (usage.input_tokens, self.input),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

/// Gives a model one spelling, since vendors disagree on `4.5` and `4-5`.
fn normalised(model: &str) -> String {
    model.trim().to_lowercase().replace('.', "-")
}

/// Without a provider in front, or a context size or a snapshot's date behind.
fn bare_name(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model);
    let name = name.split(['[', '@']).next().unwrap_or(name);
    let undated = ["-YYYYMMDD".len(), "-YYYY-MM-DD".len()].into_iter().find_map(|length| {
        let (rest, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        (date.starts_with("-20") && date.bytes().filter(u8::is_ascii_digit).count() == 8).then_some(rest)
    });
    undated.unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_found_under_each_of_its_names_and_no_other() {
        let input = |model| BUILT_IN.of(model).map(|price| price.input);
        for name in ["claude-sonnet-4-5-20250929", "anthropic/Claude-Sonnet-4.5", "claude-sonnet-4-5[1m]"] {
            assert_eq!(input(name), Some(3.0), "{name}");
        }
        assert_eq!([input("opus"), input("gpt-4o-2024-08-06")], [Some(4.0), Some(2.5)]);
        assert_eq!([input("gpt-5-turbo"), input("claude-opus-9"), input("")], [None; 3]);
    }
}
