//! Text that both a command and an MCP tool show.

use tommy_proto::ops::memory::Forgotten;

pub fn describe_forgotten(forgotten: &Forgotten) -> String {
    let mut lines = vec![format!("Forgot {}", forgotten.id)];
    lines.extend(forgotten.note.clone());
    if !forgotten.quoted_by.is_empty() {
        lines.push(format!("These still hold some of its words: {}", forgotten.quoted_by.join(", ")));
    }
    lines.join("\n")
}
