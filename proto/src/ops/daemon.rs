//! Starting, stopping and watching the daemon itself.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Empty, Error, op};

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {}
op!(Status, "daemon.status" => DaemonInfo);

#[derive(Debug, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub version: String,
    pub protocol: u16,
    pub started_at: Timestamp,
}

/// The reply comes first, and the connection closes once the daemon has let go of everything.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {}
op!(Stop, "daemon.stop" => DaemonInfo);

/// Sends an empty event at once and whenever sessions, swarms, leases or the outbox change. It never replies.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {}
op!(Changes, "daemon.changes" => Empty);

/// An event that any call may send.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Warning(String),
    Progress { message: String, done: u64, total: Option<u64> },
}

/// The one line that `tommyd --detach` prints.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Startup {
    Ready,
    /// Another daemon holds the lock.
    Taken,
    Failed(Error),
}
