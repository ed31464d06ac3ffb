//! Tommy's entry in a host's list of MCP servers.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{
    documents::{self, Document, Problem, yaml},
    hosts::{Host, Shape},
};

const NAME: &str = "tommy";
pub(super) const LEAN_GROUPS: &str = "lean";
/// The groups that hold the tools which the skills name.
pub(super) const FULL_GROUPS: &str = "core,routing,swarm,delegate";
/// The least that Continue accepts.
pub(super) const EMPTY_CONTINUE_CONFIG: &str = "name: Local Config\nversion: 1.0.0\nschema: v1\n";

/// How a host is to start Tommy's programs.
pub(super) struct Programs {
    pub tommy: PathBuf,
    pub mcp: PathBuf,
    /// Set only if Tommy's home is not the default one.
    pub tommy_home: Option<PathBuf>,
}

/// The entry, or null.
pub(super) fn entry(host: &Host, text: &str) -> Result<Value, Problem> {
    match host.shape {
        Shape::Continue => yaml::item(text, host.key, NAME),
        Shape::Usual | Shape::OpenCode => Ok(documents::parse(&host.file, text)?.get(&[host.key, NAME])),
    }
}

pub(super) fn program(entry: &Value) -> Option<&str> {
    entry["command"].as_str().or(entry["command"][0].as_str())
}

/// The value of the entry's `--tools`.
pub(super) fn tool_groups(entry: &Value) -> Option<&str> {
    let lists = [&entry["command"], &entry["args"]].into_iter().filter_map(Value::as_array);
    let mut words = lists.flatten().filter_map(Value::as_str).skip_while(|word| !word.starts_with("--tools"));
    words.next()?.strip_prefix("--tools=").or_else(|| words.next())
}

/// Adds or updates Tommy's entry. Whatever the user has added to an earlier entry stays.
pub(super) fn register(host: &Host, text: &str, programs: &Programs, groups: &str) -> Result<String, Problem> {
    let old = entry(host, text)?;
    let new = updated(host, &old, programs, groups)?;
    if new == old {
        return Ok(text.to_owned());
    }
    if host.shape == Shape::Continue {
        let text = if text.trim().is_empty() { EMPTY_CONTINUE_CONFIG } else { text };
        return yaml::with_item(text, host.key, NAME, Some(&new));
    }
    let mut document = documents::parse(&host.file, text)?;
    patch(&mut *document, &[host.key, NAME], &old, &new)?;
    Ok(document.text())
}

pub(super) fn unregister(host: &Host, text: &str) -> Result<String, Problem> {
    if entry(host, text)?.is_null() {
        return Ok(text.to_owned());
    }
    if host.shape == Shape::Continue {
        return yaml::with_item(text, host.key, NAME, None);
    }
    let mut document = documents::parse(&host.file, text)?;
    document.remove(&[host.key, NAME]);
    Ok(document.text())
}

fn updated(host: &Host, old: &Value, programs: &Programs, groups: &str) -> Result<Value, Problem> {
    let mut entry = match old {
        Value::Null if host.shape == Shape::Continue => json!({ "name": NAME }),
        Value::Null => json!({}),
        Value::Object(_) => old.clone(),
        _ => return Err(format!("the entry `{NAME}` is not an object")),
    };
    let mcp = json!(programs.mcp.to_string_lossy());
    let list = |key: &str| old[key].as_array().map_or(&[][..], Vec::as_slice);
    let new_groups = if tool_groups(old) == Some(groups) { None } else { Some(groups) };
    let arguments = |old: &[Value]| arguments(old, new_groups);
    let variables = if host.shape == Shape::OpenCode {
        entry["command"] = [vec![mcp], arguments(list("command").get(1..).unwrap_or_default())].concat().into();
        "environment"
    } else {
        entry["command"] = mcp;
        entry["args"] = arguments(list("args")).into();
        "env"
    };
    match (&programs.tommy_home, &old[variables]) {
        (Some(home), Value::Null | Value::Object(_)) => entry[variables]["TOMMY_HOME"] = json!(home.to_string_lossy()),
        (Some(_), _) => return Err(format!("`{variables}` of the entry `{NAME}` is not an object")),
        (None, _) => {}
    }
    for (key, value) in host.defaults.as_object().into_iter().flatten().filter(|(key, _)| old[key].is_null()) {
        entry[key] = value.clone();
    }
    Ok(entry)
}

/// Keeps Tommy's own flags. The others were for a launcher, such as `uvx`, or were tommy-orchestrator's `--mcp`.
fn arguments(old: &[Value], new_groups: Option<&str>) -> Vec<Value> {
    const WITH_VALUE: [&str; 4] = ["--tools", "--conf", "--project", "-p"];
    const SWITCHES: [&str; 2] = ["--ask-permissions", "--no-memnos-check"];
    let words: Vec<&str> = old.iter().filter_map(Value::as_str).collect();
    let is_ours = |at: usize| {
        let flag = words[at].split('=').next().unwrap_or_default();
        WITH_VALUE.contains(&flag) || SWITCHES.contains(&flag) || at > 0 && WITH_VALUE.contains(&words[at - 1])
    };
    let is_replaced =
        |at: usize| new_groups.is_some() && (words[at].starts_with("--tools") || at > 0 && words[at - 1] == "--tools");
    let mut kept: Vec<&str> =
        (0..words.len()).filter(|&at| is_ours(at) && !is_replaced(at)).map(|at| words[at]).collect();
    if let Some(groups) = new_groups {
        kept.extend(["--tools", groups]);
    }
    kept.into_iter().map(Value::from).collect()
}

/// Touches only what differs, so that comments inside the entry survive too.
fn patch(document: &mut dyn Document, path: &[&str], old: &Value, new: &Value) -> Result<(), Problem> {
    match new {
        _ if new == old => Ok(()),
        Value::Object(members) => {
            members.iter().try_for_each(|(key, value)| patch(document, &[path, &[key]].concat(), &old[key], value))
        }
        _ => document.set(path, new),
    }
}
