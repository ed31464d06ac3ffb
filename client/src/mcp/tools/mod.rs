//! The tools, by area. Each is a thin adapter onto one of the daemon's operations.

mod corpus;
mod delegate;
mod kv;
mod learning;
mod memory;
mod plan;
mod routing;
mod session;
mod swarm;
mod team;

use super::Tool;

pub fn all() -> Vec<Tool> {
    let areas = [
        memory::tools,
        session::tools,
        team::tools,
        corpus::tools,
        routing::tools,
        plan::tools,
        swarm::tools,
        delegate::tools,
        kv::tools,
        learning::tools,
    ];
    areas.into_iter().flat_map(|tools| tools()).collect()
}
