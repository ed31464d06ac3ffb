//! What Tommy knows of one harness. Built-in profiles and drop-ins share this schema.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use tommy_proto::{
    Env, Extended, OsText,
    ops::{routing::Tier, session::Mode},
};

use super::{
    command_line::{CommandLine, Purpose},
    driver::{acp, plain},
    template::Argument,
};
use crate::base::platform;
use crate::knowledge::journal::Format;

/// The keys that tommy-orchestrator knows.
pub(super) const ORIGINAL_KEYS: [&str; 5] =
    ["binary", "launch_template", "supports_tools", "supports_mcp", "description"];

#[derive(Debug, Clone, Deserialize)]
pub struct Profile {
    /// The name of its table.
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub supports_tools: bool,
    #[serde(default)]
    pub supports_mcp: bool,
    /// Lower is cheaper.
    #[serde(default = "default_cost_rank")]
    pub cost_rank: u32,
    /// The user declares that nothing it is given leaves this machine.
    #[serde(default)]
    pub local: bool,
    /// Tommy reports that it is installed, but cannot start it.
    #[serde(default)]
    pub detect_only: bool,
    /// How to get it.
    pub install: Option<String>,
    /// The lowest version that Tommy is known to work with.
    pub(crate) min_version: Option<String>,
    binary: Option<String>,
    /// Below the home folder. Any of them shows that a detect-only harness is installed.
    #[serde(default)]
    detect_paths: Vec<PathBuf>,
    #[serde(default)]
    models: BTreeMap<Tier, String>,
    /// Arguments that make it print its models.
    pub(super) list_models: Option<Vec<String>>,
    pub(super) launch_template: Option<Vec<String>>,
    pub(super) hooks: Option<HookDialect>,
    pub(super) control_channel: Option<bool>,
    pub(super) transcript: Option<Format>,
    pub(super) transcript_file: Option<String>,
    pub(super) usage_file: Option<String>,
    /// For both forms. A table or list is written as JSON.
    #[serde(default)]
    pub(super) env: BTreeMap<String, Value>,
    /// Written below the run's own folder. A table or list is written as JSON.
    #[serde(default)]
    pub(super) files: BTreeMap<String, Value>,
    pub(super) command_line: Option<CommandLine>,
    interactive: Option<Form>,
    headless: Option<Form>,
    /// For a harness whose usual headless form cannot be kept from writing.
    pub(super) headless_read_only: Option<Form>,
    #[serde(flatten)]
    pub(super) unknown: BTreeMap<String, Value>,
}

/// One way to start a harness.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Form {
    /// In place of the profile's binary.
    pub binary: Option<String>,
    pub args: Vec<Argument>,
    pub env: BTreeMap<String, Value>,
    pub permissions: BTreeMap<Permissions, Grant>,
    pub driver: DriverKind,
    pub plain: plain::Options,
    pub acp: Extended<acp::Options, MoreAcpOptions>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct MoreAcpOptions {
    pub commands_are_prompts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Permissions {
    Ask,
    Skip,
    ReadOnly,
}

/// What puts a harness into one permission mode.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Grant {
    pub args: Vec<Argument>,
    pub env: BTreeMap<String, Value>,
    /// An ACP session mode.
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DriverKind {
    #[default]
    Plain,
    Claude,
    Codex,
    Acp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum HookDialect {
    Claude,
    Codex,
}

impl Profile {
    pub fn binary(&self) -> &str {
        self.binary.as_deref().unwrap_or(&self.name)
    }

    pub fn is_installed(&self, env: &Env) -> bool {
        let is_in_home = |path: &PathBuf| env.get_os("HOME").is_some_and(|home| Path::new(home).join(path).exists());
        let is_on_path = || self.detect_paths.is_empty() && platform::find_program(self.binary(), env, None).is_some();
        self.detect_paths.iter().any(is_in_home) || is_on_path()
    }

    /// Whether it is installed, and Tommy knows how to start it.
    pub fn is_launchable(&self, env: &Env) -> bool {
        !self.detect_only && self.is_installed(env)
    }

    /// `None` leaves the choice to the harness.
    pub fn model(&self, tier: Tier) -> Option<&str> {
        self.models.get(&tier).map(String::as_str).filter(|model| !model.is_empty())
    }

    /// Whether Tommy drives its headless runs, and so knows that the end of a turn is the end of the work.
    pub(crate) fn speaks_a_protocol(&self) -> bool {
        self.form(Mode::Headless).is_some_and(|form| form.driver != DriverKind::Plain)
    }

    /// Whether it can continue one of its own conversations. If not, it goes on from the journal.
    pub fn can_resume(&self, mode: Mode) -> bool {
        self.form(mode).is_some_and(|form| {
            matches!(form.driver, DriverKind::Codex | DriverKind::Acp)
                || form.args.iter().flat_map(Argument::words).any(|word| word.contains("{resume}"))
        })
    }

    /// What the harness would do with these arguments of the user's.
    pub(crate) fn purpose(&self, args: &[OsText], has_terminal: bool) -> Purpose {
        // A harness with no `command_line` table may not need a terminal, so the lack of one changes nothing.
        let Some(command_line) = &self.command_line else { return CommandLine::default().purpose(args) };
        match command_line.purpose(args) {
            Purpose::Conversation if !has_terminal => Purpose::OneShot,
            purpose => purpose,
        }
    }

    /// Whether these arguments go on with a conversation, given its id and whether it ran in the folder of the call.
    pub(crate) fn continues(&self, args: &[OsText], native_id: Option<&str>, is_here: bool) -> bool {
        let Some(command_line) = &self.command_line else { return false };
        command_line.reopens(args, native_id) || is_here && command_line.reopens_latest(args)
    }

    /// The folder that these arguments tell the harness to work in.
    pub(crate) fn folder(&self, args: &[OsText]) -> Option<PathBuf> {
        self.command_line.as_ref()?.folder(args)
    }

    pub(crate) fn headless_driver(&self) -> DriverKind {
        self.headless.as_ref().map_or(DriverKind::Plain, |form| form.driver)
    }

    /// `None` means that the launch template is used.
    pub(super) fn form(&self, mode: Mode) -> Option<&Form> {
        match mode {
            Mode::Interactive => self.interactive.as_ref(),
            Mode::Headless => self.headless.as_ref(),
        }
    }
}

/// Lies between the built-in ranks, so that a harness of unknown cost is neither preferred nor avoided.
fn default_cost_rank() -> u32 {
    50
}
