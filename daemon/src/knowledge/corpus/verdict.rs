//! Turns findings into a verdict, and decides whether a merge is blocked.

use std::path::Path;

use tommy_proto::{
    Caller, Code, Error, Result, SessionId,
    ops::{
        corpus::{CheckTree, Judge, Reason, TaskVerdict, Verdict},
        session::{Session, State},
    },
};

use super::{
    judge::{Case, Findings, Outcome, examine},
    manage,
    rules::RuleSet,
    tree::{self, Capture, Record, Repository, Snapshot},
};
use crate::{
    base::{
        git,
        service::{Context, Core},
    },
    state::{config::Scope, project, session},
};

/// A snapshot later than this after the session's end was taken by a daemon that had been down.
const LATE_MILLIS: i64 = 10_000;

/// Judges the change between two commits or trees of the repository in `dir`, by the rules of `scope`.
pub async fn judge(scope: &Scope, dir: &Path, from_tree: &str, to_tree: &str) -> Verdict {
    let found = async {
        let repository = &Repository::of(scope, dir)?;
        let from = &Snapshot { tree: repository.tree_of(dir, from_tree).await?, ..Snapshot::default() };
        let to = &Snapshot { tree: repository.tree_of(dir, to_tree).await?, ..Snapshot::default() };
        let rule_set = &RuleSet::own(scope);
        let checkout = Some(dir);
        examine(&Case { scope, rule_set, source: None, repository, from, to, checkout, keeps_removed_rules: true })
            .await
    };
    decide(found.await, gate(scope), None)
}

pub(super) async fn handle_verdict(cx: Context, op: Judge) -> Result<TaskVerdict> {
    let session = session::find(&cx.core, op.task_id.trim()).await?;
    let scope = &scope_of(&cx, &session).await?;
    scope.show_warnings(&cx);
    let rule_set = &RuleSet::named(scope, &op.namespace)?;
    let source = source_filter(&op.name);
    let record = tree::of_session(&cx.core, &session.id).await?;
    let found = async {
        let (record, from, to) = snapshots(&session, record.as_ref())?;
        let repository = &record.repository(&cx.core, &cx.caller.process.env)?;
        let checkout = Some(record.root.as_path());
        examine(&Case { scope, rule_set, source, repository, from, to, checkout, keeps_removed_rules: true }).await
    };
    let found = cx.unless_cancelled(found).await?;
    let edited_settings =
        found.iter().flat_map(|found| &found.changed).any(|file| file.old_path.ends_with("tommy.yaml"));
    // If the task edited tommy.yaml, the earlier setting counts too, so that it cannot turn its own merge gate off.
    let gate = gate(scope).map(|is_on| is_on || edited_settings && record.as_ref().is_some_and(|it| it.merge_gate));
    let mut verdict = decide(found, gate, source);
    let overlapping_tasks = overlapping(&cx.core, &session).await?;
    if !overlapping_tasks.is_empty() {
        let ids = overlapping_tasks.iter().map(SessionId::as_str).collect::<Vec<_>>().join(", ");
        add_note(&mut verdict, &format!("Some changes may be from {ids}, which ran in this checkout meanwhile."));
    }
    let taken_and_ended = record.and_then(|record| record.end_taken_at).zip(session.ended_at);
    if taken_and_ended.is_some_and(|(taken, ended)| taken - ended.as_millisecond() > LATE_MILLIS) {
        add_note(&mut verdict, "The daemon was down when the task ended, so changes until its restart are included.");
    }
    Ok(TaskVerdict {
        task_status: session.mcp_status(),
        task_id: session.id,
        state: session.state,
        verdict,
        overlapping_tasks,
    })
}

pub(super) async fn handle_check_tree(cx: Context, op: CheckTree) -> Result<Verdict> {
    let (scope, rule_set) = &manage::open(&cx, "", &op.namespace).await?;
    let env = &cx.caller.process.env;
    let dir = &scope.dir;
    let source = source_filter(&op.name);
    let repository = &Repository::of(scope, dir)?;
    let base = match &op.base {
        _ if op.all => None,
        Some(base) => {
            Some(git::text(&mut git::command(env, dir, ["merge-base", "--end-of-options", base, "HEAD"])).await?)
        }
        None => super::rules::documents::head(scope).await,
    };
    let tree = match base {
        Some(commit) => repository.tree_of(dir, &commit).await?,
        None => repository.empty_tree().await?,
    };
    let from = &Snapshot { tree, ..Snapshot::default() };
    let to = &Capture::begin(repository, dir)?.finish(Some(from)).await?;
    let case = Case { scope, rule_set, source, repository, from, to, checkout: Some(dir), keeps_removed_rules: false };
    Ok(decide(cx.unless_cancelled(examine(&case)).await?, gate(scope), source))
}

fn source_filter(name: &str) -> Option<&str> {
    Some(name.trim()).filter(|name| !name.is_empty())
}

fn gate(scope: &Scope) -> Result<bool> {
    scope.config.yaml_error.clone().map_or(Ok(scope.config.merge_gate), Err)
}

/// The task's settings and rules, wherever the caller is.
async fn scope_of(cx: &Context, session: &Session) -> Result<Scope> {
    let fallback = project::first_root(&cx.core.store, &session.project_id).await?.unwrap_or_default();
    let dir = if session.workspace.is_dir() || !fallback.is_dir() { session.workspace.clone() } else { fallback };
    let caller = Caller { cwd: dir.into(), project: None, ..Caller::clone(&cx.caller) };
    Scope::of(&Context::background(cx.core.clone(), caller)).await
}

fn snapshots<'a>(session: &Session, record: Option<&'a Record>) -> Result<(&'a Record, &'a Snapshot, &'a Snapshot)> {
    let missing = |why: &str| Error::new(Code::NotFound, why);
    if !session.state.is_final() {
        let state = if session.state == State::Queued { "queued" } else { "running" };
        return Err(missing(&format!("the task is still {state}, so there is nothing to judge yet")));
    }
    let record = record.ok_or_else(|| {
        missing("the task has no snapshot: it ran outside a git repository, never started, or is over four weeks old")
    })?;
    let taken = |snapshot: &'a Result<Snapshot>, when: &str| {
        snapshot
            .as_ref()
            .map_err(|error| missing(&format!("the snapshot of the task's {when} failed: {}", error.message)))
    };
    let start = taken(&record.start, "start")?;
    let end = record.end.as_ref().ok_or_else(|| missing("no snapshot was taken at the task's end"))?;
    Ok((record, start, taken(end, "end")?))
}

async fn overlapping(core: &Core, task: &Session) -> Result<Vec<SessionId>> {
    let Some(started) = task.started_at else { return Ok(Vec::new()) };
    let checkout =
        |session: &Session| project::locate(&session.workspace).map_or(session.workspace.clone(), |it| it.root);
    let ours = checkout(task);
    let ran_meanwhile =
        |other: &Session| other.started_at.is_some_and(|began| task.ended_at.is_none_or(|end| began < end));
    let mut others = session::in_project(core, &task.project_id, started.as_millisecond()).await?;
    others.retain(|other| other.id != task.id && ran_meanwhile(other) && checkout(other) == ours);
    Ok(others.into_iter().map(|other| other.id).collect())
}

/// `gate` is an error if tommy.yaml is broken.
fn decide(found: Result<Findings>, gate: Result<bool>, source: Option<&str>) -> Verdict {
    let mut found = found.unwrap_or_else(|error| Findings { failures: vec![error.message], ..Findings::default() });
    let is_empty = found.changed.is_empty() && found.unseen.is_empty();
    let mut verdict =
        Verdict { files_changed: found.changed.len(), merge_gate: gate.clone().ok(), ..Verdict::default() };
    found.failures.extend(gate.err().map(|error| error.message));
    for (outcome, entry) in found.entries {
        match outcome {
            Outcome::Suspected if entry.rule.status != "active" => verdict.deviated.push(entry),
            Outcome::Broken | Outcome::Suspected => verdict.violated.push(entry),
            Outcome::Held => verdict.satisfied.push(entry),
            Outcome::Related | Outcome::Untouched => verdict.uncovered.push(entry),
            Outcome::Unknown => {
                found.failures.push(format!("a rule of {} was not checked: {}", entry.rule.source, entry.explanation));
                verdict.unverified.push(entry);
            }
        }
    }
    verdict.ok = found.failures.is_empty();
    verdict.error = if verdict.ok { None } else { Some(found.failures.join("; ")) };
    verdict.evaluated = verdict.violated.len() + verdict.satisfied.len();
    verdict.score = (verdict.evaluated > 0).then(|| verdict.satisfied.len() as f64 / verdict.evaluated as f64);
    verdict.merge_blocked_reason = match verdict.merge_gate {
        Some(false) => Reason::GateOff,
        Some(true) if !verdict.violated.is_empty() => Reason::Violations,
        _ if !verdict.ok => Reason::Unverified,
        _ if is_empty => Reason::NoDiff,
        _ => Reason::Clean,
    };
    verdict.merge_blocked = matches!(verdict.merge_blocked_reason, Reason::Violations | Reason::Unverified);
    if verdict.ok && verdict.evaluated == 0 {
        let note = match source {
            _ if is_empty => "No file changed, so nothing was checked.".to_owned(),
            Some(name) if found.rule_count == 0 => {
                format!("No rule of a source named {name:?} applies, so nothing was checked.")
            }
            _ => "No rule was checked, so this does not show that the rules hold.".to_owned(),
        };
        add_note(&mut verdict, &note);
    }
    if !found.unseen.is_empty() {
        add_note(&mut verdict, &format!("These changed, but were not read: {}.", found.unseen.join(", ")));
    }
    verdict
}

fn add_note(verdict: &mut Verdict, sentence: &str) {
    verdict.note = Some(verdict.note.take().map_or_else(String::new, |before| before + " ") + sentence);
}
