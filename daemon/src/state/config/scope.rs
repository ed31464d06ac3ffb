//! Where a call applies: its folder, its project and the settings in force there.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tommy_proto::{Caller, Code, Error, Result, ops::config::ProjectEntry, text::one_line};

use super::{
    Config,
    approvals::{self, Approval},
    conf::Line,
    file::{expand_home, read_text},
    repo::{self, RepoFile},
    resolve::UserFiles,
    yaml::Document,
};
use crate::{
    base::{
        disk,
        redact::Redactor,
        service::{Context, Core},
    },
    state::project::{self, Location, Project},
};

const TRUST_IT: &str = "read it, then run `tommy trust` in that folder";

#[derive(Clone)]
pub struct Scope {
    pub core: Core,
    pub caller: Arc<Caller>,
    /// The folder to work in, without symlinks.
    pub dir: PathBuf,
    pub project: Project,
    pub config: Config,
    /// The digest of the tommy.yaml that `config` was read from.
    pub(super) digest: String,
}

impl Scope {
    /// The caller's folder, or the one that its `--project` names.
    pub async fn of(cx: &Context) -> Result<Self> {
        Self::at(cx, "").await
    }

    /// A workspace that the caller names. An empty one is the same as `of`.
    pub async fn at(cx: &Context, workspace: &str) -> Result<Self> {
        Self::with_yaml(cx, Path::new(workspace), None).await
    }

    /// `at`, reading the given tommy.yaml instead of the nearest.
    pub async fn with_yaml(cx: &Context, workspace: &Path, yaml: Option<&Path>) -> Result<Self> {
        let FromDisk { conf, config_yaml, dir, location, repo_file, is_sensitive_above } =
            FromDisk::read(cx, workspace, yaml)?;
        let files = UserFiles { paths: &cx.core.paths, caller: &cx.caller, conf, config_yaml };
        let project = project::identify(&cx.core, location).await?;
        let digest = repo_file.as_ref().map(RepoFile::digest).unwrap_or_default();
        let approvals = approvals::of_project(&cx.core, &project.id).await?;
        let trusted = approvals.iter().any(|approval| approval.digest == digest);
        let mut config = files.resolve(repo_file.as_ref(), trusted)?;
        match is_sensitive_above {
            Ok(true) => config.force_switch("tommy.sensitive", true),
            Ok(false) => {}
            Err(error) => config.guard_error = Some(error),
        }
        let mut scope = Self { core: cx.core.clone(), caller: cx.caller.clone(), dir, project, config, digest };
        if !trusted
            && scope.config.yaml_error.is_none()
            && let Some(earlier) = approvals.iter().find(|approval| scope.is_covered_by(approval))
        {
            scope.config.keep_trusted_guards(&earlier.guards);
        }
        Ok(scope)
    }

    /// Whether the settings would come from the approved file, had it not been changed or deleted.
    fn is_covered_by(&self, approval: &Approval) -> bool {
        let Some(folder) = &approval.folder else { return true };
        self.dir.starts_with(self.project.root.join(folder)) && folder.starts_with(self.yaml_folder())
    }

    /// The folder of tommy.yaml, from the top of the project.
    pub(crate) fn yaml_folder(&self) -> &Path {
        let dir = self.config.yaml_path.as_deref().and_then(Path::parent);
        dir.and_then(|dir| dir.strip_prefix(&self.project.root).ok()).unwrap_or(Path::new(""))
    }

    /// The same, with more in the caller's environment.
    pub(crate) fn with_variables(&self, variables: Vec<(String, String)>) -> Self {
        let mut caller = Caller::clone(&self.caller);
        for (name, value) in variables {
            caller.process.env.set(name, value);
        }
        Self { caller: Arc::new(caller), ..self.clone() }
    }

    /// The `PROJECTS` entry that the caller selected.
    pub fn active_project(&self) -> Option<&ProjectEntry> {
        let key = self.caller.project.as_ref()?;
        self.config.projects.iter().find(|entry| &entry.key == key)
    }

    /// Knows the secrets in the caller's environment, and the memnos token.
    pub fn redactor(&self) -> Redactor {
        Redactor::for_env(&self.caller.process.env).with(self.config.memnos_token.clone())
    }

    pub fn show_warnings(&self, cx: &Context) {
        for warning in self.config.warnings() {
            cx.warn(warning);
        }
    }

    /// Refuses a run that would lack a guard or a secret, or take its lease where no teammate looks.
    pub fn check_launchable(&self, has_ticket: bool) -> Result<()> {
        let config = &self.config;
        config.check_readable()?;
        if let Some(error) = &config.secrets_error {
            return Err(error.clone());
        }
        let request = if config.ignores("env") {
            "asks for secrets"
        } else if has_ticket && config.withholds_namespace {
            "names the namespace that tickets are held in"
        } else {
            return Ok(());
        };
        let path = config.yaml_path.as_deref().unwrap_or(&self.dir).display();
        Err(Error::new(Code::Refused, format!("{path} {request}, but is not trusted")).next(TRUST_IT))
    }

    /// Refuses unattended work that would go without a guard which the user once trusted.
    pub(crate) fn check_trust_holds(&self) -> Result<()> {
        if self.config.lapsed_guards.is_empty() {
            return Ok(());
        }
        let path = self.config.yaml_path.clone().unwrap_or_else(|| "tommy.yaml".into());
        let lapsed = self.config.lapsed_guards.join(", ");
        let message = format!("{} has changed since you trusted it, which affects {lapsed}", path.display());
        Err(Error::new(Code::Refused, message).next(TRUST_IT))
    }
}

/// All that a scope needs from the disk.
struct FromDisk {
    conf: Vec<Line>,
    config_yaml: Option<Document>,
    dir: PathBuf,
    location: Location,
    repo_file: Option<RepoFile>,
    is_sensitive_above: Result<bool>,
}

impl FromDisk {
    /// It takes one trip to another thread, since every hook comes through here.
    fn read(cx: &Context, workspace: &Path, yaml: Option<&Path>) -> Result<Self> {
        let cx = cx.clone();
        let workspace = workspace.to_owned();
        let yaml = yaml.map(Path::to_owned);
        disk::read(&cx.caller.cwd.as_path().join(&workspace), move || {
            let files = UserFiles::read(&cx.core.paths, &cx.caller)?;
            let dir = choose_dir(&cx, &files, &workspace)?;
            let location = project::locate(&dir)?;
            let repo_file = match yaml {
                Some(path) => Some(RepoFile { text: Ok(read_text(&path)?), path: path.canonicalize()? }),
                None => repo::find(&dir),
            };
            let is_sensitive_above =
                repo_file.as_ref().map_or(Ok(false), |file| repo::is_sensitive_above(&file.path, &location.root));
            Ok(Self { conf: files.conf, config_yaml: files.config_yaml, dir, location, repo_file, is_sensitive_above })
        })
    }
}

fn choose_dir(cx: &Context, files: &UserFiles, workspace: &Path) -> Result<PathBuf> {
    let workspace = workspace.to_str().map_or(workspace.into(), |text| expand_home(text, cx.core.paths.user_home()));
    let base = match &cx.caller.project {
        Some(key) => project_dir(&files.projects()?.0, key)?,
        None => cx.caller.cwd.as_path().to_owned(),
    };
    if !base.is_absolute() && !workspace.is_absolute() {
        return Err(Error::new(Code::NotFound, "the current folder no longer exists").next("change to one that does"));
    }
    let wanted = if workspace.as_os_str().is_empty() { base.clone() } else { base.join(&workspace) };
    let dir = real_folder(&wanted).ok_or_else(|| {
        Error::new(Code::NotFound, format!("the workspace {} is not a folder that exists", wanted.display()))
    })?;
    if cx.caller.is_mcp() && wanted != base && !model_may_enter(cx.caller.cwd.as_path(), &files.projects()?.0, &dir) {
        return Err(Error::new(Code::Refused, format!("the workspace {} is outside this project", dir.display()))
            .next("the user can add it to PROJECTS in tommy.conf"));
    }
    Ok(dir)
}

fn project_dir(projects: &[ProjectEntry], key: &str) -> Result<PathBuf> {
    let Some(entry) = projects.iter().find(|entry| entry.key == key) else {
        let keys: Vec<&str> = projects.iter().map(|entry| entry.key.as_str()).collect();
        let known = if keys.is_empty() { "PROJECTS in tommy.conf is empty".into() } else { keys.join(", ") };
        let next = match key.contains(char::is_whitespace) {
            true => "-p selects a project; for a task use `tommy run TASK`, or `tommy -- -p TASK` to pass -p on",
            false => "`tommy --list-projects` shows them, and PROJECTS in tommy.conf sets them",
        };
        return Err(
            Error::new(Code::Usage, format!("unknown project `{}` (known: {known})", one_line(key, 60))).next(next)
        );
    };
    let folder = entry.path.clone();
    disk::read(&entry.path, move || Ok(real_folder(&folder)))?.ok_or_else(|| {
        Error::new(Code::Config, format!("the folder of project {key}, {}, does not exist", entry.path.display()))
            .next("correct PROJECTS in tommy.conf")
    })
}

fn real_folder(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|real| real.is_dir())
}

/// A model stays within the repository that it was started in and those that the user has listed.
fn model_may_enter(cwd: &Path, projects: &[ProjectEntry], dir: &Path) -> bool {
    let Ok(own) = project::locate(cwd) else { return false };
    // A desktop app starts its servers outside any repository, so it has nothing but names to go by.
    if own.common_dir.is_none() {
        return true;
    }
    let repository = project::locate(dir).ok().and_then(|location| location.common_dir);
    let holds = |root: &Path| {
        real_folder(root).is_some_and(|root| dir.starts_with(root))
            || repository.is_some() && project::locate(root).is_ok_and(|listed| listed.common_dir == repository)
    };
    holds(&own.root) || projects.iter().any(|entry| holds(&entry.path))
}
