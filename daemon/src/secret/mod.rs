//! The secret area.
