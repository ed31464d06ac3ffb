//! The layer that lists the user's MCP servers. Arguments, URLs and values are left out, since they carry keys.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use tommy_proto::{Result, text::one_line};

use super::introspect::{self, Server};
use crate::state::config::{self, Scope};

/// Limit (settings): Tools of one MCP server in the prompt. The rest are counted.
const MOST_TOOLS_SHOWN: usize = 60;

pub(super) async fn describe(scope: &Scope, warn: &(dyn Fn(String) + Sync)) -> String {
    let mut servers = BTreeMap::new();
    for path in locations(scope.core.paths.user_home()).iter().rev() {
        match read(path) {
            Ok(found) => servers.extend(found),
            Err(error) => warn(format!("MCP servers left out of the prompt: {}", error.message)),
        }
    }
    if servers.is_empty() {
        return String::new();
    }
    let entries = join_all(servers.iter().map(|(name, server)| entry(scope, name, server))).await.join("\n");
    format!(
        "## MCP servers on this machine\n\nThe user has set these up. You can call only those that are among your \
         own tools.\n\n{}",
        scope.redactor().redact(&entries)
    )
}

/// Where two name the same server, the earlier wins.
fn locations(home: &Path) -> [PathBuf; 3] {
    [
        home.join(".claude/claude_desktop_config.json"),
        home.join("Library/Application Support/Claude/claude_desktop_config.json"),
        "/etc/claude/mcp_servers.json".into(),
    ]
}

fn read(path: &Path) -> Result<Vec<(String, Server)>> {
    let Some(text) = config::read_optional(path)?.filter(|text| !text.trim().is_empty()) else { return Ok(Vec::new()) };
    let file: Value =
        serde_json::from_str(&text).map_err(|error| config::problem_at(path, error.line(), "invalid JSON"))?;
    let entries = file["mcpServers"].as_object().into_iter().flatten().filter(|(_, entry)| entry["disabled"] != true);
    Ok(entries.filter_map(|(name, entry)| Some((name.clone(), Server::deserialize(entry).ok()?))).collect())
}

async fn entry(scope: &Scope, name: &str, server: &Server) -> String {
    let mut entry = format!("- {}", one_line(name, 80));
    // A whole command line is sometimes written where only the program belongs.
    let Some(program) = server.command.split_whitespace().next() else { return entry + " (remote)" };
    entry += &format!(": `{}`", one_line(program, 200));
    if !server.env.is_empty() {
        let names: Vec<&str> = server.env.keys().map(String::as_str).collect();
        entry += &format!(" (env: {})", one_line(&names.join(", "), 400));
    }
    if !scope.config.mcp_introspect {
        return entry;
    }
    let Some(tools) = introspect::tools(scope, server).await else {
        return entry + "\n  - (it did not list its tools)";
    };
    let redactor = scope.redactor().with(server.env_values().map(|(_, value)| value));
    for tool in tools.iter().take(MOST_TOOLS_SHOWN) {
        let description = redactor.redact(tool.description.as_deref().unwrap_or_default());
        entry += &format!("\n  - {}: {}", one_line(&tool.name, 80), one_line(&description, 120));
    }
    if tools.len() > MOST_TOOLS_SHOWN {
        entry += &format!("\n  - (and {} more)", tools.len() - MOST_TOOLS_SHOWN);
    }
    entry
}
