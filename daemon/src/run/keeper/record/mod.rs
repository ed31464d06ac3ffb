//! What a keeper writes to disk, always without secrets.

pub(crate) mod events;
pub(super) mod output;
