//! Operations of the config area.
