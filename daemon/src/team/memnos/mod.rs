//! Everything that speaks to memnos: the client, the outbox, recall, and the team's constraints.

mod access;
mod allowance;
mod breaker;
mod client;
mod constraints;
mod destination;
mod failure;
mod health;
mod hook;
mod keyring;
mod lifecycle;
mod namespaces;
pub(crate) mod outbox;
mod piece;
mod recall;
mod records;
mod refresh;
mod rows;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Instant,
};

pub use access::Access;
pub use allowance::{INTERACTIVE_DEADLINE, within_allowance};
pub(crate) use allowance::{deadline_for, within};
pub use client::{Client, DEFAULT_DEADLINE, MAX_BODY};
pub(crate) use constraints::constraints_last_seen;
pub use destination::Destination;
pub use failure::{Cause, Failure};
pub use hook::{mark_told, on_hook};
pub use keyring::Credential;
pub use lifecycle::{harness_env, on_end, on_launch, register_session};
pub use namespaces::{check_namespace, team_namespace};
pub use outbox::warn_if_parked;
pub use recall::{Query, Recalled, recall};
pub(crate) use records::forget_all;
pub use records::{forget, is_remote_id};
pub use rows::Remote;
use sha2::{Digest, Sha256};

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    deliveries: outbox::deliver::Deliveries,
    keyring: keyring::Keyring,
    /// When Tommy last started this machine's memnos.
    last_start: Mutex<Option<Instant>>,
    refreshes: Mutex<HashMap<UrlAndNamespace, refresh::State>>,
    /// When a search last brought the stored constraints up to date.
    searched_at: Mutex<HashMap<UrlAndNamespace, Instant>>,
    servers: Mutex<HashMap<String, Arc<client::Server>>>,
    time_spent: allowance::Spent,
    /// What was written to since its last consolidation.
    unconsolidated: Mutex<HashSet<UrlAndNamespace>>,
    /// The tokens whose writes memnos has accepted since the daemon started, with their namespaces.
    working_credentials: Mutex<Vec<(Credential, String)>>,
}

type UrlAndNamespace = (String, String);

/// Starts the text of a handoff record, here and in tommy-orchestrator.
pub const HANDOFF_MARK: &str = "[tommy_handoff]";

pub fn routes(routes: &mut Routes) {
    routes.add(health::check).on_start(keyring::recover_from_sessions);
    outbox::routes(routes);
}

/// A hash of sixteen hex digits. memnos would take a much longer one for a secret, and redact it.
fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hex::encode(&hash.finalize()[..8])
}
