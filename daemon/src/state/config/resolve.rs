//! Decides every setting from the files and the environment: which layer wins, and what needs trust.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tommy_proto::{
    Caller, Code, Error, Paths, Result,
    ops::config::{ProjectEntry, Source},
    text::one_line,
};

use super::{
    ConfValue, Config, Reader,
    conf::{self, Line, SHOWN_IN_LOWER_CASE},
    file::{expand_home, expand_variables, read_optional},
    guards, lists,
    repo::{self, RepoFile},
    sections, typos,
    yaml::Document,
};

/// Limit (settings): Bytes in a project's name or key. It is cut.
const LONGEST_LABEL: usize = 200;

/// The user's own files, which apply in every project.
pub(super) struct UserFiles<'a> {
    pub paths: &'a Paths,
    pub caller: &'a Caller,
    pub conf: Vec<Line>,
    pub config_yaml: Option<Document>,
}

impl<'a> UserFiles<'a> {
    pub(super) fn read(paths: &'a Paths, caller: &'a Caller) -> Result<Self> {
        let read = |path: &Path| read_optional(path)?.map(|text| conf::parse(path, &text)).transpose();
        let mut conf = read(&paths.conf())?.unwrap_or_default();
        if let Some(extra) = &caller.conf {
            let extra = extra.as_path();
            conf.extend(read(extra)?.ok_or_else(|| {
                Error::new(Code::Config, format!("the --conf file {} does not exist", extra.display()))
                    .next("correct the path, or leave --conf out")
            })?);
        }
        let path = paths.config_yaml();
        let config_yaml = read_optional(&path)?.map(|text| Document::parse(&path, &text)).transpose()?;
        Ok(Self { paths, caller, conf, config_yaml })
    }

    /// `PROJECTS`, and a warning for each entry that was left out.
    pub(super) fn projects(&self) -> Result<(Vec<ProjectEntry>, Vec<String>)> {
        let line = self.reader(None, false).line("PROJECTS")?;
        Ok(line.map(|line| lists::projects(line, |path| self.path_in(line, path))).unwrap_or_default())
    }

    /// A broken tommy.yaml is reported in the result, and none of it applies. Any other fault is an error.
    pub(super) fn resolve(&self, repo_file: Option<&RepoFile>, trusted: bool) -> Result<Config> {
        let Some(RepoFile { path, text }) = repo_file else { return self.settings(&mut self.reader(None, trusted)) };
        let error = match text.as_ref().map_err(Error::clone).and_then(|text| repo::parse(path, text)) {
            Err(error) => error,
            Ok(yaml) => {
                let mut reader = self.reader(Some(&yaml), trusted);
                match self.settings(&mut reader) {
                    Err(error) if reader.tommy_yaml_failed => error,
                    done => return done.map(|config| Config { yaml_path: Some(path.clone()), ..config }),
                }
            }
        };
        let config = self.settings(&mut self.reader(None, false))?;
        Ok(Config {
            yaml_path: Some(path.clone()),
            yaml_error: Some(error),
            // The file may have been written to turn the bypass off.
            skip_permissions: false,
            ..config
        })
    }

    fn reader<'r>(&'r self, tommy_yaml: Option<&'r Document>, trusted: bool) -> Reader<'r> {
        Reader::new(&self.conf, self.config_yaml.as_ref(), tommy_yaml, trusted, &self.caller.process.env)
    }

    fn settings(&self, r: &mut Reader) -> Result<Config> {
        let default_ns = r.conf("DEFAULT_NS", "org:engineering".to_owned())?;
        let (namespace, namespace_source) =
            r.layered("namespace", "memnos.namespace", (default_ns.clone(), Source::Conf), never)?;
        if namespace.trim().is_empty() {
            return Err(r.invalid("memnos.namespace", "must not be empty"));
        }
        let (projects, warnings) = self.projects()?;
        r.notes.warnings.extend(warnings);
        r.note("PROJECTS", json!(projects), self.source_of("PROJECTS"));
        let (secrets, secrets_error) = match r.line("SECRET_ENV")?.map(lists::secrets).transpose() {
            Ok(secrets) => (secrets.unwrap_or_default(), None),
            Err(error) => (Vec::new(), Some(error)),
        };
        r.note("SECRET_ENV", references(&secrets), self.source_of("SECRET_ENV"));
        let yaml_dir = r.in_tommy_yaml(|yaml| Ok(yaml.path.parent().map(|dir| dir.display().to_string())))?;
        with_default(r, "project_git_root", "project.git_root", yaml_dir, always)?;
        let label = |text: Option<String>| text.map(|text| one_line(&text, LONGEST_LABEL));
        let mut config = Config {
            user: r.conf("TOMMY_USER", "developer".to_owned())?,
            org: r.conf("ORG", "org".to_owned())?,
            prompts_dir: self.prompts_dir(r)?,
            tommy_ns: r.conf("TOMMY_NS", "user:tommy".to_owned())?,
            tommy_ns_is_set: r.conf_value::<String>("TOMMY_NS")?.is_some(),
            default_ns,
            default_model: with_conf(r, "default_model", "agents.default_model", "claude-sonnet-4-5".into(), never)?,
            harness: with_conf(r, "harness", "agents.harness", "claude".into(), never)?,
            smart_routing: with_conf(r, "smart_routing", "agents.smart_routing", true, never)?,
            mcp_introspect: with_conf(r, "mcp_introspect", "agents.mcp_introspect", false, never)?,
            skip_permissions: with_conf(r, "skip_permissions", "agents.skip_permissions", false, |_, on| !on)?,
            dispatch: r.conf("DISPATCH", true)?,
            projects,
            secrets: with_yaml_secrets(r, secrets)?,
            memnos_url: memnos_url(r)?,
            memnos_token: memnos_token(r)?,
            yaml_path: None,
            yaml_error: None,
            trusted: r.is_trusted,
            project_name: label(with_default(r, "project_name", "project.name", None, always)?),
            project_key: label(with_default(r, "project_key", "project.key", None, always)?),
            namespace: (namespace_source != Source::Conf).then_some(namespace),
            design_docs: with_default(r, "design_docs", "design_docs", Vec::new(), never)?,
            corpus_gate: with_default(r, "corpus_gate", "corpus.corpus_gate", false, |_, on| *on)?,
            auto_ingest: with_default(r, "auto_ingest", "corpus.auto_ingest", false, never)?,
            merge_gate: with_default(r, "merge_gate", "merge_gate", false, |_, on| *on)?,
            wave_limit: with_default(r, "wave_limit", "wave_limit", 4, |now, limit| (1..=*now).contains(limit))?,
            handoff_hop_limit: hop_limit(r)?,
            checks: checks(r)?,
            check_turns: r.conf("CHECK_TURNS", sections::checks::CheckTurns::On)?,
            setup: r.trusted("setup", None)?,
            copy: r.trusted("copy", Vec::new())?,
            rule_timeout: r.conf("RULE_TIMEOUT", Duration::from_secs(600))?,
            session: sections::session::read(r)?,
            distill: r.conf("DISTILL", false)?,
            background_timeout: r.conf("BACKGROUND_TIMEOUT", Duration::from_secs(600))?,
            notify: r.conf("NOTIFY", "auto".to_owned())?,
            notify_after: r.conf("NOTIFY_AFTER", Duration::from_secs(30))?,
            isolate: r.conf("ISOLATE", sections::workspace::Isolate::Off)?,
            team: sections::team::read(r)?,
            routing: sections::routing::read(r)?,
            review: sections::routing::review(r)?,
            quota: sections::quota::read(r)?,
            spend: sections::spend::read(r)?,
            swarm: sections::swarm::read(r)?,
            secrets_error,
            guard_error: None,
            withholds_namespace: false,
            guards: r.in_tommy_yaml(guards::guards_in)?,
            removed_guards: Vec::new(),
            lapsed_guards: Vec::new(),
            notes: std::mem::take(&mut r.notes),
        };
        r.in_tommy_yaml(|yaml| typos::in_tommy_yaml(yaml, &typos::OF_PROJECT).map_or(Ok(()), Err))?;
        config.notes.warnings.extend(r.in_tommy_yaml(|yaml| Ok(yaml.unread_key_warnings()))?);
        let is_setting =
            |key: &str| SHOWN_IN_LOWER_CASE.contains(&key) || config.notes.fields.iter().any(|(name, _)| name == key);
        config.guard_error = typos::in_user_files(&self.conf, self.config_yaml.as_ref(), is_setting);
        // Threnody's example config has the gate off, and a project that names its own checks means them to run.
        config.swarm.gate_enabled |= !config.checks.is_empty();
        config.withholds_namespace = config.ignores("memnos.namespace") && namespace_source != Source::Env;
        config.skip_permissions &= !self.caller.ask_permissions;
        Ok(config)
    }

    fn prompts_dir(&self, r: &mut Reader) -> Result<PathBuf> {
        let named = r.line("PROMPTS_DIR")?.zip(r.conf_value::<String>("PROMPTS_DIR")?);
        let dir = named.map_or_else(|| self.paths.prompts(), |(line, path)| self.path_in(line, &path));
        r.note("PROMPTS_DIR", dir.display().to_string().into(), self.source_of("PROMPTS_DIR"));
        Ok(dir)
    }

    /// A relative path starts at the file that names it, so that it means the same from every folder.
    fn path_in(&self, line: &Line, path: &str) -> PathBuf {
        let path = expand_variables(path, |name| self.caller.process.env.get(name));
        line.path.with_file_name("").join(expand_home(&path, self.paths.user_home()))
    }

    fn source_of(&self, key: &str) -> Source {
        if self.conf.iter().any(|line| line.key == key) { Source::Conf } else { Source::Default }
    }
}

fn always<T>(_: &T, _: &T) -> bool {
    true
}

fn never<T>(_: &T, _: &T) -> bool {
    false
}

/// `Reader::layered`, starting from the key of the same name in tommy.conf.
fn with_conf<T: ConfValue + DeserializeOwned>(
    r: &mut Reader,
    name: &str,
    yaml_key: &str,
    default: T,
    is_safe: fn(&T, &T) -> bool,
) -> Result<T> {
    let base = r.conf_value(&name.to_ascii_uppercase())?.unwrap_or(default);
    Ok(r.layered(name, yaml_key, (base, Source::Conf), is_safe)?.0)
}

/// `Reader::layered`, for a setting that tommy.conf does not have.
fn with_default<T: ConfValue + DeserializeOwned>(
    r: &mut Reader,
    name: &str,
    yaml_key: &str,
    default: T,
    is_safe: fn(&T, &T) -> bool,
) -> Result<T> {
    Ok(r.layered(name, yaml_key, (default, Source::Default), is_safe)?.0)
}

fn hop_limit(r: &mut Reader) -> Result<u32> {
    const KEY: &str = "handoff_hop_limit";
    if r.in_tommy_yaml(|yaml| yaml.get::<u32>(KEY))? == Some(0) {
        return Err(r.invalid(KEY, "must be 1 or more"));
    }
    match with_default(r, KEY, KEY, 8, |now, limit| limit <= now)? {
        0 => Err(Error::new(Code::Config, "TOMMY_CFG_HANDOFF_HOP_LIMIT must be 1 or more")),
        limit => Ok(limit),
    }
}

fn checks(r: &mut Reader) -> Result<Vec<(String, String)>> {
    let shown = |checks: &[(String, String)]| checks.iter().cloned().collect::<Value>();
    let mut checks = r.in_tommy_yaml(repo::checks)?;
    if !r.allows("tommy.verify", &shown(&[]), &shown(&checks)) {
        checks.clear();
    }
    r.note("tommy.verify", shown(&checks), if checks.is_empty() { Source::Default } else { Source::TommyYaml });
    Ok(checks)
}

/// tommy.yaml wins for each variable.
fn with_yaml_secrets(r: &mut Reader, from_conf: Vec<(String, String)>) -> Result<Vec<(String, String)>> {
    let mut secrets: BTreeMap<String, String> = from_conf.into_iter().collect();
    let mut wanted = r.in_tommy_yaml(repo::secrets)?;
    wanted.retain(|(variable, name)| secrets.get(variable) != Some(name));
    if r.allows("env", &references(&[]), &references(&wanted)) {
        secrets.extend(wanted);
    }
    Ok(secrets.into_iter().collect())
}

fn references(secrets: &[(String, String)]) -> Value {
    secrets.iter().map(|(variable, name)| (variable.clone(), format!("secret://{name}"))).collect()
}

fn env_or_conf(r: &mut Reader, key: &str) -> Result<(Option<String>, Source)> {
    Ok(match (r.env().get(key).map(str::trim), r.conf_value(key)?) {
        (Some(value), _) => (Some(value.to_owned()), Source::Env),
        (None, Some(value)) => (Some(value), Source::Conf),
        (None, None) => (None, Source::Default),
    })
}

fn memnos_url(r: &mut Reader) -> Result<Option<String>> {
    let (url, source) = env_or_conf(r, "MEMNOS_URL")?;
    let shown = url.as_deref().map(|url| url.rsplit_once('@').map_or(url.to_owned(), |(_, host)| format!("…@{host}")));
    r.note("MEMNOS_URL", shown.into(), source);
    Ok(url.map(|url| url.trim_end_matches('/').to_owned()))
}

/// `MEMNOS_SECRET_KEY` is never used: it is the master key of memnos's vault, and must not travel as a token.
fn memnos_token(r: &mut Reader) -> Result<Option<String>> {
    let (token, source) = env_or_conf(r, "MEMNOS_TOKEN")?;
    r.note("MEMNOS_TOKEN", token.as_ref().map(|_| "(set)").into(), source);
    if token.is_none() && r.env().get("MEMNOS_SECRET_KEY").is_some() {
        r.notes.warnings.push("MEMNOS_SECRET_KEY is not sent to memnos as a token; set MEMNOS_TOKEN instead".into());
    }
    Ok(token)
}
