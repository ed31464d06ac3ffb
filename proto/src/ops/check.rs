//! What a check said of an agent's work.

use serde::{Deserialize, Serialize};

// These are the names that 0.3.0 had.
pub use super::details::{Detailed as Checked, Details as LatestCheck, WithDetails as WithCheck};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub state: CheckState,
    /// What a reader should know before trusting the state, such as tests that the work changed. A line each.
    #[serde(default)]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckState {
    // The numbers keep the released variants' values, although serde needs `Unverified` to come last.
    Passed = 0,
    Failed = 1,
    Running = 3,
    /// It fails, but fails in the same way without the work.
    FailedBefore = 4,
    /// It has not run, could not start or did not finish. A later release's states read as this one too.
    #[serde(other)]
    Unverified = 2,
}

impl CheckState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Running => "running",
            Self::FailedBefore => "failed before too",
            Self::Unverified => "unverified",
        }
    }
}
