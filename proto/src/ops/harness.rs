//! The harnesses that Tommy knows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::routing::Tier;
use crate::op;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListHarnesses {
    /// Also ask each installed harness for its models, which takes seconds.
    pub models: bool,
}
op!(ListHarnesses, "harness.list" => Harnesses);

#[derive(Debug, Serialize, Deserialize)]
pub struct Harnesses {
    pub harnesses: Vec<Harness>,
    pub smart_routing: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Harness {
    pub name: String,
    /// Whether it is installed.
    pub available: bool,
    pub description: String,
    /// Whether a launch that names no harness gets this one.
    pub active: bool,
    /// Tommy cannot start it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detect_only: bool,
    pub cost_rank: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
    /// A tier that is missing gets the harness's own default.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tiers: BTreeMap<Tier, String>,
    /// What the harness reports, if it was asked and has a way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub models: Option<Vec<String>>,
}
