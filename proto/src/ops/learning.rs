//! Operations of the learning area.
