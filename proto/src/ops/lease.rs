//! Leases, which keep two runs off one ticket.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{SessionId, op};

/// Holds a ticket for as long as the caller's session or MCP connection lasts, or else for one TTL.
#[derive(Debug, Serialize, Deserialize)]
pub struct AcquireLease {
    pub key: String,
    /// Take it on this machine alone if memnos is unreachable.
    #[serde(default)]
    pub local: bool,
}
op!(AcquireLease, "lease.acquire" => Lease);

#[derive(Debug, Serialize, Deserialize)]
pub struct ReleaseLease {
    pub key: String,
}
op!(ReleaseLease, "lease.release" => Released);

#[derive(Debug, Serialize, Deserialize)]
pub struct Released {
    pub ticket: String,
    /// False if the caller did not hold it.
    pub released: bool,
    /// Who on this machine shares it and goes on holding it.
    pub kept_by: Vec<SessionId>,
}

/// This daemon's leases, in all projects.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListLeases {
    /// Also ask memnos for everyone else's in the caller's namespace.
    pub team: bool,
}
op!(ListLeases, "lease.list" => Vec<Lease>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lease {
    pub ticket: String,
    /// Its key in memnos.
    pub key: String,
    pub namespace: String,
    /// Such as `dana@laptop`.
    pub holder: String,
    pub sessions: Vec<SessionId>,
    pub state: LeaseState,
    /// Why it is unconfirmed, or who has it now.
    pub reason: Option<String>,
    pub is_ours: bool,
    /// Whether it is held through memnos, and so across machines.
    pub is_shared: bool,
    pub acquired_at: Option<Timestamp>,
    /// When it lapses unless it is renewed.
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LeaseState {
    Held,
    /// memnos has not vouched for it lately. Work goes on.
    Unconfirmed,
    /// Someone else holds it now.
    Lost,
}

impl LeaseState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Unconfirmed => "unconfirmed",
            Self::Lost => "lost",
        }
    }
}
