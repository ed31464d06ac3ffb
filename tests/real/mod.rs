//! Tests against real outside programs. They are ignored unless `tests/real/run` starts them.

pub mod support;
mod swarm;
