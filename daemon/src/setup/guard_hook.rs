//! The hook that enforces guarded routing in a Claude Code or Codex that Tommy did not start.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    documents::{self, Document, Problem},
    hosts::{CLAUDE, CODEX, Host},
    registration::Programs,
};

const GROUPS: [&str; 2] = ["hooks", "PreToolUse"];
const ARGUMENTS: &str = " hook PreToolUse";
/// In seconds. `tommy hook` keeps a far shorter deadline of its own.
const TIMEOUT: u32 = 30;

/// The file that holds the host's hooks, if it has any.
pub(super) fn file(host: &Host) -> Option<PathBuf> {
    match host.name {
        CLAUDE => Some(host.dir.join("settings.json")),
        CODEX => Some(host.file.clone()),
        _ => None,
    }
}

/// The text with the hook, or for `None` without it.
pub(super) fn edit(host: &Host, file: &Path, text: &str, programs: Option<&Programs>) -> Result<String, Problem> {
    let mut document = documents::parse(file, text)?;
    let wanted = programs.map(|programs| group(host, programs)).transpose()?;
    let before = document.value();
    let groups = |document: &dyn Document| document.get(&GROUPS).as_array().cloned().unwrap_or_default();
    let present = groups(&*document);
    for at in (0..present.len()).rev().filter(|&at| is_ours(&present[at]) && Some(&present[at]) != wanted.as_ref()) {
        document.remove_item(&GROUPS, at);
        if host.name == CODEX {
            close_gap_in_trust(&mut *document, file, at, present.len())?;
        }
    }
    if let Some(wanted) = wanted {
        let present = groups(&*document);
        let at = present.iter().position(|group| *group == wanted).unwrap_or(present.len());
        if at == present.len() {
            document.push(&GROUPS, &wanted)?;
        }
        if host.name == CODEX {
            document
                .set(&["hooks", "state", &format!("{}{at}:0", trust_prefix(file)), "trusted_hash"], &hash(&wanted))?;
        }
    }
    Ok(if document.value() == before { text.to_owned() } else { document.text() })
}

fn group(host: &Host, programs: &Programs) -> Result<Value, Problem> {
    let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from).map_err(|it| it.to_string());
    let home = programs.tommy_home.as_deref().map(quoted).transpose()?;
    let home = home.map(|home| format!("TOMMY_HOME={home} ")).unwrap_or_default();
    let command = format!("{home}{}{ARGUMENTS}", quoted(&programs.tommy)?);
    let matcher = if host.name == CODEX { "apply_patch" } else { "Edit|MultiEdit|Write|NotebookEdit" };
    Ok(json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT }] }))
}

fn is_ours(group: &Value) -> bool {
    let program = group["hooks"][0]["command"].as_str().and_then(|command| command.strip_suffix(ARGUMENTS));
    group["hooks"][1].is_null()
        && program.is_some_and(|program| program.trim_end_matches(['\'', '"']).ends_with("/tommy"))
}

/// Codex silently skips a hook unless this hash of it is recorded under its position.
fn hash(group: &Value) -> Value {
    let mut identity = group.clone();
    identity["event_name"] = "pre_tool_use".into();
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string()))).into()
}

fn trust_prefix(file: &Path) -> String {
    format!("{}:pre_tool_use:", file.display())
}

/// The user's later hooks move up one place, and would lose their trust if it did not move with them.
fn close_gap_in_trust(document: &mut dyn Document, file: &Path, gap: usize, count: usize) -> Result<(), Problem> {
    let state = document.get(&["hooks", "state"]);
    let prefix = trust_prefix(file);
    for at in gap..count {
        for (key, trust) in state.as_object().into_iter().flatten() {
            let Some(handler) = key.strip_prefix(&format!("{prefix}{at}:")) else { continue };
            document.remove(&["hooks", "state", key]);
            if at > gap {
                document.set(&["hooks", "state", &format!("{prefix}{}:{handler}", at - 1)], trust)?;
            }
        }
    }
    Ok(())
}
