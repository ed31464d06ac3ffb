//! Everything that speaks to memnos: the client, the outbox, recall, and the team's constraints.

mod access;
mod allowance;
mod breaker;
mod client;
mod constraints;
mod destination;
mod failure;
mod health;
mod keyring;
mod lifecycle;
mod namespaces;
pub(crate) mod outbox;
mod piece;
mod recall;
mod records;
mod refresh;
mod rows;

pub use access::Access;
pub use allowance::{INTERACTIVE_DEADLINE, within_allowance};
pub use client::{Client, DEFAULT_DEADLINE, MAX_BODY};
pub(crate) use constraints::constraints_last_seen;
pub use constraints::{mark_told, on_hook};
pub use destination::Destination;
pub use failure::{Cause, Failure};
pub use keyring::Credential;
pub use lifecycle::{harness_env, on_end, on_launch, register_session};
pub use namespaces::{check_namespace, team_namespace};
pub use outbox::warn_if_parked;
pub use recall::{Query, Recalled, recall};
pub use records::{forget, is_remote_id};
pub use rows::Remote;
use sha2::{Digest, Sha256};

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    deliveries: outbox::deliver::Deliveries,
    keyring: keyring::Keyring,
    last_start: lifecycle::LastStart,
    servers: client::Servers,
    time_spent: allowance::Spent,
    unconsolidated: outbox::Unconsolidated,
    watches: refresh::Watches,
    working_credentials: outbox::parked::Proven,
}

/// Starts the text of a handoff record, here and in tommy-orchestrator.
pub const HANDOFF_MARK: &str = "[tommy_handoff]";

pub fn routes(routes: &mut Routes) {
    routes.add(health::check).on_start(keyring::recover_from_sessions);
    outbox::routes(routes);
}

/// Sixteen hex digits, which is too few for memnos to redact.
fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hex::encode(&hash.finalize()[..8])
}
