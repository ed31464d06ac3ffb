//! The editors and agents that can use `tommy-mcp`, and where each keeps its settings.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tommy_proto::{Code, Env, Error, Result, text::one_line};

pub(super) struct Host {
    pub name: &'static str,
    aliases: &'static [&'static str],
    binary: Option<&'static str>,
    /// Its existence shows that the host has been used.
    pub dir: PathBuf,
    /// The file that lists its MCP servers.
    pub file: PathBuf,
    /// The key of that list.
    pub key: &'static str,
    pub shape: Shape,
    /// What its entry needs besides the command. The user may change these afterwards.
    pub defaults: Value,
    pub has_skills: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// `{command, args, env}`, under the server's name.
    Usual,
    /// `{command: [program, …], environment}`, under the server's name.
    OpenCode,
    /// `{name, command, args, env}`, in a YAML list.
    Continue,
}

pub(super) const CLAUDE: &str = "claude";
pub(super) const CODEX: &str = "codex";

pub(super) fn all(home: &Path, env: &Env) -> Vec<Host> {
    let var = |name: &str| env.get_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let config = var("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let apps = if cfg!(target_os = "macos") { home.join("Library/Application Support") } else { config.clone() };
    let moved = |variable: &str, usual: &str| var(variable).unwrap_or_else(|| home.join(usual));
    let opencode_file =
        if config.join("opencode/opencode.jsonc").exists() { "opencode.jsonc" } else { "opencode.json" };
    vec![
        Host {
            aliases: &["claude-code"],
            file: moved("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            // Without `alwaysLoad`, the model is not shown what the tools do.
            defaults: json!({ "type": "stdio", "alwaysLoad": true }),
            ..Host::agent(CLAUDE, moved("CLAUDE_CONFIG_DIR", ".claude"), "")
        },
        Host { binary: None, ..Host::editor("claude-desktop", apps.join("Claude"), "claude_desktop_config.json") },
        Host {
            key: "mcp_servers",
            // Otherwise Codex refuses the tools when headless, hides them, and ends a long dispatch.
            defaults: json!({
                "default_tools_approval_mode": "approve", "omit_tools_from": ["deferred"], "tool_timeout_sec": 86_400,
            }),
            ..Host::agent(CODEX, moved("CODEX_HOME", ".codex"), "config.toml")
        },
        Host { aliases: &["cursor-agent"], ..Host::agent("cursor", home.join(".cursor"), "mcp.json") },
        Host {
            binary: None,
            shape: Shape::Continue,
            ..Host::editor("continue", home.join(".continue"), "config.yaml")
        },
        Host { key: "context_servers", ..Host::editor("zed", config.join("zed"), "settings.json") },
        Host {
            aliases: &["code", "vs-code"],
            binary: Some("code"),
            key: "servers",
            defaults: json!({ "type": "stdio" }),
            ..Host::editor("vscode", apps.join("Code/User"), "mcp.json")
        },
        Host {
            aliases: &["github-copilot"],
            defaults: json!({ "type": "local", "tools": ["*"] }),
            ..Host::agent("copilot", moved("COPILOT_HOME", ".copilot"), "mcp-config.json")
        },
        Host::agent("gemini", moved("GEMINI_CLI_HOME", "").join(".gemini"), "settings.json"),
        Host::editor("junie", home.join(".junie"), "mcp/mcp.json"),
        Host {
            key: "mcp",
            shape: Shape::OpenCode,
            defaults: json!({ "type": "local" }),
            ..Host::agent("opencode", config.join("opencode"), opencode_file)
        },
    ]
}

pub(super) fn named<'a>(hosts: &'a [Host], name: &str) -> Result<&'a Host> {
    let wanted = name.to_lowercase().replace([' ', '_'], "-");
    hosts.iter().find(|host| host.name == wanted || host.aliases.contains(&wanted.as_str())).ok_or_else(|| {
        Error::new(Code::Usage, format!("unknown host {:?}", one_line(name, 60)))
            .next(format!("use one of {}", names(hosts)))
    })
}

pub(super) fn names(hosts: &[Host]) -> String {
    hosts.iter().map(|host| host.name).collect::<Vec<_>>().join(", ")
}

impl Host {
    fn editor(name: &'static str, dir: PathBuf, file: &str) -> Self {
        Self {
            name,
            aliases: &[],
            binary: Some(name),
            file: dir.join(file),
            dir,
            key: "mcpServers",
            shape: Shape::Usual,
            defaults: json!({}),
            has_skills: false,
        }
    }

    fn agent(name: &'static str, dir: PathBuf, file: &str) -> Self {
        Self { has_skills: true, ..Self::editor(name, dir, file) }
    }

    pub(super) fn is_found(&self, env: &Env) -> bool {
        let is_on_path = |binary| which::which_in(binary, env.get_os("PATH"), "/").is_ok();
        self.dir.exists() || self.file.exists() || self.binary.is_some_and(is_on_path)
    }
}
