//! Sends rules to memnos and searches those that it has. Its verdicts only count shared words, so they are not used.

use std::{collections::HashSet, time::Duration};

use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;
use tommy_proto::{
    Code, Error, Result,
    ops::corpus::{Rule, RuleStore, Source},
};

use super::{RuleSet, records, wording};
use crate::{
    state::config::Scope,
    team::memnos::{self, Client},
};

const DEADLINE: Duration = Duration::from_secs(15);
/// memnos searches by the first 300 distinct words of a diff, and returns at most 30 rules.
const WORDS_A_SEARCH: usize = 300;
const RULES_A_SEARCH: usize = 30;
const SEARCHES_AT_ONCE: usize = 4;
/// memnos has no way to delete a source, but text with no rule in it empties one.
const NO_RULES: &str = "(none)";

/// Sends every source that memnos does not have in its present version. What fails is sent by a later call.
pub(crate) async fn publish(scope: &Scope, rule_set: &RuleSet) -> Result<()> {
    let Some(client) = Client::of(scope)? else { return Ok(()) };
    let store = &scope.core.store;
    let _guard = scope.core.in_memory.corpus.sharing_lock.lock().await;
    let destination = format!("{} {}", client.url(), rule_set.namespace);
    let mut sources = records::sources(store, rule_set).await?;
    sources.retain(|source| source.shared_with.as_ref() != Some(&destination));
    let rules = if sources.is_empty() { Vec::new() } else { records::rules(store, rule_set).await? };
    let mut outcome = Ok(());
    for source in sources {
        let own = rules.iter().filter(|rule| rule.source == source.name);
        let mut lines: Vec<String> = own.map(|rule| wording::for_memnos(&rule.content)).collect();
        lines.dedup();
        let text = match source.kind.as_str() {
            _ if lines.is_empty() => NO_RULES.to_owned(),
            "cfc" => flow_text(&source.name, &lines),
            _ => lines.join("\n"),
        };
        let records::Source { name, kind, git_sha, .. } = &source;
        let body =
            json!({ "namespace": rule_set.namespace, "name": name, "text": text, "kind": kind, "git_sha": git_sha });
        match client.within(DEADLINE).post("/corpus/ingest", body).await {
            Ok(_) => records::mark_shared(store, rule_set, &source, &destination).await?,
            // One source that memnos will not take must not hold up the others.
            Err(failure) if failure.cause == memnos::Cause::Rejected => {
                outcome = Err(Error::new(Code::Refused, format!("{name}: {failure}")));
            }
            Err(failure) => return Err(failure.into()),
        }
    }
    outcome
}

/// `publish`, with its failure as a warning.
pub(crate) async fn try_publish(scope: &Scope, rule_set: &RuleSet) -> Option<String> {
    let failure = publish(scope, rule_set).await.err()?;
    Some(format!("the rules apply here, but memnos does not have the change yet: {}", failure.message))
}

/// A flow's rules as tommy-orchestrator stores them.
pub(crate) fn flow_text(name: &str, sentences: &[String]) -> String {
    format!("# Canonical Flow Corpus — {name}\n\n{}\n", sentences.join("\n"))
}

/// The rules on memnos that share one of these words, less those of sources that the embedded store has too.
pub(crate) async fn search(
    scope: &Scope,
    rule_set: &RuleSet,
    words: &[String],
    source: Option<&str>,
) -> Result<Vec<Rule>> {
    let Some(client) = Client::of(scope)? else { return Ok(Vec::new()) };
    let client = client.within(DEADLINE);
    let mut batches: Vec<&[String]> = words.chunks(WORDS_A_SEARCH).collect();
    let mut rules: Vec<Rule> = Vec::new();
    while !batches.is_empty() {
        let round = batches.split_off(batches.len().saturating_sub(SEARCHES_AT_ONCE));
        let answers = try_join_all(round.iter().map(|batch| search_once(&client, rule_set, batch, source))).await?;
        for (batch, found) in round.into_iter().zip(answers) {
            // A full answer may have been cut short, and fewer words match fewer rules.
            if found.len() >= RULES_A_SEARCH && batch.len() > 1 {
                batches.extend(batch.chunks(batch.len().div_ceil(2)));
            }
            rules.extend(found);
        }
    }
    let local = records::sources(&scope.core.store, rule_set).await?;
    let is_local =
        |rule: &Rule| rule.namespace == rule_set.namespace && local.iter().any(|own| own.name == rule.source);
    let mut seen = HashSet::new();
    rules.retain(|rule| !is_local(rule) && seen.insert((rule.source.clone(), rule.content.clone())));
    Ok(rules)
}

async fn search_once(client: &Client, rule_set: &RuleSet, words: &[String], source: Option<&str>) -> Result<Vec<Rule>> {
    #[derive(Deserialize)]
    struct Lists {
        violated: Vec<Rule>,
        satisfied: Vec<Rule>,
        uncovered: Vec<Rule>,
        #[serde(default)]
        deviated: Vec<Rule>,
    }
    // The simpler route, /corpus/check, will not do, since it reads only 40 words and returns only 10 rules.
    let body =
        json!({ "namespace": rule_set.namespace, "diff": format!("@@\n+{}\n", words.join(" ")), "name": source });
    let Lists { violated, satisfied, uncovered, deviated } = client.ask("/corpus/check_diff", body).await?;
    // A check is code, and only the project's own files and its user may supply one.
    let plain = |rule: Rule| Rule {
        content: wording::from_memnos(&rule.content),
        check: None,
        store: RuleStore::Memnos,
        ..rule
    };
    Ok([violated, satisfied, uncovered, deviated].into_iter().flatten().map(plain).collect())
}

/// The sources on memnos that have rules.
pub(crate) async fn sources(scope: &Scope, rule_set: &RuleSet) -> Result<Vec<Source>> {
    #[derive(Deserialize)]
    struct Listing {
        sources: Vec<Row>,
    }
    #[derive(Deserialize)]
    struct Row {
        name: String,
        kind: Option<String>,
        git_sha: Option<String>,
        constraint_count: usize,
        ingested_at: Option<String>,
    }
    let Some(client) = Client::of(scope)? else { return Ok(Vec::new()) };
    let listing: Listing = client.ask("/corpus/list", json!({ "namespace": rule_set.namespace })).await?;
    let source = |Row { name, kind, git_sha, constraint_count, ingested_at }| {
        let kind = kind.unwrap_or_default();
        let ingested_at = ingested_at.and_then(|time| time.parse().ok());
        Source { name, kind, store: RuleStore::Memnos, constraint_count, git_sha, ingested_at, rules: Vec::new() }
    };
    Ok(listing.sources.into_iter().filter(|row| row.constraint_count > 0).map(source).collect())
}
