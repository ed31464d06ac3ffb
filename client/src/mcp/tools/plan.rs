//! Tools of the plan area.

use crate::mcp::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
