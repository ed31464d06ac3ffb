//! What Tommy knows of a session beyond its released record: what it is doing, and what became of its work.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    check::CheckResult,
    land::Landing,
    session::{List, Output, Session, Stop, Tail, Wait},
};
use crate::{Extended, SessionId, op};

/// The same operation, with each session's details added to its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WithDetails<O>(pub O);
op!(WithDetails<List>, "session.list" => Vec<Detailed<Session>>);
op!(WithDetails<Wait>, "session.wait" => Detailed<Session>);
op!(WithDetails<Stop>, "session.stop" => Detailed<Session>);
op!(WithDetails<Tail>, "session.tail" => Detailed<Output>);

pub type Detailed<Reply> = Extended<Reply, Details>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Details {
    /// The harness's own name for the conversation, or else its first prompt.
    pub title: Option<String>,
    /// Whether Tommy started it. The others can only be looked at.
    pub managed: bool,
    /// `None` if the harness does not say.
    pub activity: Option<Activity>,
    /// When the activity last changed.
    pub activity_since: Option<Timestamp>,
    /// What it is asking.
    pub question: Option<Question>,
    /// How its latest turn ended.
    pub last_answer: Option<String>,
    /// Set from a turn that ended at a usage limit until the next turn begins.
    pub usage_limit: Option<UsageLimit>,
    /// The top of the checkout that it works in.
    pub workdir: Option<PathBuf>,
    pub branch: Option<String>,
    /// Of the latest attempt or turn, if there is a check.
    pub check: Option<CheckResult>,
    /// What the latest turn's check found to be newly failing.
    pub check_failures: Vec<String>,
    pub conflicts: Vec<Conflict>,
    pub landing: Option<Landing>,
}

impl Default for Details {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Details {
    pub fn new(check: Option<CheckResult>) -> Self {
        Self {
            title: None,
            managed: true,
            activity: None,
            activity_since: None,
            question: None,
            last_answer: None,
            usage_limit: None,
            workdir: None,
            branch: None,
            check,
            check_failures: Vec::new(),
            conflicts: Vec::new(),
            landing: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    Working,
    Idle,
    Asking,
}

/// A permission request or a multiple-choice question.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// Differs for each of a session's questions, so that a late answer cannot apply to a newer one.
    pub id: String,
    /// The question, command or diff.
    pub text: String,
    /// The answers on offer. A permission request has none if only the session's own terminal can answer it.
    pub options: Vec<String>,
    /// Asks for permission, so only a person may say yes.
    pub is_permission: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UsageLimit {
    /// In the harness's words.
    pub message: String,
    /// If the harness says.
    pub resets_at: Option<Timestamp>,
}

/// Another live session whose work does not go together with this one's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub with: SessionId,
    pub kind: ConflictKind,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConflictKind {
    /// git cannot merge the two.
    Text,
    /// Each passes the check alone, and together they fail it.
    Check,
}
