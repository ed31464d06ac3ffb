//! Finds the rules that bear on a text, and tells a task of them before it starts.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tommy_proto::{
    Result,
    ops::{
        corpus::{Match, Matched, Rule},
        session::{Mode, Session},
    },
    text::one_line,
};

use super::rules::{RuleSet, documents, records, share, words};
use crate::{
    base::{
        disk,
        service::{Context, lock, spawn_logged},
    },
    state::config::Scope,
    team::memnos,
};

/// Limit (rules): Bytes of a text whose words memnos matches against rules. The rest is not matched.
const LONGEST_MATCHED_REMOTELY: usize = 16 << 10;
/// Limit (rules): Bytes of a text that are matched against rules. The rest is not matched.
const LONGEST_MATCHED: usize = 1 << 20;
/// Limit (rules): Rules shown for a task or a text. The best matches are shown.
const MOST_MATCHES: usize = 10;
/// A task's first few pages say what it is about.
/// Limit (rules): Words of a task that memnos matches against rules. The rest are not matched.
const MOST_WORDS_SENT: usize = 1200;
const GATE_DEADLINE: Duration = Duration::from_secs(10);
/// Routing asks on every call, and a team's routing rules seldom change.
const KEEP_REMOTE_RULES: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Gate {
    /// For the reply to a dispatch.
    pub result: Option<Value>,
    /// The `corpus-gate` layer.
    pub prompt: Option<String>,
}

/// Both steps below, for a launch that has nothing to do between them.
pub async fn on_launch(cx: &Context, scope: &Scope, session: &Session) -> Gate {
    gate_for_launch(scope, session, ingest_for_launch(cx, scope, session.mode).await).await
}

/// Reads the design documents again. A failure goes to `gate_for_launch`, and never stops the launch.
pub async fn ingest_for_launch(cx: &Context, scope: &Scope, mode: Mode) -> Result<()> {
    let refreshed = match mode {
        Mode::Headless => documents::refresh(scope).await,
        Mode::Interactive => documents::refresh_without_delay(scope).await,
    };
    match &refreshed {
        Ok(()) => documents::show_warnings(cx, scope),
        Err(error) => cx.warn(format!("auto-ingest failed: {}", error.message)),
    }
    refreshed
}

/// Sends the rules to memnos, and finds those that bear on a headless run's task. It never stops a launch.
pub async fn gate_for_launch(scope: &Scope, session: &Session, refreshed: Result<()>) -> Gate {
    if matches!(memnos::Client::of(scope), Ok(Some(_))) {
        let scope = scope.clone();
        spawn_logged("sharing rules", async move { share::publish(&scope, &RuleSet::own(&scope)).await });
    }
    if session.mode != Mode::Headless || !scope.config.corpus_gate {
        return Gate::default();
    }
    let matched = match refreshed {
        Ok(()) => matches(scope, &RuleSet::own(scope), session.task.as_deref().unwrap_or_default()).await,
        Err(error) => Err(error),
    };
    let matched =
        matched.unwrap_or_else(|error| Matched { ok: false, constraints: Vec::new(), error: Some(error.message) });
    Gate { prompt: Some(layer(&matched)), result: Some(json!(matched)) }
}

/// The project's rules that share words with `text`, best first. memnos is left out if it does not answer.
pub async fn rules_for(scope: &Scope, text: &str) -> Result<Vec<Rule>> {
    documents::refresh(scope).await?;
    Ok(matches(scope, &RuleSet::own(scope), text).await?.constraints)
}

/// All the project's rules that start with `prefix`, its own first. It waits only briefly for memnos.
pub async fn rules_starting(scope: &Scope, prefix: &str) -> Result<Vec<Rule>> {
    // Whoever launches or lists reports a failure here, and the rules stored so far still apply.
    let _ = documents::refresh_without_delay(scope).await;
    let rule_set = RuleSet::own(scope);
    let mut rules = records::rules(&scope.core.store, &rule_set).await?;
    if let Ok(Some(client)) = memnos::Client::of(scope) {
        let cache = &scope.core.in_memory.corpus.remote_rules;
        let key = format!("{} {} {prefix}", client.url(), scope.project.id);
        let known = lock(cache).get(&key).cloned();
        if known.as_ref().is_none_or(|(asked, _)| asked.elapsed() > KEEP_REMOTE_RULES) {
            let key = key.clone();
            let owned = scope.clone();
            let words = search_words(prefix);
            // Spawned, so that an answer too late for this call serves the next.
            let asking = tokio::spawn(disk::may_block(async move {
                let found = share::search(&owned, &rule_set, &words, None).await;
                let found = found.unwrap_or_else(|_| known.map(|(_, rules)| rules).unwrap_or_default());
                lock(&owned.core.in_memory.corpus.remote_rules).insert(key, (Instant::now(), found));
            }));
            memnos::within_allowance(scope, asking).await;
        }
        rules.extend(lock(cache).get(&key).into_iter().flat_map(|(_, rules)| rules.clone()));
    }
    let starts = |rule: &Rule| rule.content.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    rules.retain(|rule| rule.status == "active" && starts(rule));
    Ok(rules)
}

pub(super) async fn handle_match(cx: Context, op: Match) -> Result<Matched> {
    let (scope, rule_set) = super::manage::open(&cx, "", &op.namespace).await?;
    matches(&scope, &rule_set, &op.snippet).await
}

/// If memnos fails, the embedded store's matches come with the error.
async fn matches(scope: &Scope, rule_set: &RuleSet, text: &str) -> Result<Matched> {
    let mut rules = records::rules(&scope.core.store, rule_set).await?;
    let text = scope.redactor().redact(&text[..text.floor_char_boundary(LONGEST_MATCHED)]).into_owned();
    let remote = tokio::time::timeout(GATE_DEADLINE, share::search(scope, rule_set, &search_words(&text), None)).await;
    let error = match remote {
        Ok(Ok(remote)) => {
            rules.extend(remote);
            None
        }
        Ok(Err(error)) => Some(error.message),
        Err(_) => Some("memnos did not answer in time".to_owned()),
    };
    let constraints = tokio::task::spawn_blocking(move || words::rank(rules, &text, MOST_MATCHES)).await?;
    Ok(Matched { ok: error.is_none(), constraints, error })
}

fn search_words(text: &str) -> Vec<String> {
    let start = &text[..text.floor_char_boundary(LONGEST_MATCHED_REMOTELY)];
    words::terms(start).into_values().take(MOST_WORDS_SENT).collect()
}

fn layer(matched: &Matched) -> String {
    let mut text = "## Project rules\n\n".to_owned();
    if !matched.constraints.is_empty() {
        text += "These rules share words with your task. Follow those that apply, and say so if the task conflicts \
                 with one. A check in brackets will be run on your changes.\n\n";
    } else if matched.ok {
        text += "No rule shares words with your task. Others may still apply: `tommy corpus list` shows them all.\n";
    }
    for rule in &matched.constraints {
        let check = rule.check.as_ref().map(|check| format!(" [{check}]")).unwrap_or_default();
        let status = if rule.status == "active" { String::new() } else { format!(" ({})", one_line(&rule.status, 40)) };
        text += &format!("- [{}] {}{check}{status}\n", one_line(&rule.source, 200), one_line(&rule.content, 2000));
    }
    if let Some(error) = &matched.error {
        let error = one_line(error, 400);
        text += &format!("\nThe search for rules failed ({error}), so rules that are not shown here may apply.\n");
    }
    text
}
