//! The merge gate, which holds work to the project's rules.

use tommy_proto::{
    Code, Error, Result,
    ops::corpus::{Entry, Finding, Reason},
};

use crate::{knowledge::corpus, run::workspace::repo::Repo, state::config::Scope};

/// Lists the rules that the work breaks. If they cannot be checked, that is an error and no fault of the agent's.
pub(crate) async fn broken_rules(scope: &Scope, repo: &Repo, from: &str, to: &str) -> Result<Option<String>> {
    let mut scope = scope.clone();
    scope.config.merge_gate = true;
    let verdict = corpus::judge(&scope, &repo.root, from, to).await;
    let describe = |entry: &Entry| {
        let place = |finding: &Finding| format!("\n  {}: {}", finding.file, finding.text);
        let places: String = entry.findings.iter().take(10).map(place).collect();
        format!("- {} ({}){places}", entry.rule.content, entry.explanation)
    };
    match verdict.merge_blocked_reason {
        _ if !verdict.merge_blocked => Ok(None),
        Reason::Violations => Ok(Some(verdict.violated.iter().map(describe).collect::<Vec<_>>().join("\n"))),
        _ => {
            let cause = verdict.error.or(verdict.unverified.first().map(describe)).unwrap_or_default();
            Err(Error::new(Code::Unavailable, format!("the merge gate cannot check the project's rules: {cause}")))
        }
    }
}
