//! What a task changed: snapshots of its checkout, and the lines by which two snapshots differ.

mod capture;
pub(super) mod lines;
mod repository;
mod snapshots;

pub(super) use capture::{Capture, Snapshot};
pub(crate) use repository::Changed;
pub(super) use repository::Repository;
pub(super) use snapshots::{Record, of_session};
pub(crate) use snapshots::{changed_files, changes, patch};
pub use snapshots::{snapshot_end, snapshot_start};
