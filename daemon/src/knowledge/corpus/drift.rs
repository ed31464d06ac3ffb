//! `tommy drift`: compares the latest commits with the rules.

use serde_json::json;
use tommy_proto::{
    Code, Error, Result,
    ops::corpus::{CommitSpan, Drift, Drifted},
};

use super::{
    judge::{Case, Outcome, examine},
    manage,
    rules::documents,
    tree::{Repository, Snapshot},
};
use crate::base::{git, service::Context};

/// tommy-orchestrator's name for a comparison by words. Clients compare it, so it stays.
const MODE: &str = "recall_fallback";
const CHUNK: u64 = 4000;
/// Rules that merely share a word are many, and the weakest say nothing.
/// Limit (rules): Rules that only share words, in `tommy drift`. The weakest are left out.
const MOST_RELATED: usize = 25;

pub(super) async fn handle_drift(cx: Context, op: Drift) -> Result<Drifted> {
    let mut span = CommitSpan { commits_requested: op.commits, ..CommitSpan::default() };
    cx.unless_cancelled(compare_commits(&cx, &op, &mut span)).await?.map_err(|error| {
        let fields = json!(span).as_object().cloned().unwrap_or_default().into_iter();
        fields.fold(error.detail("ok", false).detail("mode", MODE), |error, (name, value)| error.detail(&name, value))
    })
}

async fn compare_commits(cx: &Context, op: &Drift, span: &mut CommitSpan) -> Result<Drifted> {
    let (scope, rule_set) = &manage::open(cx, &op.workspace, &op.namespace).await?;
    if let Some(error) = scope.config.yaml_error.clone() {
        return Err(error);
    }
    let dir = &scope.dir;
    let repository = &Repository::of(scope, dir)?;
    let no_commits = || Error::new(Code::NotFound, format!("the repository in {} has no commits", dir.display()));
    let head = documents::head(scope).await.ok_or_else(no_commits)?;
    // `HEAD~N` follows first parents, so only those can be counted back.
    let mut count = git::command(&cx.caller.process.env, dir, ["rev-list", "--count", "--first-parent", &head]);
    span.commits_available = git::text(&mut count).await?.parse::<i64>()? - 1;
    span.commits_used = op.commits.clamp(0, span.commits_available);
    span.clamped = span.commits_used != op.commits;

    let base = format!("{head}~{}", span.commits_used);
    let from = &Snapshot { tree: repository.tree_of(dir, &base).await?, ..Snapshot::default() };
    let to = &Snapshot { tree: repository.tree_of(dir, &head).await?, ..Snapshot::default() };
    let case = Case { scope, rule_set, source: None, repository, from, to, checkout: None, keeps_removed_rules: false };
    let found = examine(&case).await?;
    let with = |wanted: Outcome| {
        found.entries.iter().filter(move |(outcome, _)| *outcome == wanted).map(|(_, entry)| entry.clone())
    };
    let leads = with(Outcome::Broken).chain(with(Outcome::Suspected)).chain(with(Outcome::Related).take(MOST_RELATED));
    let unchecked = with(Outcome::Unknown).map(|entry| format!("{}: {}", entry.rule.source, entry.explanation));
    let note = match found.characters {
        0 => "These commits change nothing, so nothing was checked.",
        _ => {
            "Entries with checked: true failed a pattern check. The others only share words with the change: they are \
              leads to read, not violations. Commands were not run."
        }
    };
    Ok(Drifted {
        ok: true,
        mode: MODE.into(),
        note: note.into(),
        span: *span,
        diff_chars: found.characters,
        chunks_checked: found.characters.div_ceil(CHUNK),
        chunks_available: found.characters.div_ceil(CHUNK),
        chunks_truncated: false,
        possibly_relevant_constraints: leads.collect(),
        violations: with(Outcome::Broken).collect(),
        check_failures: found.failures.iter().cloned().chain(unchecked).collect(),
    })
}
