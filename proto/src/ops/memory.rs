//! Operations of the memory area.
