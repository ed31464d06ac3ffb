//! Doing the work: starting sessions, the keepers that hold them, their workspaces, utility calls, and swarms.
//!
//! It must never know how Tommy was installed, or how a call reached the daemon.

pub(crate) mod delegate;
pub(crate) mod keeper;
pub(crate) mod launch;
pub(crate) mod notify;
pub(crate) mod swarm;
pub(crate) mod unmanaged;
pub(crate) mod workspace;
