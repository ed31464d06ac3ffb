//! Codex skips a hook that is not trusted, so each of ours is trusted by its hash, for this run alone.

use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};
use tommy_proto::{OsText, Result};

use super::TIMEOUT;
use crate::{
    base::words,
    harness::{
        Request, Style,
        template::{json_quoted, shell_quoted},
    },
};

/// For SessionEnd and Interrupt, Codex lowers a longer timeout to this, and then hashes the lower one.
const SHORT_TIMEOUT: u32 = 3;

/// The starts at which the conversation does not hold the instructions already.
const FRESH_STARTS: &str = "startup|clear|compact";

/// A group of one command, which is what Codex trusts.
struct Hook {
    matcher: Option<&'static str>,
    command: String,
    timeout: u32,
    /// Lifts the limit on the context that it adds.
    is_unlimited: bool,
}

/// The instructions go in by a hook too. `developer_instructions` would replace the user's own, has no file form,
/// and is ignored on resume.
pub(super) fn install(
    commands: &[(&str, String)],
    style: Style,
    request: &Request,
    instructions: &str,
) -> Result<Vec<OsText>> {
    let mut events: BTreeMap<&str, Vec<Hook>> = BTreeMap::new();
    for (event, command) in commands.iter().filter(|(event, _)| *event != "StopFailure") {
        let timeout = if matches!(*event, "SessionEnd" | "Interrupt") { SHORT_TIMEOUT } else { TIMEOUT };
        events.insert(event, vec![Hook { matcher: None, command: command.clone(), timeout, is_unlimited: false }]);
    }
    if !instructions.is_empty() {
        let context =
            json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": instructions } });
        let context = request.write("instructions.json", &context.to_string())?;
        let command = format!("cat {}", shell_quoted(&context.to_string_lossy()));
        let matcher = (style != Style::Full).then_some(FRESH_STARTS);
        events.entry("SessionStart").or_default().push(Hook { matcher, command, timeout: TIMEOUT, is_unlimited: true });
    }
    let mut settings = Vec::new();
    let mut trusted = Vec::new();
    for (event, hooks) in &events {
        let key = words::split_camel_case(event).collect::<Vec<_>>().join("_").to_lowercase();
        for (index, hook) in hooks.iter().enumerate() {
            let hash = hook.hash(&key);
            trusted.push(format!(r#""/<session-flags>/config.toml:{key}:{index}:0"={{trusted_hash="sha256:{hash}"}}"#));
        }
        let hooks: Vec<_> = hooks.iter().map(Hook::as_toml).collect();
        settings.push(format!("hooks.{event}=[{}]", hooks.join(",")));
    }
    if !trusted.is_empty() {
        settings.push(format!("hooks.state={{{}}}", trusted.join(",")));
    }
    Ok(settings.into_iter().flat_map(|setting| ["-c".into(), setting.into()]).collect())
}

impl Hook {
    fn as_toml(&self) -> String {
        let matcher = self.matcher.map(|matcher| format!(r#"matcher="{matcher}","#)).unwrap_or_default();
        let limit = if self.is_unlimited { ",additionalContextLimit=0" } else { "" };
        let command = json_quoted(&self.command);
        format!(r#"{{{matcher}hooks=[{{type="command",command={command},timeout={}{limit}}}]}}"#, self.timeout)
    }

    /// Codex hashes the hook as compact JSON with sorted keys.
    fn hash(&self, event: &str) -> String {
        let mut handler =
            json!({ "async": false, "command": self.command, "timeout": self.timeout, "type": "command" });
        if self.is_unlimited {
            handler["additionalContextLimit"] = 0.into();
        }
        let mut group = json!({ "event_name": event, "hooks": [handler] });
        if let Some(matcher) = self.matcher {
            group["matcher"] = matcher.into();
        }
        group.sort_all_objects();
        hex::encode(Sha256::digest(group.to_string()))
    }
}
