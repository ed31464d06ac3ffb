//! What spans machines: the memnos server, the secrets that it holds, and leases on tickets.
//!
//! It must never know how memories are ranked or shown, or how a session is run.

pub(crate) mod lease;
pub(crate) mod memnos;
pub(crate) mod secret;
