//! What a keeper writes to disk, always without secrets.

pub(crate) mod event_files;
pub(crate) mod events;
pub(super) mod output;
