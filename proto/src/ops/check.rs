//! What a check said of an agent's work.

use serde::{Deserialize, Serialize};

use super::session::{List, Output, Session, Stop, Tail, Wait};
use crate::{Extended, op};

/// The same operation, with each session's check added to its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WithCheck<O>(pub O);
op!(WithCheck<List>, "session.list" => Vec<Checked<Session>>);
op!(WithCheck<Wait>, "session.wait" => Checked<Session>);
op!(WithCheck<Stop>, "session.stop" => Checked<Session>);
op!(WithCheck<Tail>, "session.tail" => Checked<Output>);

pub type Checked<Reply> = Extended<Reply, LatestCheck>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LatestCheck {
    /// Of the latest attempt, if the run has a check.
    pub check: Option<CheckResult>,
}

impl LatestCheck {
    pub fn new(check: Option<CheckResult>) -> Self {
        Self { check }
    }
}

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
