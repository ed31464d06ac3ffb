//! Tests of the delegate area.
