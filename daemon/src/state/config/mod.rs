//! Settings from tommy.conf, config.yaml, tommy.yaml and the environment. They are read afresh for each call.

mod approvals;
pub(crate) mod assets;
mod conf;
pub(crate) mod edit;
mod file;
mod glob;
mod guards;
pub(crate) mod install;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod lists;
mod reader;
mod repo;
mod resolve;
mod scope;
pub(crate) mod sections;
mod show;
mod trust;
mod typos;
mod value;
mod yaml;

use std::{path::PathBuf, time::Duration};

pub use file::{decode, expand_home, inside, problem_at, read_optional, read_text, replace_file};
pub(crate) use glob::glob;
pub use reader::Reader;
pub use scope::Scope;
use tommy_proto::{Caller, Error, Paths, Result, ops::config::ProjectEntry};
pub use value::ConfValue;
pub(crate) use yaml::yaml_value;

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    approvals: approvals::Cache,
}

pub fn routes(routes: &mut Routes) {
    routes.add(show::handle_show).add(show::handle_list_projects).add(assets::handle_install);
    routes.add(trust::handle_get).add(trust::handle_trust).add(trust::handle_revoke);
}

/// The settings in force. What an untrusted tommy.yaml may not change is already left out.
/// It holds a token, so it has no `Debug` form.
#[derive(Clone)]
pub struct Config {
    pub user: String,
    pub org: String,
    pub prompts_dir: PathBuf,
    /// Where journals go.
    pub tommy_ns: String,
    /// Its default is the same for everyone, so only a chosen one is fit for a shared server.
    pub tommy_ns_is_set: bool,
    pub default_ns: String,
    /// For the prompt and the journal. It never becomes a flag.
    pub default_model: String,
    pub harness: String,
    pub smart_routing: bool,
    pub mcp_introspect: bool,
    /// Already off under `--ask-permissions`.
    pub skip_permissions: bool,
    pub dispatch: bool,
    pub projects: Vec<ProjectEntry>,
    /// Each variable with the name of its secret, sorted by variable.
    pub secrets: Vec<(String, String)>,
    /// Without a trailing slash.
    pub memnos_url: Option<String>,
    pub memnos_token: Option<String>,
    pub yaml_path: Option<PathBuf>,
    /// Why none of tommy.yaml applies.
    pub yaml_error: Option<Error>,
    /// The user has run `tommy trust` on the project, with its tommy.yaml as it is now.
    pub trusted: bool,
    pub project_name: Option<String>,
    pub project_key: Option<String>,
    /// Only if tommy.yaml or the environment sets it.
    pub namespace: Option<String>,
    pub design_docs: Vec<String>,
    pub corpus_gate: bool,
    pub auto_ingest: bool,
    pub merge_gate: bool,
    /// 0 means no limit.
    pub wave_limit: u32,
    pub handoff_hop_limit: u32,
    /// Each check's name and command. A lone command is named `default`.
    pub checks: Vec<(String, String)>,
    pub(crate) check_turns: sections::checks::CheckTurns,
    pub setup: Option<String>,
    pub copy: Vec<String>,
    /// How long a rule's command may run.
    pub rule_timeout: Duration,
    /// How long a headless run waits for a command that its agent left running. 0 means no limit.
    pub(crate) background_timeout: Duration,
    /// A model turns each finished session into notes.
    pub(crate) distill: bool,
    /// `off`, `auto` or a command.
    pub(crate) notify: String,
    /// How long a turn has to take for its end to be notified.
    pub(crate) notify_after: Duration,
    pub(crate) isolate: sections::workspace::Isolate,
    pub session: sections::session::Settings,
    pub team: sections::team::Settings,
    pub routing: sections::routing::Settings,
    /// The tier that reviews cheap work which has passed its check.
    pub(crate) review: Option<tommy_proto::ops::routing::Tier>,
    pub(crate) quota: sections::quota::Settings,
    pub spend: sections::spend::Settings,
    pub swarm: sections::swarm::Settings,
    /// A malformed `SECRET_ENV`, which stops launches and nothing else.
    secrets_error: Option<Error>,
    /// A guard that may be hidden in another file: the user's own, or a tommy.yaml further up.
    guard_error: Option<Error>,
    /// tommy.yaml names a namespace that does not apply, because the file is untrusted.
    withholds_namespace: bool,
    /// The keys of the guards that tommy.yaml sets.
    guards: Vec<String>,
    /// The guards that it set when it was last trusted, and sets no longer.
    removed_guards: Vec<String>,
    /// The guards that were removed, and those that an edit has left without trust.
    lapsed_guards: Vec<String>,
    notes: reader::Notes,
}

impl Config {
    /// The user's own settings, outside any project.
    pub fn of_user(paths: &Paths, caller: &Caller) -> Result<Self> {
        resolve::UserFiles::read(paths, caller)?.resolve(None, false)
    }

    /// The namespace that the project's notes, rules and leases share.
    pub fn shared_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(&self.default_ns)
    }

    /// Whether tommy.yaml sets this dotted key and lacks the trust for it.
    pub fn ignores(&self, yaml_key: &str) -> bool {
        !self.trusted && self.notes.needs_trust.iter().any(|change| change.key == yaml_key)
    }

    /// Refuses to let work go to any model while a guard may be missing, because a file could not be understood.
    pub(crate) fn check_readable(&self) -> Result<()> {
        let Some(error) = self.yaml_error.as_ref().or(self.guard_error.as_ref()) else { return Ok(()) };
        let next = error.next.clone().unwrap_or("correct the file: nothing starts while a guard may be missing".into());
        Err(error.clone().next(next))
    }

    /// Guards that the user's own settings turn off. They are not worth repeating at every launch.
    pub(crate) fn remarks(&self) -> &[String] {
        &self.notes.remarks
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.notes.warnings.clone();
        let ignored: Vec<&str> = self.notes.needs_trust.iter().map(|change| change.key.as_str()).collect();
        if let Some(error) = &self.yaml_error {
            warnings.push(format!("none of tommy.yaml applies, because of {error}"));
        } else if let Some(path) = &self.yaml_path
            && !self.trusted
            && !ignored.is_empty()
        {
            let path = path.display();
            let ignored = ignored.join(", ");
            warnings.push(format!("{path} is not trusted, so Tommy ignores its {ignored}; `tommy trust` applies them"));
        }
        if !self.removed_guards.is_empty() {
            let removed = self.removed_guards.join(", ");
            warnings.push(format!("tommy.yaml had {removed} when you trusted it; `tommy trust` accepts the change"));
        }
        warnings
    }
}
