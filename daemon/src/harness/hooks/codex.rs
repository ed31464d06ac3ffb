//! Codex skips a hook that is not trusted, so each of ours is trusted by its hash, for this run alone.

use serde_json::json;
use sha2::{Digest, Sha256};
use tommy_proto::{OsText, Result};

use super::TIMEOUT;
use crate::harness::{
    Request,
    template::{json_quoted, shell_quoted},
};

/// Codex lowers a longer timeout to this, and then hashes the lower one.
const SESSION_END_TIMEOUT: u32 = 3;

struct Handler {
    command: String,
    timeout: u32,
    /// Lifts the limit on the context that it adds.
    is_unlimited: bool,
}

/// The instructions go in by a hook too. `developer_instructions` would replace the user's own, has no file form,
/// and is ignored on resume.
pub fn install(commands: &[(&str, String)], request: &Request, instructions: &str) -> Result<Vec<OsText>> {
    let context =
        json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": instructions } });
    let context = request.write("instructions.json", &context.to_string())?;
    let (mut settings, mut trusted) = (Vec::new(), Vec::new());
    for (event, command) in commands.iter().filter(|(event, _)| *event != "StopFailure") {
        let timeout = if *event == "SessionEnd" { SESSION_END_TIMEOUT } else { TIMEOUT };
        let mut handlers = vec![Handler { command: command.clone(), timeout, is_unlimited: false }];
        if *event == "SessionStart" {
            let command = format!("cat {}", shell_quoted(&context.to_string_lossy()));
            handlers.push(Handler { command, timeout, is_unlimited: true });
        }
        let key = snake_case(event);
        for (index, handler) in handlers.iter().enumerate() {
            let hash = handler.hash(&key);
            trusted.push(format!(r#""/<session-flags>/config.toml:{key}:0:{index}"={{trusted_hash="sha256:{hash}"}}"#));
        }
        let handlers: Vec<_> = handlers.iter().map(Handler::as_toml).collect();
        settings.push(format!("hooks.{event}=[{{hooks=[{}]}}]", handlers.join(",")));
    }
    settings.push(format!("hooks.state={{{}}}", trusted.join(",")));
    Ok(settings.into_iter().flat_map(|setting| ["-c".into(), setting.into()]).collect())
}

impl Handler {
    fn as_toml(&self) -> String {
        let limit = if self.is_unlimited { ",additionalContextLimit=0" } else { "" };
        format!(r#"{{type="command",command={},timeout={}{limit}}}"#, json_quoted(&self.command), self.timeout)
    }

    /// Of compact JSON with sorted keys.
    fn hash(&self, event: &str) -> String {
        let mut handler =
            json!({ "async": false, "command": self.command, "timeout": self.timeout, "type": "command" });
        if self.is_unlimited {
            handler["additionalContextLimit"] = 0.into();
        }
        handler.sort_all_objects();
        hex::encode(Sha256::digest(json!({ "event_name": event, "hooks": [handler] }).to_string()))
    }
}

fn snake_case(name: &str) -> String {
    let marked: String = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c])).collect();
    marked.trim_start_matches('_').to_lowercase()
}
