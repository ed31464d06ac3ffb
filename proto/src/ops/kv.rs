//! Operations of the kv area.
