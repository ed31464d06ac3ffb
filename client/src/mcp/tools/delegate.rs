//! Tools of the delegate area.

use crate::mcp::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
