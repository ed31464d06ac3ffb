//! What a check said of an agent's work.

use serde::{Deserialize, Serialize};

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
    Passed,
    Failed,
    /// It has not run, could not start or did not finish. A later release's states read as this one too.
    #[serde(other)]
    Unverified,
}

impl CheckState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
        }
    }
}
