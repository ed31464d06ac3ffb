//! Operations of the swarm area.
