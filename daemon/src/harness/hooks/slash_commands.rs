//! Gives one run of Claude Code `/remember` and `/recall`, as a plugin in the run's own folder.
//!
//! A plugin's skill answers to its bare name only if nothing else has that name, so the user's own commands win.

use serde_json::json;
use tommy_proto::{OsText, Result, slash_command};

use crate::harness::Request;

const PLUGIN: &str = "plugin";

pub(super) fn install(request: &Request) -> Result<Vec<OsText>> {
    request.write(&format!("{PLUGIN}/.claude-plugin/plugin.json"), &json!({ "name": "tommy" }).to_string())?;
    for command in &slash_command::ALL {
        // A skill that the model cannot invoke is not listed to it, and so adds nothing to a request.
        let skill = format!(
            "---\nname: {}\ndescription: {}\nargument-hint: {}\ndisable-model-invocation: true\n---\n{}",
            command.name, command.description, command.argument, command.prompt
        );
        request.write(&format!("{PLUGIN}/skills/{}/SKILL.md", command.name), &skill)?;
    }
    Ok(vec!["--plugin-dir".into(), request.run_dir().join(PLUGIN).into()])
}
