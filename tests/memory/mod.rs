//! Tests of the memory area.
