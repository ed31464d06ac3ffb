//! Tests against real outside programs. They are ignored unless `tests/real/run` starts them.

mod delegation;
pub mod support;
mod swarm;
