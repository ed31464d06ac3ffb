//! The dated price table, with the user's own entries laid over it.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{Code, Error, Paths, Result, ops::routing::Tier};

use super::Price;
use crate::{base::agent::Usage, state::config};

static BUILT_IN: LazyLock<Arc<Prices>> =
    LazyLock::new(|| Arc::new(Prices::parse(include_str!("prices.toml")).expect("the built-in prices are valid")));

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    pub as_of: String,
    pub(super) models: HashMap<String, Price>,
    aliases: HashMap<String, String>,
    /// Each harness's high-tier model.
    high: HashMap<String, String>,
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
    /// The built-in table, then an imported list over it, and then the user's own entries.
    pub fn load(paths: &Paths) -> Result<Arc<Self>> {
        let mut prices = BUILT_IN.clone();
        let imported = imported_path(paths);
        if imported.exists() {
            let list = serde_json::from_str(&config::read_text(&imported)?).map_err(|problem| {
                Error::new(Code::Config, format!("{}: {problem}", imported.display()))
                    .next("delete it, or import a list again")
            })?;
            Arc::make_mut(&mut prices).lay_over(list, "a list imported on");
        }
        let own = paths.prices();
        if own.exists() {
            let list = Self::parse_file(&own, &config::read_text(&own)?)?;
            Arc::make_mut(&mut prices).lay_over(list, &own.display().to_string());
        }
        Ok(prices)
    }

    fn lay_over(&mut self, over: Self, source: &str) {
        self.as_of = format!("{}, and {source} {}", self.as_of, over.as_of).trim_end().to_owned();
        self.models.extend(over.models);
        self.aliases.extend(over.aliases);
        self.high.extend(over.high);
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
        let find = |name: &str| self.models.get(name).or_else(|| self.models.get(&normalised(self.aliases.get(name)?)));
        if let Some(price) = find(&full) {
            return Some(*price);
        }
        let (region, name) = without_cloud(bare);
        let price = *find(bare).or_else(|| find(name)).or_else(|| find(undated(name)))?;
        let is_regional = !matches!(region, "" | "global");
        Some(if is_regional { price.times(price.regional.unwrap_or(1.0)) } else { price })
    }

    /// No call with a context of at most this many tokens has a long-context rate.
    pub(super) fn shortest_long_context(&self) -> u64 {
        self.models.values().filter_map(|price| Some(price.long?.over)).min().unwrap_or(u64::MAX)
    }

    pub(super) fn high(&self, harness: &str) -> Option<Price> {
        self.of(self.high.get(harness)?)
    }

    pub(super) fn parse_file(path: &Path, text: &str) -> Result<Self> {
        Self::parse(text).map_err(|problem| {
            Error::new(Code::Config, format!("{}: {}", path.display(), problem.trim_end()))
                .next("under [models], write dollars per million tokens: \"my-model\" = { input = 1.0, output = 5.0 }")
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut prices: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some((model, _)) = prices.models.iter().find(|(_, price)| !price.is_valid()) {
            return Err(format!("the prices of {model} must be 0 or more"));
        }
        prices.models = prices.models.into_iter().map(|(name, price)| (normalised(&name), price)).collect();
        prices.aliases = prices.aliases.into_iter().map(|(name, model)| (normalised(&name), model)).collect();
        Ok(prices)
    }
}

pub(super) fn imported_path(paths: &Paths) -> PathBuf {
    paths.home().join("imported-prices.json")
}

/// Gives a model one spelling, since vendors disagree on `4.5` and `4-5`.
pub(super) fn normalised(model: &str) -> String {
    model.trim().to_lowercase().replace('.', "-")
}

/// Without a provider or an ARN in front, or a context size or a Vertex AI version behind.
fn bare_name(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model);
    name.split(['[', '@']).next().unwrap_or(name)
}

/// The region and the model of a name such as Bedrock's `us-anthropic-claude-opus-4-5-20251101-v1:0`.
fn without_cloud(name: &str) -> (&str, &str) {
    let Some((region, model)) = ["anthropic-", "openai-"].iter().find_map(|vendor| name.split_once(vendor)) else {
        return ("", name);
    };
    let is_version = |version: &str| version.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    let unversioned = model.rsplit_once("-v").filter(|(_, version)| is_version(version));
    (region.trim_end_matches('-'), unversioned.map_or(model, |(model, _)| model))
}

/// Without a snapshot's date behind.
fn undated(name: &str) -> &str {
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
