//! Operations of the spend area.
