//! Refreshes the prices from a file, without a new release.

use std::{fs::File, io::Read, path::Path};

use serde_json::{Map, Value};
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::spend::{ImportPrices, PricesImported},
    text,
};

use super::{
    Price, Prices,
    price::LongContext,
    prices::{imported_path, normalised},
};
use crate::{
    base::{disk, service::Context},
    state::config,
};

/// Limit (spend): Bytes in a price list. It is refused.
const LARGEST_LIST: u64 = 32 << 20;

pub(super) async fn handle(cx: Context, op: ImportPrices) -> Result<PricesImported> {
    let path = cx.caller.cwd.as_path().join(op.path.as_path());
    let file = path.clone();
    let mut prices = disk::read(&path, move || read(&file))?;
    if prices.models.is_empty() {
        return Err(Error::new(Code::Usage, format!("{} has no prices", path.display()))
            .next("give LiteLLM's model_prices_and_context_window.json, or a file in the form of prices.toml"));
    }
    prices.as_of = jiff::ZonedDateTime::now().date().to_string();
    config::replace_file(&imported_path(&cx.core.paths), &serde_json::to_vec(&prices)?, 0o600)?;
    Ok(PricesImported { models: prices.models.len() })
}

fn read(path: &Path) -> Result<Prices> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(LARGEST_LIST + 1).read_to_end(&mut bytes)).doing("read", path)?;
    if bytes.len() as u64 > LARGEST_LIST {
        return Err(Error::new(
            Code::TooLarge,
            format!("{} is over the limit of {} MiB", path.display(), LARGEST_LIST >> 20),
        ));
    }
    let text = text::decode(&bytes);
    if !text.trim_start().starts_with('{') {
        return Prices::parse_file(path, &text);
    }
    let list: Map<String, Value> = serde_json::from_str(&text)
        .map_err(|problem| Error::new(Code::Usage, format!("{} is not valid JSON: {problem}", path.display())))?;
    let mut prices = Prices::default();
    // Thousands of entries are resellers' copies, whose names have a slash. `Prices::of` looks past that.
    let own_names = list.iter().filter(|(name, _)| !name.contains('/') && *name != "sample_spec");
    prices.models = own_names.filter_map(|(name, entry)| Some((normalised(name), of_litellm(entry)?))).collect();
    Ok(prices)
}

fn of_litellm(entry: &Value) -> Option<Price> {
    let rate = |name: &str| Some(entry[name].as_f64()? * 1e6);
    let long = entry.as_object()?.keys().find_map(|name| {
        let thousands = name.strip_prefix("input_cost_per_token_above_")?.strip_suffix("k_tokens")?;
        let over = thousands.parse::<u64>().ok()?.checked_mul(1000)?;
        Some(LongContext { over, input: rate(name)?, output: rate(&name.replacen("input", "output", 1))? })
    });
    let input = rate("input_cost_per_token")?;
    let priority = rate("input_cost_per_token_priority").map(|priority| priority / input);
    let factors = &entry["provider_specific_entry"];
    let price = Price {
        input,
        output: rate("output_cost_per_token")?,
        cache_read: rate("cache_read_input_token_cost"),
        cache_write: rate("cache_creation_input_token_cost"),
        cache_write_1h: rate("cache_creation_input_token_cost_above_1hr"),
        long,
        fast: factors["fast"].as_f64().or(priority),
        regional: factors["us"].as_f64(),
    };
    price.is_valid().then_some(price)
}
