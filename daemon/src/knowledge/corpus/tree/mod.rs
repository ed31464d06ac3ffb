//! What a task changed: snapshots of its checkout, and the lines by which two snapshots differ.

mod capture;
pub mod lines;
mod repository;
pub(super) mod snapshots;

pub use capture::{Capture, Snapshot};
pub use repository::{Changed, Repository};
pub use snapshots::{Record, of_session, snapshot_end, snapshot_start, week_now};
