//! Tests against real outside programs. They are ignored unless `tests/real/run` starts them.

mod allowed;
mod arrival;
mod board;
#[cfg(target_os = "linux")]
mod campaign;
mod control;
mod delegation;
mod difference;
mod distill;
mod headless;
mod installs;
mod interactive;
mod landing;
mod live;
mod mcp_client;
#[cfg(target_os = "linux")]
mod network_home;
mod planning;
mod pull_request;
mod quota;
mod reftable;
mod routing;
mod rules;
mod setup;
mod spend;
pub mod support;
mod swarm;
pub mod team;
mod workspace;
