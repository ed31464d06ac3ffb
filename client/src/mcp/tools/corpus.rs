//! Tools of the corpus area.

use crate::mcp::Tool;

pub fn tools() -> Vec<Tool> {
    Vec::new()
}
