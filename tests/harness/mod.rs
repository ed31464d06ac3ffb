//! Tests of the harness area.
