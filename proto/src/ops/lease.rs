//! Operations of the lease area.
