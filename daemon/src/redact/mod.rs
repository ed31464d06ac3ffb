//! The redact area.
