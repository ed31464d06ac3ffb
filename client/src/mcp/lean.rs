//! The group `lean`: the memory tools in as few words as will do, since every request to the model pays for them.

use rmcp::model;
use serde_json::{Value, json};

use super::Tool;

pub(super) const GROUP: &str = "lean";
pub(super) const INSTRUCTIONS: &str = "This project's memory, kept between sessions.";

/// The short form of a tool that is in the group. A call may still use every argument of the full form.
pub(super) fn listing(tool: &Tool) -> Option<model::Tool> {
    let text = json!({ "type": "string" });
    let (description, required, properties) = match tool.name {
        "tommy_recall" => ("Search this project's notes and past sessions.", "query", json!({ "query": text })),
        "tommy_remember" => (
            "Save a decision, constraint or hard-won fact for later sessions.",
            "content",
            json!({
                "content": text,
                "kind": { "type": "string", "enum": ["fact", "decision", "learning", "constraint"] },
                "replaces": { "type": "string", "description": "The id of a note that this supersedes." },
            }),
        ),
        "tommy_forget" => ("Delete a memory for good.", "id", json!({ "id": text })),
        _ => return None,
    };
    let schema = [("type", "object".into()), ("properties", properties), ("required", Value::from([required]))];
    let mut listing = tool.listing();
    listing.description = Some(description.into());
    listing.input_schema = model::JsonObject::from_iter(schema.map(|(key, value)| (key.to_owned(), value))).into();
    Some(listing)
}
