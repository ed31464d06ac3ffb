//! The harnesses that Tommy knows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{routing::Tier, session::ExtendedLaunch};
use crate::{OsText, op};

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

/// Whether a profile, even a faulty one, has this name or program.
#[derive(Debug, Serialize, Deserialize)]
pub struct IsHarness {
    pub name: String,
}
op!(IsHarness, "harness.exists" => bool);

/// Asks what `tommy HARNESS ARGS…` is to become. It fails if a guard forbids the harness, or cannot be read.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanDropIn {
    pub launch: ExtendedLaunch,
    /// Make a session of a one-shot call too.
    pub is_session_needed: bool,
}
op!(PlanDropIn, "harness.plan_drop_in" => DropInPlan);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DropInPlan {
    /// The session to launch, if there is to be one.
    pub session: Option<ExtendedLaunch>,
    /// What the client runs in its own place if there is no session, or if that cannot be launched.
    pub direct: DirectCommand,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DirectCommand {
    pub program: OsText,
    pub args: Vec<OsText>,
    /// Added to the caller's own.
    pub env: Vec<(String, OsText)>,
    /// In place of the caller's folder.
    pub dir: Option<OsText>,
}
