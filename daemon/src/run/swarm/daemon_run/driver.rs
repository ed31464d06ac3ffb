//! Starts each subtask when it is ready, and takes it through its stages.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tommy_proto::Result;

use super::{attempt, merge, running::Run, save_work};
use crate::{
    base::{disk, service::Context},
    decide::plan::{Graph, schedule},
    run::{
        swarm::{
            record::{Record, Stage},
            secrets,
        },
        workspace::{gate, worktree::Worktree},
    },
    state::spend,
};

/// Returns when nothing is under way and nothing more may start.
pub(super) async fn drive(cx: Context, record: Record, cancelled: CancellationToken) -> Result<()> {
    let run = Arc::new(Run::open(cx, record, cancelled).await?);
    merge::recover(&run).await?;
    halt_if_unstartable(&run).await?;
    let mut jobs = JoinSet::new();
    let record = run.record().await;
    for (at, task) in record.tasks.iter().enumerate().filter(|(_, task)| task.stage.is_under_way()) {
        jobs.spawn(disk::may_block(run_stages(Arc::clone(&run), at, task.stage.clone())));
    }
    let mut graph = Graph::of(&record.plan.subtasks);
    let over_budget = loop {
        let over_budget = spent_budget(&run).await?;
        let is_cancelled = run.cancelled.is_cancelled();
        let start = |record: &mut Record| Ok(start_next(record, &mut graph, is_cancelled, over_budget.is_some()));
        for at in run.update(start).await? {
            jobs.spawn(disk::may_block(run_stages(Arc::clone(&run), at, Stage::Preparing)));
        }
        tokio::select! {
            ended = jobs.join_next() => match ended {
                Some(ended) => ended??,
                None => break over_budget,
            },
            () = run.changed.notified() => {}
            () = run.cancelled.cancelled(), if !is_cancelled => {}
        }
    };
    if let Some(reason) = over_budget {
        run.update(|record| {
            skip_the_rest(record, reason);
            Ok(())
        })
        .await?;
    }
    remove_worktrees(&run).await
}

/// Stops a swarm whose checks cannot start, before any agent is paid for.
async fn halt_if_unstartable(run: &Run) -> Result<()> {
    let record = run.record().await;
    let subtasks = &record.plan.subtasks;
    let has_begun = record.tasks.iter().any(|task| !task.attempts.is_empty());
    let may_write = subtasks.iter().any(|subtask| !subtask.is_read_only() || subtask.adds.is_some());
    let mut found = None;
    if !has_begun && may_write && !record.options.checks.is_empty() {
        let asked = subtasks.iter().flat_map(|subtask| subtask.target_files.iter().chain([&subtask.description]));
        let task = asked.fold(record.plan.goal.clone(), |all, more| all + "\n" + more);
        let task = run.secrets.restore(&task);
        let tip = run.repo.branch_tip(&record.branch()).await?;
        let mut gate = run.gate.lock().await;
        let looking = gate.find_unstartable(&run.repo, &tip, &task);
        found = run.cancelled.run_until_cancelled(looking).await.transpose()?.flatten();
    }
    run.update(|record| {
        // The user may have corrected whatever the gate rejected before this resume.
        record.verify_report.take_if(|report| gate::failure_reason(report).is_some());
        if let Some(mut report) = found {
            secrets::redact_commands(record, &mut report);
            let why = report.added.unverified.join("; ");
            record.reason = Some(format!("no agent was started, since nothing could check its work ({why})"));
            record.verify_report = Some(report);
        }
        Ok(())
    })
    .await
}

/// Marks the subtasks that start now, and gives their indexes.
fn start_next(record: &mut Record, graph: &mut Graph, is_cancelled: bool, is_over_budget: bool) -> Vec<usize> {
    record.is_cancelled |= is_cancelled;
    if record.is_cancelled {
        return Vec::new();
    }
    // The order changes only when subtasks are added.
    if graph.follows.len() != record.tasks.len() {
        *graph = Graph::of(&record.plan.subtasks);
    }
    record.skip_dependants_of_failures(graph);
    if is_over_budget || record.reason.is_some() {
        return Vec::new();
    }
    let starting = schedule::startable(graph, &record.progress(), record.options.at_once);
    starting.iter().for_each(|&at| record.tasks[at].stage = Stage::Preparing);
    starting
}

/// A fault that is not the subtask's own halts the swarm and leaves the stage as it is, to be repeated on a resume.
async fn run_stages(run: Arc<Run>, at: usize, mut stage: Stage) -> Result<()> {
    loop {
        let step = match stage {
            Stage::Preparing => attempt::start(&run, at).await,
            Stage::Running { session, start } => attempt::collect(&run, at, &session, &start).await,
            Stage::Merging { work, .. } => match merge::land(&run, at, &work).await.transpose() {
                Some(step) => step,
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        stage = match step {
            Ok(next) => next,
            Err(_) if run.cx.core.stopping.is_cancelled() => return std::future::pending().await,
            Err(fault) => {
                return run.advance(at, |record| _ = record.reason.get_or_insert(fault.to_string())).await.map(drop);
            }
        };
    }
}

/// Says so if the budget is spent.
async fn spent_budget(run: &Run) -> Result<Option<String>> {
    let record = run.record().await;
    let is_spent = budget_left(run, &record).await?.is_some_and(|left| left <= 0.0);
    Ok(record.options.budget_usd.filter(|_| is_spent).map(|budget| format!("the budget of ${budget} is spent")))
}

/// `None` if there is no budget. A finished run whose cost is unknown counts as its estimate.
pub(super) async fn budget_left(run: &Run, record: &Record) -> Result<Option<f64>> {
    let Some(budget) = record.options.budget_usd else { return Ok(None) };
    let mut spent = 0.0;
    for task in &record.tasks {
        for attempt in &task.attempts {
            spent += match &task.stage {
                Stage::Running { session, .. } if attempt.session.as_ref() == Some(session) => {
                    spend::session_cost(&run.cx.core, session).await?.unwrap_or_default()
                }
                _ => attempt.cost_usd.unwrap_or(task.estimate_usd),
            };
        }
    }
    Ok(Some(budget - spent))
}

fn skip_the_rest(record: &mut Record, reason: String) {
    if record.is_cancelled {
        return;
    }
    for task in record.tasks.iter_mut().filter(|task| task.stage == Stage::Pending) {
        task.set_stage(Stage::Skipped, Some(reason.clone()));
        record.reason.get_or_insert_with(|| reason.clone());
    }
}

/// Removes every worktree but those whose work has not been saved.
async fn remove_worktrees(run: &Run) -> Result<()> {
    run.cleanups.close();
    run.cleanups.wait().await;
    let core = &run.cx.core;
    let record = run.record().await;
    let unsaved = (0..record.tasks.len()).filter(|&at| matches!(record.tasks[at].stage, Stage::Running { .. }));
    let unsaved: Vec<Worktree> = unsaved.map(|at| save_work::latest_worktree(core, &run.repo, &record, at)).collect();
    for worktree in Worktree::all(core, &run.repo, &run.id) {
        if unsaved.iter().all(|kept| kept.dir != worktree.dir) {
            worktree.remove().await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
    }
    // This fails, as it should, if work was set aside in the folder.
    let _ = std::fs::remove_dir(Worktree::folder(core, &run.id));
    Ok(())
}
