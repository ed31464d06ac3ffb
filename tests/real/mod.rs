//! Tests against real outside programs. They are ignored unless `tests/real/run` starts them.

mod allowed;
mod arrival;
#[cfg(target_os = "linux")]
mod campaign;
mod control;
mod delegation;
mod difference;
mod headless;
mod installs;
mod interactive;
mod mcp_client;
mod reftable;
mod routing;
mod rules;
mod setup;
pub mod support;
mod swarm;
pub mod team;
