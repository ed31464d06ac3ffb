//! What a session changed in its files: seeing it, taking it back, and clearing it away.

pub(super) mod clean;
pub(super) mod diff;
mod pager;
pub(super) mod undo;
