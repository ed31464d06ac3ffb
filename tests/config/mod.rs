//! Settings, trust, installed files and the prompt.

mod conf;
mod guards;
mod install;
mod limits;
mod manifest;
mod prompt;
mod set;
mod trust;
mod yaml;

use serde_json::Value;

use crate::support::Sandbox;

/// A user whose harness, `show`, prints its prompt.
pub fn user_who_sees_prompts() -> Sandbox {
    Sandbox::new().harness("show", r#"cat "$1""#).conf("HARNESS=show")
}

/// Writes tommy.yaml, with these lines after its version. They may go on under `tommy:`.
pub fn write_yaml(user: &Sandbox, lines: &str) {
    user.write("tommy.yaml", format!("tommy:\n  version: 1\n{lines}\n"));
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// A setting's value and source.
#[track_caller]
fn setting(user: &Sandbox, name: &str) -> (Value, String) {
    let shown = user.json(&["config", "show"]);
    let field = shown["fields"].get(name).unwrap_or(&shown["settings"][name]);
    (field["value"].clone(), field["source"].as_str().expect("a known setting").to_owned())
}
