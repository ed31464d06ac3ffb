//! Tests of the team area.
