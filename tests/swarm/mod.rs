//! Tests of the swarm area.
