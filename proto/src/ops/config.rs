//! Showing settings, trusting a project and installing the user's files.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{OsText, op};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Show {
    /// The folder to show the settings of.
    pub root: Option<OsText>,
    /// An absolute path, read instead of the nearest tommy.yaml.
    pub tommy_yaml: Option<OsText>,
}
op!(Show, "config.show" => Shown);

#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    /// The settings that tommy.yaml and `TOMMY_CFG_*` can override.
    pub fields: BTreeMap<String, Field>,
    /// What tommy.yaml would change if it were trusted.
    pub ignored: Vec<Change>,
    /// All other settings, by their keys.
    pub settings: BTreeMap<String, Field>,
    pub tommy_yaml_path: Option<String>,
    pub trusted: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Field {
    pub source: Source,
    pub value: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[serde(rename = "tommy.conf")]
    Conf,
    #[serde(rename = "config.yaml")]
    ConfigYaml,
    #[serde(rename = "tommy.yaml")]
    TommyYaml,
    Env,
    Flag,
    #[serde(other)]
    Default,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    pub key: String,
    pub from: Value,
    pub to: Value,
}

/// Changes one setting in tommy.conf, or in the caller's `--conf` file. It has no `Debug` form, as it may hold a token.
#[derive(Serialize, Deserialize)]
pub struct Set {
    pub key: String,
    pub value: String,
}
op!(Set, "config.set" => Saved);

#[derive(Debug, Serialize, Deserialize)]
pub struct Saved {
    pub key: String,
    /// As `config show` gives it, so without a token.
    pub value: Value,
    pub path: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListProjects {}
op!(ListProjects, "config.list_projects" => Vec<ProjectEntry>);

/// An entry of `PROJECTS`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectEntry {
    pub key: String,
    pub name: String,
    pub jira: String,
    pub path: PathBuf,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetTrust {}
op!(GetTrust, "config.get_trust" => TrustState);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    /// The version that the user was shown. Any other is refused.
    pub digest: Option<String>,
}
op!(Trust, "config.trust" => TrustState);

/// Withdraws trust from every version of the project's tommy.yaml.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RevokeTrust {}
op!(RevokeTrust, "config.revoke_trust" => TrustState);

#[derive(Debug, Serialize, Deserialize)]
pub struct TrustState {
    pub trusted: bool,
    pub project_root: String,
    pub tommy_yaml_path: Option<String>,
    pub digest: String,
    /// The settings that depend on trust.
    pub changes: Vec<Change>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Install {
    /// Replace files that the user has edited, and keep a copy of each.
    pub force: bool,
}
op!(Install, "config.install" => Installed);

#[derive(Debug, Serialize, Deserialize)]
pub struct Installed {
    pub files: Vec<InstalledFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InstalledFile {
    pub path: String,
    pub action: InstallAction,
    /// Where the replaced content went.
    pub backup: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallAction {
    Created,
    Updated,
    UpToDate,
    /// It has been edited.
    Kept,
}
