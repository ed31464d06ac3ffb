//! Tools of the learning area.

use crate::mcp::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
