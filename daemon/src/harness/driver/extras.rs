//! What a driver is told beyond its `Spec`. The specs are exported, so a new field in one would break programs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tommy_proto::OsText;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Extras {
    /// The task as it was typed, if it may be run as a slash command.
    pub command: Option<String>,
    /// The model is a tier's built-in one, which the user neither named nor pinned.
    pub model_is_built_in: bool,
    /// The model is built in, and its tier is only the router's guess, so the user's own model comes first.
    pub model_is_guess: bool,
    /// Claude Code: the user passes `--model`. Codex's flag becomes a setting, which its driver learns from Codex.
    #[serde(skip)]
    pub has_model_flag: bool,
    /// Claude Code: the user's `ANTHROPIC_MODEL`.
    pub model_variable: Option<String>,
    /// Claude Code: accept edits unasked, unless the user's settings choose a permission mode.
    pub accepts_edits: bool,
    /// Codex: the settings of `--profile`.
    pub profile: Map<String, Value>,
    /// Codex: the values of `--add-dir`.
    pub added_dirs: Vec<PathBuf>,
    /// Codex: the values of `--image`.
    pub images: Vec<PathBuf>,
    /// Codex: the content of `--output-schema`.
    pub output_schema: Option<Value>,
    /// Codex: a file that a read-only run is denied, because one denial keeps all commands in the sandbox.
    pub denied_file: Option<PathBuf>,
    /// Codex: a hook carries these, unless the user has turned hooks off.
    pub instructions: String,
    /// ACP: the commands that the agent lists all prompt the model, so a task may name one.
    pub commands_are_prompts: bool,
    /// ACP: an account of the session to resume, for an agent that turns out to have no way to resume it.
    pub recap: Option<String>,
}

impl Extras {
    /// Carries the extras to a keeper, among an attempt's variables. The keeper does not pass it on to the harness.
    pub(crate) const VARIABLE: &str = "TOMMY_DRIVER_EXTRAS";

    pub(crate) fn to_variable(&self) -> serde_json::Result<(String, OsText)> {
        Ok((Self::VARIABLE.to_owned(), serde_json::to_string(self)?.into()))
    }

    /// A daemon of an earlier release sends none.
    pub(crate) fn from_variables(variables: &[(String, OsText)]) -> serde_json::Result<Self> {
        match variables.iter().find(|(name, _)| name == Self::VARIABLE) {
            Some((_, json)) => serde_json::from_slice(json.0.as_encoded_bytes()),
            None => Ok(Self::default()),
        }
    }
}
