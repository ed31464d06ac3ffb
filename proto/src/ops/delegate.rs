//! Operations of the delegate area.
