//! Tools of the swarm area.

use crate::mcp::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
