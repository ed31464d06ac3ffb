//! Auto-ingest: keeps the rules of `design_docs` the same as the files on disk.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use tommy_proto::{Code, Error, Result, ops::corpus::Check};

use super::{
    Draft, RuleSet,
    check::Paths,
    extract,
    records::{self, Source},
};
use crate::{
    base::{
        disk, git,
        service::{Context, lock, spawn_logged},
    },
    state::config::{self, Scope},
};

/// Enough to find the documents of most projects. A wide glob in a large tree goes on in the background.
const INTERACTIVE_SEARCH_WAIT: Duration = Duration::from_millis(15);

/// The files that `design_docs` names.
pub(crate) struct Documents {
    root: PathBuf,
    /// tommy.yaml's folder, from `root`.
    listed_in: PathBuf,
    globs: Vec<String>,
    paths: Paths,
}

#[derive(Default)]
struct Found {
    /// tommy.yaml's folder, from the top of the project.
    listed_in: PathBuf,
    texts: BTreeMap<String, String>,
    /// These keep the rules that they had.
    unreadable: BTreeSet<String>,
    warnings: Vec<String>,
}

/// A failure is an error, since the stored rules may then be out of date.
pub(crate) async fn refresh(scope: &Scope) -> Result<()> {
    let Some(documents) = Documents::of(scope)? else { return Ok(()) };
    ingest(scope, documents.search()?).await
}

/// Like `refresh`, but a slow search goes on in the background, because a person is waiting.
pub(crate) async fn refresh_without_delay(scope: &Scope) -> Result<()> {
    let Some(documents) = Documents::of(scope)? else { return Ok(()) };
    let mut search = tokio::task::spawn_blocking(move || documents.search());
    if let Ok(found) = tokio::time::timeout(INTERACTIVE_SEARCH_WAIT, &mut search).await {
        return ingest(scope, found??).await;
    }
    let scope = scope.clone();
    spawn_logged("auto-ingest", async move {
        ingest(&scope, search.await??).await?;
        super::share::publish(&scope, &RuleSet::own(&scope)).await
    });
    Ok(())
}

pub(crate) fn show_warnings(cx: &Context, scope: &Scope) {
    let pending = lock(&scope.core.in_memory.corpus.pending_warnings).remove(&scope.project.id);
    pending.into_iter().flatten().for_each(|warning| cx.warn(warning));
}

/// The lock makes sure that a caller who finds nothing new still sees the warnings of the call that stored the change.
async fn ingest(scope: &Scope, found: Found) -> Result<()> {
    let _guard = scope.core.in_memory.corpus.reading_lock.lock().await;
    let warnings = store(scope, found).await?;
    lock(&scope.core.in_memory.corpus.pending_warnings).entry(scope.project.id.clone()).or_default().extend(warnings);
    Ok(())
}

impl Documents {
    /// `None` if auto-ingest is off.
    pub(crate) fn of(scope: &Scope) -> Result<Option<Self>> {
        let config = &scope.config;
        let root = &scope.project.root;
        if !config.auto_ingest || config.design_docs.is_empty() {
            return Ok(None);
        }
        let listed_in = config.yaml_path.as_ref().and_then(|yaml| yaml.parent()?.strip_prefix(root).ok());
        let listed_in = listed_in.unwrap_or(Path::new("")).to_owned();
        let paths = Paths::new(&config.design_docs)
            .map_err(|problem| Error::new(Code::Config, format!("design_docs: {problem}")))?;
        Ok(Some(Self { root: root.clone(), listed_in, globs: config.design_docs.clone(), paths }))
    }

    /// `name` is from the top of the project. A glob may start there, or at tommy.yaml.
    pub(crate) fn include(&self, name: &str) -> bool {
        let from_yaml = Path::new(name).strip_prefix(&self.listed_in).ok().and_then(Path::to_str);
        self.paths.cover(name) || from_yaml.is_some_and(|name| self.paths.cover(name))
    }

    fn search(self) -> Result<Found> {
        disk::read(&self.root.join(&self.listed_in), move || Ok(self.walk()))
    }

    fn walk(self) -> Found {
        let mut found = Found::default();
        let mut starts = BTreeSet::new();
        for glob in self.globs.iter().filter(|glob| !glob.starts_with('!')) {
            let is_literal = |part: &&str| !part.contains(['*', '?', '[', '{']);
            let start: PathBuf = glob.split('/').take_while(is_literal).collect();
            if glob.starts_with(['/', '~']) || start.components().any(|part| part == Component::ParentDir) {
                found.warnings.push(format!("design_docs: `{glob}` leads outside the project, and was left out"));
            } else {
                starts.extend([self.root.join(&start), self.root.join(&self.listed_in).join(&start)]);
            }
        }
        for start in starts.iter().filter_map(|start| config::inside(&self.root, start).ok().and(Some(start))) {
            let mut walk = ignore::WalkBuilder::new(start);
            // The user's global ignore file would be looked up in the daemon's environment.
            walk.hidden(false).git_global(false).filter_entry(|entry| entry.file_name() != ".git");
            for entry in walk.build().flatten().filter(|entry| !entry.path().is_dir()) {
                self.read(entry.path(), &mut found);
            }
        }
        if found.texts.is_empty() && found.warnings.is_empty() {
            found.warnings.push(format!("design_docs ({}) matches no text file in the project", self.globs.join(", ")));
        }
        Found { listed_in: self.listed_in, ..found }
    }

    fn read(&self, path: &Path, found: &mut Found) {
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        let name: PathBuf = relative.components().filter(|part| *part != Component::CurDir).collect();
        let name = name.to_string_lossy().into_owned();
        if !self.include(&name) || found.texts.contains_key(&name) || found.unreadable.contains(&name) {
            return;
        }
        match config::inside(&self.root, path).and_then(|real| config::read_text(&real)) {
            Ok(text) => drop(found.texts.insert(name, text)),
            // A folder of documents holds pictures too.
            Err(error) if error.code == Code::Config => {}
            Err(error) => {
                found.warnings.push(format!("auto-ingest skipped a document: {}", error.message));
                found.unreadable.insert(name);
            }
        }
    }
}

async fn store(scope: &Scope, found: Found) -> Result<Vec<String>> {
    let rule_set = RuleSet::own(scope);
    let Found { listed_in, texts, unreadable, mut warnings } = found;
    let listed_in = Some(listed_in.display().to_string());
    let known = records::sources(&scope.core.store, &rule_set).await?;
    let is_gone = |source: &&Source| {
        source.listed_in == listed_in && !texts.contains_key(&source.name) && !unreadable.contains(&source.name)
    };
    let mut changes: Vec<_> = known.iter().filter(is_gone).map(|source| records::removal(&source.name)).collect();
    let listed = known.iter().filter(|source| source.listed_in.is_some());
    let digests: HashMap<&String, &String> = listed.map(|source| (&source.name, &source.digest)).collect();
    for (name, text) in texts {
        let digest = records::digest(&text);
        if digests.get(&name) == Some(&&digest) {
            continue;
        }
        match tokio::task::spawn_blocking(move || extract::rules(&text)).await? {
            Ok(drafts) => {
                let source =
                    Source { name, kind: "doc".into(), listed_in: listed_in.clone(), digest, ..Source::default() };
                changes.push((source, drafts));
            }
            Err(error) => warnings.push(format!("auto-ingest skipped {name}: {}", error.message)),
        }
    }
    if changes.is_empty() {
        return Ok(warnings);
    }
    let before = records::rules(&scope.core.store, &rule_set).await?;
    let git_sha = head(scope).await;
    let counts: HashMap<&String, usize> =
        before.chunk_by(|a, b| a.source == b.source).map(|rules| (&rules[0].source, rules.len())).collect();
    for (source, drafts) in &mut changes {
        let had = counts.get(&source.name).copied().unwrap_or(0);
        if drafts.len() < had {
            warnings.push(format!("the number of rules in {} dropped from {had} to {}", source.name, drafts.len()));
        }
        warnings.extend(invalid_checks(&source.name, drafts));
        source.git_sha.clone_from(&git_sha);
    }
    records::replace(scope, &rule_set, changes).await?;
    Ok(warnings)
}

pub(crate) fn invalid_checks(source: &str, drafts: &[Draft]) -> Vec<String> {
    let describe = |draft: &Draft| match &draft.check {
        Some(Check::Invalid { problem }) => Some(format!("{source}:{}: {problem}", draft.line.unwrap_or(1))),
        _ => None,
    };
    drafts.iter().filter_map(describe).collect()
}

pub(crate) async fn head(scope: &Scope) -> Option<String> {
    git::text(&mut git::command(&scope.caller.process.env, &scope.dir, ["rev-parse", "--verify", "HEAD"])).await.ok()
}
