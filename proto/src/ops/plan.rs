//! Operations of the plan area.
