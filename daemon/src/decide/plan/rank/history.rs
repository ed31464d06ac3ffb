//! What the latest commits say: which files like work changed, and which files change together.

use std::collections::{BTreeMap, HashMap};

use tommy_proto::{Env, Result};

use super::{
    index::{self, Index},
    query::Query,
    terms::{self, Term, Vocabulary},
};
use crate::{base::git, state::project::Project};

/// Limit (plans): Latest commits that rank files. Older ones are left out.
const MAX_COMMITS: usize = 1000;
/// A larger commit is a sweep, such as reformatting, and says nothing of any one file.
/// Limit (plans): Files in a commit that ranks files. A larger commit is left out.
const MAX_FILES: usize = 20;
const MAX_MESSAGE_BYTES: usize = 1000;
const SIMILAR_COMMITS: usize = 10;
const PART: &str = "history";

/// Its id, the different terms of its message, and the files that it changed.
type Commit = (String, Vec<Term>, Vec<String>);

#[derive(Default)]
pub(super) struct History {
    /// Newest first.
    commits: Vec<Commit>,
}

impl History {
    /// Asks git only about the commits that the index does not have yet.
    pub(super) async fn load(env: &Env, project: &Project, index: &Index) -> Result<Self> {
        if !project.is_repository {
            return Ok(Self::default());
        }
        let git = |args: &[&str]| {
            let mut git = git::unattended(env, &project.root, &["log.showRoot=true", "diff.relative=false"], args);
            // A partial clone would otherwise download what it lacks.
            git.env("GIT_NO_LAZY_FETCH", "1");
            git
        };
        let most = format!("--max-count={MAX_COMMITS}");
        let ids = git::text(&mut git(&["rev-list", "--no-merges", "--ignore-missing", &most, "HEAD", "--"])).await?;
        let stored: Vec<Commit> = index::decode(&index.read(PART));
        let mut known: HashMap<String, Commit> = stored.into_iter().map(|commit| (commit.0.clone(), commit)).collect();
        let missing: Vec<&str> = ids.lines().filter(|id| !known.contains_key(*id)).collect();
        if !missing.is_empty() {
            let mut log = git(&["log", "--no-walk", "--no-show-signature", "--no-renames", "--name-only", "-z"]);
            let listed = git::output(log.arg("--format=%x00%H%n%B").args(&missing).arg("--")).await?;
            known.extend(parse(&String::from_utf8_lossy(&listed)).map(|commit| (commit.0.clone(), commit)));
        }
        let commits: Vec<Commit> = ids.lines().filter_map(|id| known.remove(id)).collect();
        if !missing.is_empty() {
            index.write(PART, &commits);
        }
        Ok(Self { commits })
    }

    /// For each file that a commit like the task changed: how like, from 0 to 1, and the likest commit's id.
    pub(super) fn changed_by_similar(&self, query: &Query) -> BTreeMap<&str, (f64, &str)> {
        let mut having: HashMap<Term, usize> = HashMap::new();
        self.commits.iter().flat_map(|(_, terms, _)| terms).for_each(|&term| *having.entry(term).or_default() += 1);
        let rarity = |term: Term| terms::rarity(having.get(&term).copied().unwrap_or(0), self.commits.len());
        let task_size: f64 = query.terms.iter().map(|it| (it.weight * rarity(it.term)).powi(2)).sum();
        let cosine = |message: &[Term]| {
            let weight = |term: &Term| query.places.get(term).map_or(0.0, |&at| query.terms[at].weight);
            let shared: f64 = message.iter().map(|term| weight(term) * rarity(*term).powi(2)).sum();
            let message_size: f64 = message.iter().map(|&term| rarity(term).powi(2)).sum();
            shared / (task_size * message_size).sqrt()
        };
        let with_files = self.commits.iter().filter(|(_, _, files)| !files.is_empty());
        let mut similar: Vec<(f64, &Commit)> =
            with_files.map(|commit| (cosine(&commit.1), commit)).filter(|(likeness, _)| *likeness > 0.0).collect();
        similar.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut changed = BTreeMap::new();
        for (likeness, (id, _, files)) in similar.into_iter().take(SIMILAR_COMMITS) {
            for file in files {
                let (total, _) = changed.entry(file.as_str()).or_insert((0.0, id.as_str()));
                *total = f64::min(1.0, *total + likeness / (files.len() as f64).sqrt());
            }
        }
        changed
    }

    /// The files that changed with `path` more than once, each with the share of its commits that they were in.
    pub(super) fn changed_with(&self, path: &str) -> Vec<(&str, f64)> {
        let own = || self.commits.iter().map(|(_, _, files)| files).filter(|files| files.iter().any(|it| it == path));
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        own().flatten().filter(|other| *other != path).for_each(|other| *counts.entry(other).or_default() += 1);
        // The one extra makes two of two count for less than twenty of twenty.
        let all = own().count() as f64 + 1.0;
        counts.into_iter().filter(|(_, count)| *count > 1).map(|(other, count)| (other, count as f64 / all)).collect()
    }
}

/// An empty field comes before each commit. Its next field is its id and message, and the others are its files.
fn parse(log: &str) -> impl Iterator<Item = Commit> {
    let mut vocabulary = Vocabulary::default();
    log.trim_start_matches('\0').split("\0\0").filter_map(move |commit| {
        let mut fields = commit.split('\0').filter(|field| !field.is_empty());
        let (id, message) = fields.next()?.split_once('\n')?;
        let mut terms = vocabulary.sorted_terms(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        terms.dedup();
        let mut files: Vec<String> =
            fields.take(MAX_FILES + 1).map(|path| path.trim_start_matches('\n').to_owned()).collect();
        if files.len() > MAX_FILES {
            files.clear();
        }
        Some((id.to_owned(), terms, files))
    })
}
