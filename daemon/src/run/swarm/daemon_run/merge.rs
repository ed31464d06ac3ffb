//! Merges finished subtasks into the swarm's branch, one at a time and only through the gates.

use std::sync::Arc;

use tommy_proto::{
    Code, Error, Result,
    text::{clip, one_line},
};

use super::{
    retry::{self, Failure},
    running::Run,
    save_work,
};
use crate::{
    base::disk,
    decide::{learning, plan::paths::PathSet, routing},
    run::{
        swarm::{
            record::{CHANGED_NOTHING, Record, Stage, Task},
            secrets,
        },
        workspace::{
            gate::{self, Before, Gate, GateReport, WorkStatus},
            repo::Repo,
        },
    },
    team::lease,
};

enum Decision {
    /// The branch has all of the work already, or the subtask needed none.
    Redundant,
    /// Nothing was changed, and no check fails that another attempt could go by.
    Idle,
    Rejected(Failure),
    Approved {
        commit: String,
        files: Vec<String>,
        report: Option<GateReport>,
    },
}

/// Gives the subtask's next stage, or `None` if the swarm is cancelled or halted and the work has to wait.
pub(super) async fn land(run: &Arc<Run>, at: usize, work: &str) -> Result<Option<Stage>> {
    let mut gate = run.gate.lock().await;
    let record = run.record().await;
    if record.reason.is_some() {
        return Ok(None);
    }
    let tip = run.repo.branch_tip(&record.branch()).await?;
    let Some(decision) = run.cancelled.run_until_cancelled(decide(run, &mut gate, &record, at, &tip, work)).await
    else {
        return Ok(None);
    };
    let stage = match decision? {
        Decision::Redundant => run.advance(at, |record| succeed(record, at, Stage::Done, &tip)).await?,
        Decision::Idle => run.advance(at, |record| retry::give_up(record, at, CHANGED_NOTHING)).await?,
        Decision::Rejected(failure) => {
            run.advance(at, |record| retry::after_failure(record, at, failure, &run.scope.config)).await?
        }
        Decision::Approved { commit, files, report } => {
            let approved = Stage::Merging { work: work.to_owned(), approved: Some(commit.clone()) };
            let approve = |record: &mut Record| {
                record.tasks[at].stage = approved;
                record.tasks[at].touched_files = files;
                record.verify_report = report;
            };
            run.advance(at, approve).await?;
            if let Err(fault) = run.repo.move_branch(&record.branch(), &tip, &commit).await {
                // If the user has added a commit meanwhile, the work is judged again on top of it.
                let has_moved = run.repo.branch_tip(&record.branch()).await? != tip;
                let unapproved = Stage::Merging { work: work.to_owned(), approved: None };
                return if has_moved { Ok(Some(unapproved)) } else { Err(fault) };
            }
            run.advance(at, |record| succeed(record, at, Stage::Merged { commit: commit.clone() }, &commit)).await?
        }
    };
    if stage.has_succeeded() {
        run.cleanups.spawn(disk::may_block(drop_saved_work(Arc::clone(run), at)));
    }
    Ok(Some(stage))
}

/// Finishes a merge that reached the branch just before the daemon died.
pub(super) async fn recover(run: &Arc<Run>) -> Result<()> {
    let record = run.record().await;
    ensure_branch(&run.repo, &record).await?;
    for (at, task) in record.tasks.iter().enumerate() {
        if let Stage::Merging { approved: Some(commit), .. } = &task.stage
            && run.repo.contains(&run.repo.branch_tip(&record.branch()).await?, commit).await
        {
            run.advance(at, |record| succeed(record, at, Stage::Merged { commit: commit.clone() }, commit)).await?;
            run.cleanups.spawn(disk::may_block(drop_saved_work(Arc::clone(run), at)));
        }
    }
    Ok(())
}

/// Makes the branch, or makes it again where it last was if it has been deleted.
pub(super) async fn ensure_branch(repo: &Repo, record: &Record) -> Result<()> {
    match (repo.resolve(&format!("refs/heads/{}", record.branch())).await, record.last_commit()) {
        (None, Some(commit)) => repo.move_branch(&record.branch(), "", commit).await,
        _ => Ok(()),
    }
}

pub(super) fn protected_changes(record: &Record, changed: &[String]) -> Vec<String> {
    let protected = PathSet::new(&record.plan.do_not_touch);
    changed.iter().filter(|path| protected.holds(path)).cloned().collect()
}

async fn decide(run: &Run, gate: &mut Gate, record: &Record, at: usize, tip: &str, work: &str) -> Result<Decision> {
    let rejected = |reason: String, evidence: String| Ok(Decision::Rejected(Failure { reason, evidence }));
    let merged = run.repo.merge(tip, work).await?;
    if !merged.conflicts.is_empty() {
        return rejected(format!("merge conflict in {}", merged.conflicts.join(", ")), String::new());
    }
    let files = run.repo.changed_files(tip, &merged.tree).await?;
    let protected = protected_changes(record, &files).join(", ");
    if !protected.is_empty() {
        let reason = format!("it changed {protected}, which is in do_not_touch");
        return rejected(reason, "Those changes are undone.".to_owned());
    }
    let commit = match files.is_empty() {
        true => tip.to_owned(),
        false => run.repo.commit(&merged.tree, &[tip], &message(record, at)).await?,
    };
    let before = Before { repo: &run.repo, tip, start: record.base.as_deref().unwrap_or(tip) };
    let mut report = gate.judge_commit(&commit, before).await?;
    report.iter_mut().for_each(|report| secrets::redact_commands(record, report));
    // The work of an agent that changed nothing is the commit that it started from.
    let is_idle = files.is_empty() && run.repo.contains(tip, work).await;
    // The swarm's report is about its branch, which unmerged changes are no part of.
    if files.is_empty() {
        run.advance(at, |record| record.verify_report.clone_from(&report)).await?;
    }
    if is_idle && !record.plan.subtasks[at].may_change_nothing() || record.tasks[at].admission.is_some() {
        return Ok(reject_unfinished(&record.tasks[at], report.as_ref()));
    }
    if let Some(report) = &report
        && let Some(failure) = failure_in_report(run, record, at, &files, report).await?
    {
        return Ok(Decision::Rejected(failure));
    }
    if files.is_empty() {
        return Ok(Decision::Redundant);
    }
    if record.options.merge_gate
        && let Some(violations) = gate::broken_rules(&run.scope, &run.repo, tip, &commit).await?
    {
        return rejected("the merge gate found that it breaks the project's rules".to_owned(), violations);
    }
    await_lease(run, record).await?;
    Ok(Decision::Approved { commit, files, report })
}

/// For a writer that changed nothing or said "not done", which fails whatever the gate found.
fn reject_unfinished(task: &Task, report: Option<&GateReport>) -> Decision {
    let has_failed = |report: &&GateReport| report.signals.values().any(|signal| signal.required && !signal.passed);
    let failing = report.filter(has_failed);
    // An agent that found nothing to do is sent back only for a check that it could make pass.
    let is_fixable = failing.is_some_and(|report| gate::work_status(report) != WorkStatus::Unverified);
    let mut reason = task.admission.clone().unwrap_or(CHANGED_NOTHING.to_owned());
    let mut evidence = format!("Its report:\n{}", task.result);
    if let Some(report) = failing {
        reason += &format!(", and {}", gate::failure_reason(report).unwrap_or("a check still fails".to_owned()));
        evidence += &format!("\n\n{}", gate::evidence(report));
    }
    if is_fixable || task.admission.is_some() {
        Decision::Rejected(Failure { reason, evidence })
    } else {
        Decision::Idle
    }
}

/// The failure that the gate's report means for the subtask, if any. Work that cannot be verified is no fault of the
/// agent's, so that is an error, and the work waits for a resume.
async fn failure_in_report(
    run: &Run,
    record: &Record,
    at: usize,
    files: &[String],
    report: &GateReport,
) -> Result<Option<Failure>> {
    let reason = gate::failure_reason(report).unwrap_or_default();
    let mut others = record.plan.subtasks.iter().zip(&record.tasks).enumerate().filter(|(other, _)| *other != at);
    let is_last_writer = others.all(|(_, (subtask, task))| subtask.is_read_only() || task.stage.has_succeeded());
    let passed = match gate::work_status(report) {
        WorkStatus::Good => true,
        // The plan's check may pass only once all of its parts are there.
        WorkStatus::Unfinished if !is_last_writer => return Ok(None),
        WorkStatus::Unfinished | WorkStatus::Broken => false,
        WorkStatus::Unverified => {
            run.advance(at, |record| record.verify_report = Some(report.clone())).await?;
            return Err(Error::new(Code::Unavailable, reason));
        }
    };
    let learned = record_result(run, record, at, files, passed).await;
    learned.unwrap_or_else(|error| tracing::warn!("cannot record a check: {error}"));
    Ok(if passed { None } else { Some(Failure { reason, evidence: gate::evidence(report) }) })
}

/// Tells routing and learning the gate's result, which says more about the work than the session's exit code.
async fn record_result(run: &Run, record: &Record, at: usize, files: &[String], passed: bool) -> Result<()> {
    let subtask = &record.plan.subtasks[at];
    let task = &record.tasks[at];
    let Some(session) = task.attempts.last().and_then(|attempt| attempt.session.as_ref()) else { return Ok(()) };
    routing::record_session_check(&run.cx.core, session, passed).await?;
    let work = learning::Work {
        project_id: record.project_id.clone(),
        key: session.to_string(),
        task: subtask.description.clone(),
        tier: subtask.tier,
        succeeded: passed,
        escalated: task.failures > 0,
        output: task.result.clone(),
        files: files.to_vec(),
        ..Default::default()
    };
    learning::record_work(&run.cx.core, work).await
}

async fn await_lease(run: &Run, record: &Record) -> Result<()> {
    // The lease goes when the swarm's keeper does, and a lease that is gone would pass for a confirmed one.
    if record.options.ticket.is_some() {
        run.link.origin().await?;
    }
    lease::await_confirmed(&run.scope, &run.id, record.options.ticket.as_deref().unwrap_or("its ticket")).await
}

fn message(record: &Record, at: usize) -> String {
    let subtask = &record.plan.subtasks[at];
    let text = tommy_proto::text::printable(subtask.description.trim());
    let subject = one_line(text.lines().next().unwrap_or_default(), 72);
    let body = if subject == text { String::new() } else { format!("{}\n\n", clip(&text, 2000)) };
    format!("{subject}\n\n{body}Tommy-Swarm: {}\nTommy-Subtask: {}", record.id, subtask.id)
}

fn succeed(record: &mut Record, at: usize, stage: Stage, tip: &str) {
    let task = &mut record.tasks[at];
    task.set_stage(stage, None);
    task.evidence = None;
    task.saved_work = None;
    record.add_checkpoint(true, format!("{} merged", record.plan.subtasks[at].id), Some(tip.to_owned()));
}

async fn drop_saved_work(run: Arc<Run>, at: usize) -> Result<()> {
    for attempt in 1..=run.record().await.tasks[at].attempts.len() {
        run.repo.delete_ref(&save_work::saved_ref(&run.id, at, attempt)).await?;
    }
    Ok(())
}
