//! The health of memnos, and of the outbox that delivers to it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, Extended, op};

/// Asks the caller's memnos whether it is ready and accepts the token, which can take a few seconds.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckMemnos {}
op!(CheckMemnos, "memnos.check" => MemnosHealth);

/// `CheckMemnos`, for a caller that also reads the fields that the reply has gained.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckMemnosExtended {}
op!(CheckMemnosExtended, "memnos.check" => ExtendedHealth);

pub type ExtendedHealth = Extended<MemnosHealth, HealthAdded>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MemnosHealth {
    /// Whether there is a token for a server.
    pub configured: bool,
    pub url: Option<String>,
    /// Why it cannot be used now.
    pub problem: Option<Error>,
    pub namespaces: Option<Namespaces>,
    pub outbox: Outbox,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HealthAdded {
    /// Writes, waiting or parked, that are bound for a server other than the caller's.
    pub for_other_servers: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Namespaces {
    pub notes: String,
    /// For leases, handoffs and rules, which everyone has to look for in one place.
    pub team: String,
    /// None if journals stay on this machine.
    pub journal: Option<String>,
    /// All that recall searches.
    pub searched: Vec<String>,
}

/// Reads only the local store.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetOutbox {}
op!(GetOutbox, "memnos.outbox" => Outbox);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    pub waiting: u64,
    pub parked: u64,
    pub waiting_since: Option<Timestamp>,
    /// Why waiting writes are not moving.
    pub stalled: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListParked {
    /// The oldest this many.
    pub limit: u32,
}
op!(ListParked, "memnos.parked" => Vec<ParkedWrite>);

#[derive(Debug, Serialize, Deserialize)]
pub struct ParkedWrite {
    pub id: i64,
    pub url: String,
    pub namespace: String,
    pub kind: String,
    /// Its beginning.
    pub text: String,
    pub reason: String,
    pub created_at: Timestamp,
}

/// Sends parked writes again, with the caller's token if they are for the caller's server.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryParked {
    /// None means all.
    pub ids: Vec<i64>,
    /// Send them here, and not where they were refused.
    pub namespace: Option<String>,
    /// Send them to the caller's server, wherever they were bound. Writes that wait for another server move too.
    pub to_this_server: bool,
}
op!(RetryParked, "memnos.retry" => Retried);

#[derive(Debug, Serialize, Deserialize)]
pub struct Retried {
    pub retried: u64,
    pub outbox: Outbox,
}

/// Gives up on parked writes. Their local copies stay.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiscardParked {
    /// None means all.
    pub ids: Vec<i64>,
}
op!(DiscardParked, "memnos.discard" => Discarded);

#[derive(Debug, Serialize, Deserialize)]
pub struct Discarded {
    pub discarded: u64,
}
