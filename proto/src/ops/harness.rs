//! Operations of the harness area.
