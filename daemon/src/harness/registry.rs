//! The built-in profiles, with the user's drop-ins laid over them.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path, PathBuf},
    sync::{Arc, LazyLock},
};

use toml::{Table, Value};
use tommy_proto::{Code, Env, Error, IoContext, Paths, Result, ops::routing::Tier};

use super::profile::{ORIGINAL_KEYS, Profile};
use crate::state::config;

/// In the order in which they are listed, and in which `auto` prefers them.
const BUILT_IN_FILES: [&str; 13] = [
    include_str!("../../harnesses/claude.toml"),
    include_str!("../../harnesses/codex.toml"),
    include_str!("../../harnesses/cursor-agent.toml"),
    include_str!("../../harnesses/hermes.toml"),
    include_str!("../../harnesses/aider.toml"),
    include_str!("../../harnesses/goose.toml"),
    include_str!("../../harnesses/kiro.toml"),
    include_str!("../../harnesses/opencode.toml"),
    include_str!("../../harnesses/gemini.toml"),
    include_str!("../../harnesses/copilot.toml"),
    include_str!("../../harnesses/vibe.toml"),
    include_str!("../../harnesses/junie.toml"),
    include_str!("../../harnesses/detected.toml"),
];

static BUILT_IN: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    for text in BUILT_IN_FILES {
        registry.add_file(Path::new("a built-in profile"), text);
    }
    registry
});

#[derive(Debug, Clone, Default)]
pub struct Registry {
    entries: Vec<Arc<Entry>>,
    /// Harnesses whose last definition is wrong. Starting an earlier one would ignore what the user asked for.
    broken: BTreeMap<String, Error>,
    warnings: Vec<String>,
    drop_ins: PathBuf,
}

#[derive(Debug)]
struct Entry {
    profile: Profile,
    /// What a later drop-in amends.
    table: Table,
}

impl Registry {
    /// A faulty drop-in stops only the harnesses that it defines.
    pub fn load(paths: &Paths) -> Result<Self> {
        let mut registry = Self { drop_ins: paths.harness_drop_ins(), ..BUILT_IN.clone() };
        for path in toml_files(&registry.drop_ins)? {
            match config::read_text(&path) {
                Ok(text) => registry.add_file(&path, &text),
                Err(error) => registry.warnings.push(error.message),
            }
        }
        Ok(registry)
    }

    /// All of them, installed or not.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.entries.iter().map(|entry| &entry.profile).filter(|profile| !self.broken.contains_key(&profile.name))
    }

    pub fn get(&self, name: &str) -> Option<&Profile> {
        let exact = self.profiles().find(|profile| profile.name == name);
        exact.or_else(|| self.profiles().find(|profile| profile.name.eq_ignore_ascii_case(name)))
    }

    /// The harness that the user means by this word, which may be its program's name. It may be a faulty one.
    pub(crate) fn resolve_name<'a>(&'a self, word: &'a str) -> Option<&'a str> {
        if self.broken.contains_key(word) || self.profiles().any(|profile| profile.name == word) {
            return Some(word);
        }
        self.startable().find(|profile| profile.binary() == word).map(|profile| profile.name.as_str())
    }

    /// Whether a built-in profile gives this model to the tier.
    pub(crate) fn is_built_in_model(tier: Tier, model: &str) -> bool {
        BUILT_IN.profiles().any(|profile| profile.model(tier) == Some(model))
    }

    /// What is wrong with the drop-ins.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The harness of this name, or for `auto` the first that is installed, if it can be started.
    pub fn pick(&self, name: &str, env: &Env) -> Result<&Profile> {
        if let Some(error) = self.broken.get(name) {
            return Err(error.clone());
        }
        let profile = match self.get(name) {
            Some(profile) => profile,
            None if name.is_empty() || name.eq_ignore_ascii_case("auto") => {
                let first = self.profiles().find(|profile| profile.is_launchable(env));
                return first.ok_or_else(|| self.none_installed(None));
            }
            None => return Err(self.unknown(name)),
        };
        if profile.detect_only {
            return Err(Error::new(Code::Unavailable, format!("Tommy can detect {name}, but cannot start it"))
                .next(format!("choose another with --harness, or give it a profile in {}", self.drop_ins.display())));
        }
        if profile.is_installed(env) { Ok(profile) } else { Err(self.not_installed(profile, env)) }
    }

    fn add_file(&mut self, path: &Path, text: &str) {
        match text.parse::<Table>() {
            Ok(file) => {
                let mut tables: Vec<_> = file.into_iter().collect();
                // One table may extend another of the same file.
                tables.sort_by_key(|(_, table)| table.get("extends").is_some());
                tables.into_iter().for_each(|(name, table)| self.add_table(path, name, table));
            }
            Err(error) => {
                let line = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default().split('\n').count();
                let problem = format!("{}:{line}: {}", path.display(), error.message());
                for name in text.lines().filter_map(table_name) {
                    self.broken.insert(name.to_owned(), profile_error(&problem));
                }
                self.warnings.push(problem);
            }
        }
    }

    fn add_table(&mut self, path: &Path, name: String, table: Value) {
        let place = format!("{}: [{name}]", path.display());
        let Value::Table(table) = table else {
            return self.warnings.push(format!("{}: {name} is outside any [harness] table", path.display()));
        };
        let entry = match self.define(&name, table) {
            Ok(entry) => Arc::new(entry),
            Err(problem) => {
                let problem = format!("{place} {}", problem.trim().replace('\n', " "));
                self.broken.insert(name, profile_error(&problem));
                return self.warnings.push(problem);
            }
        };
        self.broken.remove(&name);
        self.warnings.extend(entry.profile.unknown.keys().map(|key| format!("{place} has an unknown key, {key}")));
        match self.entries.iter_mut().find(|earlier| earlier.profile.name == name) {
            Some(earlier) => *earlier = entry,
            None => self.entries.push(entry),
        }
    }

    /// A table in tommy-orchestrator's terms replaces an earlier one, as it does there. Any other amends it.
    fn define(&self, name: &str, mut table: Table) -> Result<Entry, String> {
        let earlier = |name: &str| self.entries.iter().find(|entry| entry.profile.name == name);
        let replaces = table.contains_key("launch_template") || table.keys().all(|key| ORIGINAL_KEYS.contains(&&**key));
        let base = match table.remove("extends") {
            Some(base) => Some(base.as_str().and_then(earlier).ok_or(format!("extends {base}, which is no harness"))?),
            None if replaces => None,
            None => earlier(name),
        };
        if let Some(base) = base {
            let mut merged = base.table.clone();
            merged.insert("binary".into(), base.profile.binary().into());
            merged.remove("detect_only");
            merge(&mut merged, table);
            table = merged;
        }
        let mut profile: Profile = table.clone().try_into().map_err(|error| error.to_string())?;
        profile.name = name.to_owned();
        if profile.launch_template.as_ref().is_some_and(Vec::is_empty) {
            return Err("has an empty launch_template".into());
        }
        let stays_inside = |file: &str| Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        if let Some(file) = profile.files.keys().find(|file| !stays_inside(file)) {
            return Err(format!("has a file, {file}, that is not below the run's folder"));
        }
        Ok(Entry { profile, table })
    }

    fn startable(&self) -> impl Iterator<Item = &Profile> {
        self.profiles().filter(|profile| !profile.detect_only)
    }

    fn unknown(&self, name: &str) -> Error {
        let names: Vec<_> = self.startable().map(|profile| profile.name.as_str()).collect();
        let faults: String = self.warnings.iter().map(|warning| format!("\n  note: {warning}")).collect();
        let next = format!("use one of {}, or add a profile in {}", names.join(", "), self.drop_ins.display());
        Error::new(Code::NotFound, format!("unknown harness {name:?}{faults}")).next(next)
    }

    fn not_installed(&self, wanted: &Profile, env: &Env) -> Error {
        let others = self.profiles().filter(|profile| profile.is_launchable(env));
        let others: Vec<_> = others.map(|profile| profile.name.as_str()).collect();
        if others.is_empty() {
            return self.none_installed(Some(wanted));
        }
        let cause = format!("the harness {} is not installed: `{}` is not on PATH", wanted.name, wanted.binary());
        let choice = format!("choose one that is installed ({}) with --harness or HARNESS", others.join(", "));
        Error::new(Code::Unavailable, cause).next(match &wanted.install {
            Some(install) => format!("{choice}, or get it: {install}"),
            None => choice,
        })
    }

    fn none_installed(&self, wanted: Option<&Profile>) -> Error {
        let binaries: Vec<_> = self.startable().map(Profile::binary).collect();
        let cause = format!("no harness is installed: looked on PATH for {}", binaries.join(", "));
        let example = wanted.into_iter().chain(self.startable()).find_map(|profile| profile.install.as_deref());
        let example = example.map(|install| format!(", for example: {install}")).unwrap_or_default();
        Error::new(Code::Unavailable, cause)
            .next(format!("see Tommy work without one in `tommy tour`, or install one{example}"))
    }
}

fn profile_error(problem: &str) -> Error {
    Error::new(Code::Config, problem).next("correct or remove that file; docs/reference/profiles.md has the schema")
}

/// The harness that a line such as `[claude.models]` is about.
fn table_name(line: &str) -> Option<&str> {
    let name = line.strip_prefix('[')?.split(['.', ']']).next()?;
    Some(name.trim().trim_matches(['"', '\'']))
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn toml_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.doing("read", dir)?,
    };
    // Editors leave hidden lock and backup files beside the one being edited.
    let shown = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = shown.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    Ok(paths)
}
