//! Commands that show and change settings, trust a project and install the user's files.

mod install;
mod projects;
mod released;
mod set;
mod show;
mod trust;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

pub use install::install;
pub use projects::list_projects;
pub use released::{Action, Command, run};
use serde_json::Value;
use tommy_proto::{IoContext, OsText, Result};
pub use trust::offer_trust;

use crate::cli::Cli;

#[derive(clap::Subcommand)]
pub(super) enum Verb {
    /// Show or change the settings
    #[command(subcommand, after_help = "Examples:\n  tommy config show\n  tommy config set HARNESS codex")]
    Config(ConfigVerb),
    Trust(trust::Args),
}

#[derive(clap::Subcommand)]
pub(super) enum ConfigVerb {
    Show(show::Args),
    Set(set::Args),
}

pub(super) fn run_verb(cli: &Cli, verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Config(ConfigVerb::Show(args)) => show::run(cli, args),
        Verb::Config(ConfigVerb::Set(args)) => set::run(cli, args),
        Verb::Trust(args) => trust::run(cli, args),
    }
}

/// The flags that choose whose settings a command reads.
#[derive(clap::Args)]
pub struct Place {
    /// Read this file instead of the nearest tommy.yaml
    #[arg(long, value_name = "PATH")]
    tommy_yaml: Option<PathBuf>,
    /// Work in this folder instead of the current one
    #[arg(long, value_name = "PATH")]
    root: Option<PathBuf>,
}

impl Place {
    pub fn tommy_yaml(&self) -> Result<Option<OsText>> {
        self.tommy_yaml.as_deref().map(absolute).transpose()
    }

    pub fn root(&self) -> Result<Option<OsText>> {
        self.root.as_deref().map(absolute).transpose()
    }
}

fn absolute(path: &Path) -> Result<OsText> {
    Ok(std::path::absolute(path).doing("find", path)?.into())
}

/// A setting's value as a person would write it.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
