//! Each real harness, set up as a user's would be, but with a dummy key and only the scripted model to talk to.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use super::{Model, Step, installed, model::WITHOUT_TOOLS};
use crate::support::Sandbox;

const KEY: &str = "dummy-key-for-the-scripted-model";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Harness {
    Claude,
    Codex,
    Aider,
    Goose,
    Opencode,
    Gemini,
    Copilot,
    Vibe,
    Hermes,
}

impl Harness {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Aider => "aider",
            Self::Goose => "goose",
            Self::Opencode => "opencode",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::Vibe => "vibe",
            Self::Hermes => "hermes",
        }
    }

    /// The model creates a file. Claude, Codex, aider and goose also take a path relative to the workspace.
    pub fn write(self, path: impl AsRef<Path>, content: &str) -> Step {
        let path = path.as_ref();
        match self {
            Self::Claude => Step::call("Write", json!({ "file_path": path, "content": content })),
            Self::Codex => {
                let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
                code_mode(
                    "apply_patch",
                    json!(format!("*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch", path.display())),
                )
            }
            Self::Aider => Step::say(&format!("{}\n```\n{content}```\n", path.file_name().unwrap().display())),
            Self::Goose => Step::call("write", json!({ "path": path, "content": content })),
            Self::Opencode => Step::call("write", json!({ "filePath": path, "content": content })),
            Self::Gemini => Step::call("write_file", json!({ "file_path": path, "content": content })),
            Self::Copilot => Step::call("create", json!({ "path": path, "file_text": content })),
            Self::Vibe | Self::Hermes => Step::call("write_file", json!({ "path": path, "content": content })),
        }
    }

    /// The model runs a command, for which a headless run has to ask.
    pub fn shell(self, command: &str) -> Step {
        let described = json!({ "command": command, "description": "A scripted command" });
        match self {
            Self::Claude => Step::call("Bash", described),
            Self::Codex => code_mode(
                "exec_command",
                json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "Scripted" }),
            ),
            Self::Aider => panic!("aider offers the model no tools"),
            Self::Goose => Step::call("shell", json!({ "command": command })),
            Self::Opencode | Self::Copilot => Step::call("bash", described),
            Self::Gemini => Step::call("run_shell_command", described),
            Self::Vibe => Step::call("bash", json!({ "command": command })),
            Self::Hermes => Step::call("terminal", json!({ "command": command })),
        }
    }

    /// The model runs a command, and does not ask to leave the sandbox for it.
    pub fn confined_shell(self, command: &str) -> Step {
        match self {
            Self::Codex => code_mode("exec_command", json!({ "cmd": command })),
            _ => self.shell(command),
        }
    }

    /// The model calls one of Tommy's MCP tools.
    pub fn tommy(self, tool: &str, arguments: Value) -> Step {
        let prefix = match self {
            Self::Claude | Self::Hermes => "mcp__tommy__",
            Self::Codex => return code_mode(&format!("mcp__tommy__{tool}"), arguments),
            Self::Aider => panic!("aider has no MCP client"),
            Self::Goose => "tommy__",
            Self::Opencode => "tommy_",
            Self::Gemini => "mcp_tommy_",
            Self::Copilot => "tommy-",
            Self::Vibe => {
                let code = format!("async function main() {{ return await tools.mcp_tommy.{tool}({arguments}); }}");
                return Step::call("run_typescript", json!({ "code": code }));
            }
        };
        Step::call(&format!("{prefix}{tool}"), arguments)
    }
}

/// Codex's models call every tool from JavaScript.
fn code_mode(tool: &str, input: Value) -> Step {
    Step::call("exec", format!("text(await tools.{tool}({input}))").into())
}

impl Sandbox {
    /// Installs a real harness, with its first-run dialogs answered for the project.
    pub fn real(self, harness: Harness, model: &Model) -> Self {
        self.link(harness.name(), &installed(harness.name()));
        let node =
            env::split_paths(&env::var_os("PATH").unwrap()).map(|dir| dir.join("node")).find(|node| node.exists());
        self.link("node", &node.expect("node on PATH"));
        // Codex refuses to keep its helpers in a home that is inside the temporary folder.
        let temporary = self.root.join("tmp");
        fs::create_dir_all(&temporary).unwrap();
        let (user, url) = (self.var("TMPDIR", temporary).var("DO_NOT_TRACK", "1"), model.url());
        match harness {
            Harness::Claude => user.claude(&url),
            Harness::Codex => user.codex(&url),
            Harness::Aider => user.aider(&url),
            Harness::Goose => user.goose(&url),
            Harness::Opencode => user.opencode(&url),
            Harness::Gemini => user.gemini(&url),
            Harness::Copilot => user.copilot(&url),
            Harness::Vibe => user.vibe(&url),
            Harness::Hermes => user.hermes(&url),
        }
    }

    fn link(&self, name: &str, target: &Path) {
        let link = self.root.join("bin").join(name);
        fs::create_dir_all(self.root.join("bin")).unwrap();
        if !link.exists() {
            symlink(target, link).unwrap();
        }
    }

    fn vars(self, pairs: &[(&str, &str)]) -> Self {
        pairs.iter().fold(self, |user, (name, value)| user.var(name, value))
    }

    fn dotfile(self, path: &str, content: impl ToString) -> Self {
        self.write(self.home.join(path), content.to_string());
        self
    }

    fn claude(self, url: &str) -> Self {
        let state = json!({
            "hasCompletedOnboarding": true,
            "hasSeenAutoDefaultNudge": true,
            "projects": { self.project.to_str().unwrap(): { "hasTrustDialogAccepted": true } },
            "customApiKeyResponses": { "approved": [&KEY[KEY.len() - 20..]] },
        });
        self.dotfile(".claude.json", state).vars(&[
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ])
    }

    fn codex(self, url: &str) -> Self {
        let config = format!(
            r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
projects.{:?}.trust_level = "trusted"
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }}
"#,
            self.project
        );
        self.dotfile(".codex/config.toml", config).var("SCRIPTED_KEY", KEY)
    }

    fn aider(self, url: &str) -> Self {
        // Without these prices it tries to fetch some.
        let prices = json!({ "openai/scripted": {
            "max_input_tokens": 128_000, "max_output_tokens": 4096, "litellm_provider": "openai", "mode": "chat",
            "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6,
        } });
        self.dotfile(".aider.model.metadata.json", prices).vars(&[
            ("OPENAI_API_BASE", &format!("{url}{WITHOUT_TOOLS}/v1")),
            ("OPENAI_API_KEY", KEY),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ("AIDER_MODEL", "openai/scripted"),
            ("AIDER_ANALYTICS", "false"),
            ("AIDER_CHECK_UPDATE", "false"),
            ("AIDER_SHOW_RELEASE_NOTES", "false"),
        ])
    }

    fn goose(self, url: &str) -> Self {
        let config = "GOOSE_PROVIDER: openai\nGOOSE_MODEL: scripted\nGOOSE_TELEMETRY_ENABLED: false\n";
        self.dotfile(".config/goose/config.yaml", config).vars(&[
            ("OPENAI_HOST", url),
            ("OPENAI_API_KEY", KEY),
            ("GOOSE_DISABLE_KEYRING", "1"),
            ("GOOSE_TELEMETRY_OFF", "1"),
        ])
    }

    fn opencode(self, url: &str) -> Self {
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("{url}/v1"), "apiKey": KEY },
            "models": { "scripted": { "tool_call": true, "limit": { "context": 128_000, "output": 4096 } } },
        });
        let config =
            json!({ "model": "local/scripted", "enabled_providers": ["local"], "provider": { "local": provider } });
        let switches = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"];
        let user = switches.iter().fold(self, |user, name| user.var(&format!("OPENCODE_DISABLE_{name}"), "1"));
        user.dotfile(".config/opencode/opencode.json", config).var("npm_config_offline", "true")
    }

    fn gemini(self, url: &str) -> Self {
        let settings = json!({
            "model": { "name": "gemini-2.5-pro" },
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        let trusted = [&self.project, &self.paths().sessions()].map(|dir| (dir.display().to_string(), "TRUST_FOLDER"));
        self.dotfile(".gemini/settings.json", settings)
            .dotfile(".gemini/trustedFolders.json", Value::from_iter(trusted))
            .vars(&[("GEMINI_API_KEY", KEY), ("GOOGLE_GEMINI_BASE_URL", url)])
    }

    fn copilot(self, url: &str) -> Self {
        let config = json!({ "trustedFolders": [self.project] });
        self.dotfile(".copilot/config.json", config).vars(&[
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
            ("COPILOT_PROVIDER_API_KEY", KEY),
            ("COPILOT_MODEL", "scripted"),
        ])
    }

    fn vibe(self, url: &str) -> Self {
        self.link("vibe-acp", &installed("vibe-acp"));
        let config = format!(
            r#"enable_telemetry = false
enable_update_checks = false
active_model = "scripted"
providers = [{{ name = "local", api_base = "{url}/v1", api_key_env_var = "SCRIPTED_KEY", api_style = "openai", backend = "generic" }}]
models = [{{ name = "scripted", provider = "local", alias = "scripted" }}]
"#
        );
        self.dotfile(".vibe/config.toml", config).var("SCRIPTED_KEY", KEY)
    }

    fn hermes(self, url: &str) -> Self {
        let config = json!({
            "model": {
                "provider": "custom", "default": "scripted", "base_url": format!("{url}/v1"), "api_key": KEY,
                "context_length": 128_000,
            },
            "security": { "tirith_enabled": false, "allow_lazy_installs": false },
        });
        self.dotfile(".hermes/config.yaml", config)
    }
}
