//! What a profile says about an ACP agent, and what one run of it needs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub task: String,
    pub dir: PathBuf,
    pub resume: Option<String>,
    /// `None` if the command line or the environment carries them.
    pub instructions: Option<String>,
    /// `None` if the command line or the environment carries it.
    pub model: Option<String>,
    pub mode: Option<String>,
    pub mcp_server: Option<Value>,
    pub access: Access,
    pub options: Options,
}

/// What is allowed without asking anyone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    ReadOnly,
    #[default]
    Workspace,
    Everything,
}

/// Where agents differ. docs/reference/profiles.md explains each.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub mcp_in_session: bool,
    /// Send the instructions with the first prompt even though the profile has another route for them.
    pub instructions_in_prompt: bool,
    pub usage: UsageScope,
    /// The agent words a failed request as an ordinary answer, so only a growth in usage shows that the model spoke.
    pub usage_proves_success: bool,
    /// How a piece of a message starts that is the agent's own remark, and not the model's.
    pub notice_prefix: Option<String>,
    /// Use goose's own methods for instructions and steering.
    pub goose_extensions: bool,
    /// A JSON pointer to the tool's name in its first `tool_call`.
    pub tool_name: String,
    /// How the names of Tommy's own tools start.
    pub tommy_tools: Option<String>,
    /// Tools that the agent gives no `kind`.
    pub edit_tools: Vec<String>,
    pub read_tools: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            mcp_in_session: true,
            instructions_in_prompt: false,
            usage: UsageScope::Turn,
            usage_proves_success: false,
            notice_prefix: None,
            goose_extensions: false,
            tool_name: "/title".into(),
            tommy_tools: None,
            edit_tools: Vec::new(),
            read_tools: Vec::new(),
        }
    }
}

/// What the usage in a prompt's result covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UsageScope {
    LastRequest,
    Turn,
    Process,
    /// Earlier runs of a resumed session too.
    Session,
}

/// Tommy's entry for `mcpServers`, with placeholders.
pub fn mcp_server() -> Value {
    let env =
        json!([{ "name": "TOMMY_HOME", "value": "{tommy_home}" }, { "name": "TOMMY_SESSION", "value": "{session}" }]);
    json!({ "name": "tommy", "command": "{mcp_command}", "args": [], "env": env })
}
