//! What passes between a keeper and the daemon.

pub(super) mod orders;
pub(crate) mod protocol;
pub(super) mod start;
pub(super) mod watchdog;
