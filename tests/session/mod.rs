//! Tests of the session area.
