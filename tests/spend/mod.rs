//! Tests of the spend area.
