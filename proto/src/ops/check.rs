//! What a check said of an agent's work.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{SessionId, op};

/// The check of each of these sessions' latest attempt. A session that has no check is left out of the reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetChecks {
    pub ids: Vec<SessionId>,
}
op!(GetChecks, "session.checks" => HashMap<SessionId, CheckResult>);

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
