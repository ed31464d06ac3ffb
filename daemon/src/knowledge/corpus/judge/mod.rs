//! Compares the change between two trees with the rules.

mod command;
mod overlap;
mod pattern;
mod scan;

use std::{collections::HashSet, io::Read, path::Path};

use tommy_proto::{
    Result,
    ops::corpus::{Entry, Rule},
};

use super::{
    rules::{
        RuleSet,
        check::{Compiled, Test},
        documents::{self, Documents},
        extract, records, share, wording,
    },
    tree::{Changed, Repository, Snapshot},
};
use crate::state::config::{self, Scope};

/// What to judge, and by which rules.
pub(super) struct Case<'a> {
    pub scope: &'a Scope,
    pub rule_set: &'a RuleSet,
    /// Use only this source's rules.
    pub source: Option<&'a str>,
    pub repository: &'a Repository,
    pub from: &'a Snapshot,
    pub to: &'a Snapshot,
    /// The checkout where commands may run, if it still holds `to`. With `None` they are left out.
    pub checkout: Option<&'a Path>,
    /// Also apply rules that the change took out of the design documents.
    pub keeps_removed_rules: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    /// A machine check failed.
    Broken,
    /// The words suggest a breach.
    Suspected,
    /// A machine check passed.
    Held,
    /// It shares words with the change, in a way that suggests nothing.
    Related,
    /// Its check covers none of the changed files.
    Untouched,
    /// Its check could not run.
    Unknown,
}

#[derive(Default)]
pub(super) struct Findings {
    pub changed: Vec<Changed>,
    /// Of the lines that were added or removed.
    pub characters: u64,
    /// In the order of `Outcome`, and best matches first.
    pub entries: Vec<(Outcome, Entry)>,
    pub rule_count: usize,
    /// What kept rules from being applied at all.
    pub failures: Vec<String>,
    /// Changed paths whose content is not in the snapshot.
    pub unseen: Vec<String>,
}

pub(super) async fn examine(case: &Case<'_>) -> Result<Findings> {
    let Case { scope, repository, .. } = *case;
    let mut found =
        Findings { changed: repository.changed(&case.from.tree, &case.to.tree).await?, ..Findings::default() };
    let newly_left_out = case.to.left_out.iter().filter(|file| !case.from.left_out.contains(file));
    found.unseen.extend(newly_left_out.map(|file| file.path.clone()));
    found.unseen.extend(found.changed.iter().filter(|file| file.is_submodule).map(|file| format!("{}/", file.path)));
    if found.changed.is_empty() && found.unseen.is_empty() {
        return Ok(found);
    }
    let rules = gather_rules(case, &mut found).await?;
    found.rule_count = rules.len();

    let mut scan = scan::Scan { redactor: scope.redactor(), unseen: found.unseen.clone(), ..Default::default() };
    let mut commands = command::Runner::new(case);
    for rule in rules {
        match rule.check.as_ref().map(Compiled::new) {
            None => scan.words.add(rule),
            Some(Ok(Compiled { test: Test::Run(name), paths })) => {
                let is_touched =
                    found.changed.iter().any(|file| paths.cover(&file.path) || paths.cover(&file.old_path));
                found.entries.extend(commands.judge(rule, &name, is_touched).await);
            }
            Some(Ok(Compiled { test: Test::Pattern { regex, is_required }, paths })) => {
                scan.patterns.push(pattern::PatternCheck::new(rule, regex, paths, is_required))
            }
            Some(Err(problem)) => found.entries.push(pattern::unusable(rule, &problem)),
        }
    }
    let repository = repository.clone();
    let changed = found.changed.clone();
    let (entries, characters) = tokio::task::spawn_blocking(move || scan.run(&repository, &changed)).await??;
    found.characters = characters;
    found.entries.extend(entries);
    found.entries.sort_by(|(a, first), (b, second)| a.cmp(b).then(second.rule.score.total_cmp(&first.rule.score)));
    Ok(found)
}

async fn gather_rules(case: &Case<'_>, found: &mut Findings) -> Result<Vec<Rule>> {
    let Case { scope, rule_set, .. } = *case;
    documents::refresh(scope).await?;
    let mut rules = records::rules(&scope.core.store, rule_set).await?;
    if case.keeps_removed_rules && rule_set.is_projects_own {
        let mut earlier = earlier_rules(case, &found.changed).await?;
        let key = |rule: &Rule| (rule.content.clone(), rule.check.as_ref().map(ToString::to_string));
        let present: HashSet<_> = rules.iter().map(key).collect();
        earlier.retain(|old| !present.contains(&key(old)));
        rules.extend(earlier);
    }
    match remote_rules(case, &found.changed).await {
        Ok(remote) => {
            // What memnos has from this machine under an older name, or in an ancestor namespace, counts once.
            let own: HashSet<String> = rules.iter().map(|rule| rule.content.clone()).collect();
            rules.extend(remote.into_iter().filter(|rule| !own.contains(&rule.content)));
        }
        Err(error) => found.failures.push(format!("the rules on memnos were not applied: {}", error.message)),
    }
    rules.retain(|rule| case.source.is_none_or(|name| rule.source == name) && !wording::is_routing(&rule.content));
    Ok(rules)
}

/// The rules of the changed design documents as they were before, so that deleting a rule does not satisfy it.
async fn earlier_rules(case: &Case<'_>, changed: &[Changed]) -> Result<Vec<Rule>> {
    let Some(documents) = Documents::of(case.scope)? else { return Ok(Vec::new()) };
    let edited: Vec<Changed> = changed.iter().filter(|file| documents.include(&file.old_path)).cloned().collect();
    if edited.is_empty() {
        return Ok(Vec::new());
    }
    let repository = case.repository.clone();
    let rule_set = case.rule_set.clone();
    let redactor = case.scope.redactor();
    let read = move || {
        let mut contents = repository.contents()?;
        let mut rules = Vec::new();
        for file in edited {
            let mut document = Vec::new();
            contents.get(file.old.as_deref())?.read_to_end(&mut document)?;
            for mut draft in extract::rules(&config::decode(&document))? {
                draft.content = redactor.redact(&draft.content).into_owned();
                rules.push(draft.into_rule(0, &file.old_path, &rule_set));
            }
        }
        Ok(rules)
    };
    tokio::task::spawn_blocking(read).await?
}

/// memnos is sent the change's vocabulary and not its code, so the size of the change hardly matters.
async fn remote_rules(case: &Case<'_>, changed: &[Changed]) -> Result<Vec<Rule>> {
    if crate::team::memnos::Client::of(case.scope)?.is_none() {
        return Ok(Vec::new());
    }
    let repository = case.repository.clone();
    let changed = changed.to_vec();
    let redactor = case.scope.redactor();
    let words = tokio::task::spawn_blocking(move || scan::vocabulary(&repository, &changed, &redactor)).await??;
    let rules = share::search(case.scope, case.rule_set, &words, case.source).await?;
    // memnos has just answered, so this is a good moment. A failure changes nothing about this verdict.
    share::try_publish(case.scope, case.rule_set).await;
    Ok(rules)
}
