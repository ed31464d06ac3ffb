//! Tests of the setup area.
