//! Ends a host's run, after running the verify gate.

use tommy_proto::{
    Code, Error, Result,
    ops::{
        routing::{Outcome, Tier},
        swarm::{Finalized, Reported, SwarmState, Verdict},
    },
};

use super::{changes::Changes, feedback};
use crate::{
    base::{service::Context, store},
    decide::routing::{self, Host},
    harness::Registry,
    run::{
        launch,
        swarm::{
            gate::read_checks,
            record::{CHANGED_NOTHING, Record, Stage},
            secrets::{self, Secrets},
            storage,
        },
        workspace::{
            gate::{self, Before, Gate, GateReport, GateWorktree, WorkStatus},
            repo::Repo,
            worktree::{self, Worktree},
        },
    },
    state::{
        check::Runner,
        config::{
            Scope,
            sections::swarm::{GATE_IS_OFF, GATE_ONLY_WARNS, GateMode},
        },
        session::Link,
    },
};

/// A run that the gate has failed may be closed again once it is repaired.
pub(super) async fn close(
    cx: &Context,
    scope: &Scope,
    changes: &Changes,
    record: &mut Record,
    claimed: Option<Outcome>,
    reply: &mut Reported,
) -> Result<()> {
    let has_failures = record.tasks.iter().any(|task| task.stage == Stage::Failed);
    let claimed = claimed.unwrap_or(if has_failures { Outcome::Rejected } else { Outcome::Accepted });
    let may_have_written = record.plan.subtasks.iter().any(|subtask| !subtask.is_read_only())
        || record.tasks.iter().any(|task| !task.touched_files.is_empty());
    let mut report = if claimed.is_success() && may_have_written { verify(cx, scope, record).await? } else { None };
    if let Some(report) = &mut report
        && scope.config.swarm.gate_mode == GateMode::Warn
    {
        if report.verdict > Verdict::Warn {
            cx.warn(GATE_ONLY_WARNS);
        }
        report.verdict = report.verdict.min(Verdict::Warn);
    }
    if report.is_none() && !scope.config.swarm.gate_enabled {
        cx.warn(GATE_IS_OFF);
    }
    report.iter_mut().for_each(|report| secrets::redact_commands(record, report));
    let is_rejected = report.as_ref().is_some_and(|report| report.verdict == Verdict::Rejected);
    let is_unverified = is_rejected && report.as_ref().map(gate::work_status) == Some(WorkStatus::Unverified);
    let has_notes = report.as_ref().is_some_and(|report| !report.added.notes.is_empty());
    // Whatever the host claims, the run is not complete while a writer's work is still missing.
    let idle = (0..record.tasks.len()).find(|&at| {
        let task = &record.tasks[at];
        let is_unreported = task.stage == Stage::Pending && claimed.is_success();
        (is_unreported || task.reason.as_deref() == Some(CHANGED_NOTHING)) && changes.has_nothing_from(record, at)
    });
    let outcome = if is_rejected || idle.is_some() { Outcome::Rejected } else { claimed };
    record.reason = match (is_rejected, idle) {
        (true, _) => report.as_ref().map(|report| match gate::work_status(report) {
            WorkStatus::Broken => "the verify gate found new failures".to_owned(),
            _ => gate::failure_reason(report).unwrap_or_default(),
        }),
        (_, Some(at)) => Some(format!("{} changed nothing", record.plan.subtasks[at].id)),
        _ if !outcome.is_success() => Some(format!("the host reported it as {}", store::variant_name(&outcome))),
        _ => None,
    };
    for task in record.tasks.iter_mut().filter(|task| task.stage == Stage::Pending) {
        task.set_stage(Stage::Skipped, Some("it was never reported".to_owned()));
    }
    record.verify_report.clone_from(&report);
    record.end(if outcome.is_success() { SwarmState::Completed } else { SwarmState::Failed });
    if !outcome.is_success()
        && let Some(last) = record.checkpoints.last_mut()
    {
        "fail".clone_into(&mut last.verdict);
    }
    storage::save(&cx.core, record).await?;
    routing::lift_guard(&cx.core, record.id.as_str()).await?;
    for at in 0..record.tasks.len() {
        // Where one agent is known to have failed, the others are not to blame for the run.
        let is_to_blame = outcome != Outcome::Accepted && !is_unverified && (is_rejected || !has_failures);
        if !record.tasks[at].attempts.is_empty() {
            feedback::record(scope, record, at, is_to_blame.then_some(outcome)).await?;
        }
    }
    if let Some(report) =
        report.as_ref().filter(|report| !report.new_failures.is_empty() || !report.added.unmet.is_empty())
    {
        let prompt = format!(
            "PURPOSE: implement\nGOAL: {}\n\nTASK: Repair these failures, without weakening the checks.\n\n{}",
            record.plan.goal,
            gate::evidence(report)
        );
        let prompt = Secrets::find(scope, record).restore(&prompt);
        let registry = Registry::load(&cx.core.paths)?;
        reply.verify_followup = Some(Host::of(&cx.caller).spawn(&registry, Tier::Low, &prompt, "implement"));
    }
    reply.next = match (reply.verify_followup.is_some(), outcome.is_success()) {
        (true, _) => "Start the agent in verify_followup, then call report_host_swarm_complete again.",
        _ if is_unverified => "Tell the user why the work is unverified. Close the run again once that is mended.",
        _ if idle.is_some() => "Have the missing work done, then report that agent and close the run again.",
        (_, false) => "resume_swarm_inspect lists the points that the run can restart from.",
        _ if has_notes => "The run is complete. Tell the user what caveats.notes says.",
        _ => "The run is complete.",
    }
    .to_owned();
    reply.status = record.state;
    reply.verify_report = report.map(|report| report.released);
    reply.finalize = Some(Finalized { status: record.state, outcome, reason: record.reason.clone() });
    Ok(())
}

/// Runs the checks in the checkout, where the host's agents worked, and any that fail again at the base.
async fn verify(cx: &Context, scope: &Scope, record: &mut Record) -> Result<Option<GateReport>> {
    // If an agent has edited tommy.yaml, its checks have lost their trust, and those from the start still hold.
    if record.options.checks.is_empty() {
        read_checks(scope, &mut record.options, &[])?;
    }
    if record.options.checks.is_empty() {
        return Ok(None);
    }
    let core = &cx.core;
    let repo = Repo::open(&cx.caller.process.env, &record.root).ok();
    let worktree = || repo.as_ref().map(|repo| Worktree::named(core, repo, &record.id, "base"));
    let at_base = worktree().map(|worktree| GateWorktree::new(worktree, record.options.worktree_setup.clone()));
    let checks = Secrets::find(scope, record).checks(record);
    let mut gate = Gate::new(scope.clone(), checks, Runner::Keeper(Link::new(core, &record.id)), at_base);
    let before = repo.as_ref().zip(record.base.as_deref()).map(|(repo, start)| Before { repo, tip: start, start });
    launch::start_swarm_keeper(core, &record.id, &cx.caller).await?;
    cx.progress("running the verify gate", 0, None);
    // A host that stops waiting still gets its run closed, and can read the verdict with inspect_swarm.
    let judging = gate.judge_folder(&record.root, before);
    let report = core.stopping.run_until_cancelled(judging).await;
    launch::stop_swarm_keeper(core, &record.id).await?;
    if let Some(worktree) = worktree() {
        worktree.remove().await?;
        worktree::remove_folder(&Worktree::folder(core, &record.id))?;
    }
    let stopped = || Error::new(Code::Cancelled, "the daemon stopped during the verify gate");
    report.ok_or_else(stopped)?.map(Some)
}
