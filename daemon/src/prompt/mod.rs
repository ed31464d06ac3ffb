//! The prompt area.
