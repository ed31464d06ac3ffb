//! A repository's tommy.yaml: where it is, and what makes it valid.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tommy_proto::{Code, Error, Result, text::one_line};

use super::{lists, read_text, typos, yaml::Document};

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

/// Names that are given to the file by mistake.
const WRONG_NAMES: [&str; 2] = ["tommy.yml", ".tommy.yaml"];

/// A tommy.yaml as it was found.
pub(super) struct RepoFile {
    pub path: PathBuf,
    pub text: Result<String>,
}

impl RepoFile {
    /// The digest is of the decoded text, so that a checkout with other line ends stays trusted.
    pub(super) fn digest(&self) -> String {
        hex::encode(Sha256::digest(self.text.as_deref().unwrap_or_default()))
    }
}

/// The nearest tommy.yaml at or above `dir`, without leaving the repository.
pub(super) fn find(dir: &Path) -> Option<RepoFile> {
    for dir in dir.ancestors() {
        if let Some(file) = in_folder(dir) {
            return Some(file);
        }
        if dir.join(".git").exists() {
            break;
        }
    }
    None
}

/// Whether a tommy.yaml further up in the project than `nearest` marks it as sensitive, which no inner one can undo.
pub(super) fn is_sensitive_above(nearest: &Path, root: &Path) -> Result<bool> {
    for file in nearest.ancestors().skip(2).take_while(|dir| dir.starts_with(root)).filter_map(in_folder) {
        let yaml = parse(&file.path, &file.text?)?;
        if yaml.get("tommy.sensitive")? == Some(true) {
            return Ok(true);
        }
        if let Some(error) = typos::in_tommy_yaml(&yaml, &["tommy.sensitive"]) {
            return Err(error);
        }
    }
    Ok(false)
}

/// A broken link or a file with the wrong name counts too, since its guards must not be passed over.
fn in_folder(dir: &Path) -> Option<RepoFile> {
    let path = dir.join("tommy.yaml");
    if path.symlink_metadata().is_ok() {
        return Some(RepoFile { text: read_text(&path), path });
    }
    let is_ours = |text: String| text.lines().any(|line| line.starts_with("tommy:"));
    let mut misnamed = WRONG_NAMES.iter().map(|name| dir.join(name));
    let path = misnamed.find(|path| path.is_file() && read_text(path).is_ok_and(is_ours))?;
    let error = Error::new(Code::Refused, format!("{} has a name that Tommy does not read", path.display()));
    Some(RepoFile { text: Err(error.next("rename it to tommy.yaml")), path })
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Document> {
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
        "verify" | "sensitive" | "setup" | "copy" | "version" => "move it under `tommy:`".into(),
        _ => format!("the top-level keys are {}", TOP_LEVEL.join(", ")),
    }
}

/// `env`, as pairs of a variable and the name of its secret.
pub(super) fn secrets(yaml: &Document) -> Result<Vec<(String, String)>> {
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
pub(super) fn checks(yaml: &Document) -> Result<Vec<(String, String)>> {
    let command = |value: &Value| value.as_str().filter(|command| !command.trim().is_empty()).map(str::to_owned);
    let checks = match yaml.find("tommy.verify")? {
        Some(Value::Object(named)) if named.contains_key("sensitive") => {
            return Err(yaml
                .problem("tommy.verify.sensitive", "sensitive is indented as if it were a check")
                .next("put it directly under `tommy:`"));
        }
        None => Some(Vec::new()),
        Some(Value::Object(named)) => named.iter().map(|(name, value)| Some((name.clone(), command(value)?))).collect(),
        Some(value) => command(value).map(|command| vec![("default".to_owned(), command)]),
    };
    checks.ok_or_else(|| {
        yaml.problem("tommy.verify", "tommy.verify must be a command, or `name: command` pairs")
            .next("put quotes around a command that YAML reads as something else, such as \"true\"")
    })
}
