//! Operations of the handoff area.
