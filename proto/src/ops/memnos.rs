//! Operations of the memnos area.
