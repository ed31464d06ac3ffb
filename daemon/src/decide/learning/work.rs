//! One finished piece of work, and how well it went.

use serde::{Deserialize, Serialize};
use tommy_proto::ops::routing::Tier;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub project_id: String,
    /// Names this piece of work, so that a second report replaces the first. For a session, it is the session's id.
    pub key: String,
    pub task: String,
    pub tier: Option<Tier>,
    pub succeeded: bool,
    pub escalated: bool,
    pub reworks: u32,
    /// It had to move to another harness.
    pub fell_back: bool,
    /// An excerpt of what it reported.
    pub output: String,
    /// What it changed. For a session, the journal knows.
    pub files: Vec<String>,
}

pub(super) fn mean_quality(runs: &[Work]) -> f64 {
    runs.iter().map(quality).sum::<f64>() / runs.len().max(1) as f64
}

fn quality(run: &Work) -> f64 {
    let penalties = [(run.escalated, 0.25), (run.fell_back, 0.10), (run.output.trim().is_empty(), 0.20)];
    let penalty: f64 = penalties.iter().filter(|(applies, _)| *applies).map(|(_, penalty)| penalty).sum();
    let base = if run.succeeded { 1.0 } else { 0.2 };
    (base - penalty - (0.12 * f64::from(run.reworks)).min(0.30)).max(0.0)
}
