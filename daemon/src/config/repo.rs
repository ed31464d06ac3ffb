//! A repository's tommy.yaml: where it is, and what makes it valid.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tommy_proto::{Result, text::one_line};

use super::{lists, yaml::Document};

const TOP_LEVEL: [&str; 10] = [
    "tommy",
    "project",
    "memnos",
    "design_docs",
    "corpus",
    "agents",
    "merge_gate",
    "wave_limit",
    "handoff_hop_limit",
    "env",
];

/// The nearest one at or above `dir`, without leaving the repository.
pub fn find(dir: &Path) -> Option<PathBuf> {
    for dir in dir.ancestors() {
        let path = dir.join("tommy.yaml");
        if path.is_file() {
            return Some(path);
        }
        if dir.join(".git").exists() {
            break;
        }
    }
    None
}

pub fn parse(path: &Path, text: &str) -> Result<Document> {
    let yaml = Document::parse(path, text)?;
    if let Some(key) = yaml.root.keys().find(|key| !TOP_LEVEL.contains(&key.to_ascii_lowercase().as_str())) {
        return Err(yaml.problem(key, format!("unknown top-level key `{}`", one_line(key, 60))).next(advice(key)));
    }
    match yaml.find("tommy.version")? {
        Some(version) if version.as_u64() == Some(1) => Ok(yaml),
        Some(_) => Err(yaml.problem("tommy.version", "tommy.version must be the number 1, without quotes")),
        None => Err(yaml.problem("tommy", "tommy.version is missing").next("add `tommy: {version: 1}`")),
    }
}

fn advice(key: &str) -> String {
    match key {
        "platform" => "remove it: Tommy works the same with any code host or tracker".into(),
        "peer_approver" => "remove it: approvals belong in your code host's branch rules".into(),
        "scheduler" => "remove it: start `tommy run` from cron or a systemd timer".into(),
        "harness" => "move it under `agents:`, or set HARNESS in your own tommy.conf".into(),
        "verify" | "setup" | "copy" | "version" => "move it under `tommy:`".into(),
        _ => format!("the top-level keys are {}", TOP_LEVEL.join(", ")),
    }
}

/// `env`, as pairs of a variable and the name of its secret.
pub fn secrets(yaml: &Document) -> Result<Vec<(String, String)>> {
    let references = match yaml.find("env")? {
        None => return Ok(Vec::new()),
        Some(Value::Object(references)) => references,
        Some(_) => return Err(yaml.problem("env", "env must hold `VAR: secret://NAME` pairs")),
    };
    let pairs = references.iter().map(|(variable, reference)| {
        reference.as_str().and_then(|reference| lists::secret(variable, reference)).ok_or_else(|| {
            // Someone who writes `- VAR=value` has put the value in the key.
            let name = if lists::is_variable(variable) { variable } else { "entry" };
            yaml.problem(&format!("env.{variable}"), format!("env.{name} must have the form `VAR: secret://NAME`"))
                .next("store the value with `memnos secret set NAME`; if a real one was committed, replace it")
        })
    });
    pairs.collect()
}

/// `tommy.verify`, as pairs of a name and a command.
pub fn checks(yaml: &Document) -> Result<Vec<(String, String)>> {
    let command = |value: &Value| value.as_str().filter(|command| !command.trim().is_empty()).map(str::to_owned);
    let checks = match yaml.find("tommy.verify")? {
        None => Some(Vec::new()),
        Some(Value::Object(named)) => named.iter().map(|(name, value)| Some((name.clone(), command(value)?))).collect(),
        Some(value) => command(value).map(|command| vec![("default".to_owned(), command)]),
    };
    checks.ok_or_else(|| {
        yaml.problem("tommy.verify", "tommy.verify must be a command, or `name: command` pairs")
            .next("put quotes around a command that YAML reads as something else, such as \"true\"")
    })
}
