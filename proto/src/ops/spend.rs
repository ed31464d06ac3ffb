//! What the work cost.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{quota::Quota, tier::Tier};
use crate::{OsText, op};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InspectSpend {
    /// Such as 24h, 7d (the default) or all.
    pub since: Option<String>,
    /// How many of the latest attempts to list.
    #[schemars(skip)]
    pub receipts: Option<usize>,
}
op!(InspectSpend, "spend.inspect" => Spend);

/// A cost of `None` is unknown, which is not the same as free.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spend {
    pub window: String,
    pub totals: Totals,
    pub by_project: Vec<Share>,
    pub by_ticket: Vec<Share>,
    pub by_tier: Vec<Share>,
    /// By harness or endpoint.
    pub by_provider: Vec<Share>,
    pub by_model: Vec<Share>,
    pub routing_telemetry: Telemetry,
    /// Newest first.
    pub receipts: Vec<Receipt>,
    pub unpriced_models: Vec<String>,
    pub prices_as_of: String,
    pub disclaimer: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Sessions and delegated calls.
    pub subtask_count: u64,
    pub attempt_count: u64,
    /// Without cached tokens.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// Some of the token counts are a harness's estimate.
    pub tokens_estimated: bool,
    /// All that is known. It is a lower bound if `unknown_cost_count` is not 0.
    pub est_cost_usd: Option<f64>,
    /// The part of it that harnesses reported. The rest comes from the price table.
    pub reported_cost_usd: f64,
    /// Attempts that reported no usage, or used a model with no price.
    pub unknown_cost_count: u64,
    /// The routed tasks that the next two figures cover.
    pub compared_count: u64,
    /// An estimate of what those would have cost on the high tier alone.
    pub counterfactual_cost_usd: Option<f64>,
    /// That estimate, less all that those tasks cost, failed attempts included.
    pub savings_usd: Option<f64>,
    pub free_subtask_count: u64,
    pub free_subtask_pct: f64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    /// `None` for work that has no ticket, tier or known model.
    pub name: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Telemetry {
    pub routed_count: u64,
    pub escalated_count: u64,
    pub failed_attempt_count: u64,
    pub failed_attempt_cost_usd: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// A session's or a delegated call's.
    pub id: String,
    pub attempt: u32,
    pub started_at: Timestamp,
    pub provider: String,
    pub tier: Option<Tier>,
    pub model: Option<String>,
    pub failed: bool,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

/// What every session on this machine used, whether Tommy started it or not.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportUsage {
    pub by: Grouping,
    /// A date in the caller's time zone, or a length of time such as 7d. By default, all time.
    pub since: Option<String>,
}
op!(ReportUsage, "spend.report" => UsageReport);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Grouping {
    #[default]
    Day,
    Week,
    Project,
    Model,
    Ticket,
    Session,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UsageReport {
    pub by: Grouping,
    pub total: Used,
    /// Days and weeks are in order of time. Otherwise the dearest comes first.
    pub rows: Vec<UsageRow>,
    pub quota: Vec<Quota>,
    pub unpriced_models: Vec<String>,
    pub prices_as_of: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Used {
    /// Of the tokens that have a price. `None` if there are tokens, and none of them has.
    pub cost_usd: Option<f64>,
    /// Without cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Those of the above that `cost_usd` leaves out.
    pub unpriced_tokens: u64,
}

impl Used {
    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens
    }

    pub fn add(&mut self, more: &Self) {
        if let Some(cost) = more.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
        self.input_tokens += more.input_tokens;
        self.output_tokens += more.output_tokens;
        self.cache_read_tokens += more.cache_read_tokens;
        self.cache_write_tokens += more.cache_write_tokens;
        self.unpriced_tokens += more.unpriced_tokens;
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UsageRow {
    /// A week goes by its Monday, and a session by Tommy's id or else the harness's. `None` for work that has no
    /// ticket, or no known project or model.
    pub name: Option<String>,
    #[serde(flatten)]
    pub used: Used,
    /// Only for a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
    /// Only for a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

/// Lays a price list over the built-in one, in place of any that was imported before.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportPrices {
    /// LiteLLM's JSON, or a file in the form of prices.toml.
    pub path: OsText,
}
op!(ImportPrices, "spend.import_prices" => PricesImported);

#[derive(Debug, Serialize, Deserialize)]
pub struct PricesImported {
    pub models: usize,
}
