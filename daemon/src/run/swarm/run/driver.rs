//! Starts each subtask when its turn comes, and sees it through its stages.

use std::sync::Arc;

use tokio::{
    sync::{Mutex, Notify},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tommy_proto::{Result, SessionId};

use super::{attempt, merge, preflight, retry};
use crate::{
    base::{disk, service::Context, store},
    decide::plan::{Graph, schedule},
    run::swarm::{
        gate::{Bench, Gate},
        record::{Record, Stage},
        records,
        repo::Repo,
        secrets::Secrets,
        worktree::Worktree,
    },
    state::{config::Scope, session::Link, spend},
};

/// One swarm while this daemon drives it.
pub(super) struct Run {
    pub id: SessionId,
    pub cx: Context,
    pub scope: Scope,
    pub repo: Repo,
    pub link: Link,
    pub secrets: Secrets,
    pub cancelled: CancellationToken,
    /// Holding it is the turn to merge, and turns are given in the order of asking.
    pub gate: Mutex<Gate>,
    /// Tidying that nothing but the swarm's end has to wait for.
    pub chores: TaskTracker,
    record: Mutex<Arc<Record>>,
    changed: Notify,
}

impl Run {
    pub(super) async fn record(&self) -> Arc<Record> {
        Arc::clone(&*self.record.lock().await)
    }

    /// Nothing acts on a change before it is saved.
    pub(super) async fn update<T>(&self, change: impl FnOnce(&mut Record) -> Result<T>) -> Result<T> {
        let mut current = self.record.lock().await;
        let mut next = Record::clone(&current);
        let result = change(&mut next)?;
        if next != **current {
            let stored: &Record = &current;
            store::retry_while_disk_full(|| records::save_changes(&self.cx.core, Some(stored), &next)).await?;
            *current = Arc::new(next);
            self.changed.notify_one();
        }
        Ok(result)
    }

    /// `update`, for a change that moves the subtask at `at`. Gives its new stage.
    pub(super) async fn advance(&self, at: usize, change: impl FnOnce(&mut Record)) -> Result<Stage> {
        self.update(|record| {
            change(record);
            Ok(record.tasks[at].stage.clone())
        })
        .await
    }

    pub(super) async fn set_back(&self, at: usize, setback: retry::Setback) -> Result<Stage> {
        let config = &self.scope.config;
        self.advance(at, |record| {
            retry::after_failure(record, at, setback, config.swarm.retries, &config.routing.ladder)
        })
        .await
    }
}

/// Returns when nothing is under way and nothing more may start.
pub(super) async fn drive(cx: Context, record: Record, cancelled: CancellationToken) -> Result<()> {
    let run = Arc::new(open(cx, record, cancelled).await?);
    merge::recover(&run).await?;
    preflight::halt_if_unstartable(&run).await?;
    let mut jobs = JoinSet::new();
    let record = run.record().await;
    for (at, task) in record.tasks.iter().enumerate().filter(|(_, task)| task.stage.is_under_way()) {
        jobs.spawn(disk::may_block(see_through(Arc::clone(&run), at, task.stage.clone())));
    }
    let over_budget = loop {
        let (over_budget, is_cancelled) = (spent_budget(&run).await?, run.cancelled.is_cancelled());
        for at in run.update(|record| Ok(start_next(record, is_cancelled, over_budget.is_some()))).await? {
            jobs.spawn(disk::may_block(see_through(Arc::clone(&run), at, Stage::Preparing)));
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
    tidy(&run).await
}

async fn open(cx: Context, record: Record, cancelled: CancellationToken) -> Result<Run> {
    let (core, id) = (&cx.core, record.id.clone());
    let mut repo = Repo::open(&cx.caller.process.env, &record.root)?;
    repo.fence(&core.paths.session(&id).join("git.lock")).await?;
    repo.ensure_identity().await;
    if record.is_cancelled {
        cancelled.cancel();
    }
    let worktree = Worktree::named(core, &repo, &id, "gate");
    let bench = Bench::new(worktree, record.terms.furnishing.clone());
    let scope = Scope::of(&cx).await?;
    let link = Link::new(core, &id);
    let secrets = Secrets::find(&scope, &record);
    Ok(Run {
        gate: Mutex::new(Gate::new(scope.clone(), secrets.checks(&record), link.clone(), Some(bench))),
        scope,
        record: Mutex::new(Arc::new(record)),
        chores: TaskTracker::new(),
        changed: Notify::new(),
        id,
        cx,
        repo,
        link,
        secrets,
        cancelled,
    })
}

/// Marks the subtasks that start now, and gives their places.
fn start_next(record: &mut Record, is_cancelled: bool, is_over_budget: bool) -> Vec<usize> {
    record.is_cancelled |= is_cancelled;
    if record.is_cancelled {
        return Vec::new();
    }
    let graph = Graph::of(&record.plan.subtasks);
    record.skip_doomed(&graph);
    if is_over_budget || record.reason.is_some() {
        return Vec::new();
    }
    let starting = schedule::startable(&graph, &record.progress(), record.terms.at_once);
    starting.iter().for_each(|&at| record.tasks[at].stage = Stage::Preparing);
    starting
}

/// A fault that is not the subtask's own halts the swarm and leaves the stage as it is, to be repeated on a resume.
async fn see_through(run: Arc<Run>, at: usize, mut stage: Stage) -> Result<()> {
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

/// Says so if the budget is spent. A finished run whose cost is unknown counts as its estimate.
async fn spent_budget(run: &Run) -> Result<Option<String>> {
    let record = run.record().await;
    let Some(budget) = record.terms.budget_usd else { return Ok(None) };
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
    Ok((spent >= budget).then(|| format!("the budget of ${budget} is spent")))
}

fn skip_the_rest(record: &mut Record, reason: String) {
    if record.is_cancelled {
        return;
    }
    for task in record.tasks.iter_mut().filter(|task| task.stage == Stage::Pending) {
        (task.stage, task.reason) = (Stage::Skipped, Some(reason.clone()));
        record.reason.get_or_insert_with(|| reason.clone());
    }
}

/// Removes every worktree but those whose work has not been saved.
async fn tidy(run: &Run) -> Result<()> {
    run.chores.close();
    run.chores.wait().await;
    let (core, record) = (&run.cx.core, run.record().await);
    let unsaved = (0..record.tasks.len()).filter(|&at| matches!(record.tasks[at].stage, Stage::Running { .. }));
    let unsaved: Vec<Worktree> = unsaved.map(|at| attempt::worktree(core, &run.repo, &record, at)).collect();
    for worktree in Worktree::all(core, &run.repo, &run.id) {
        if unsaved.iter().all(|kept| kept.dir != worktree.dir) {
            worktree.remove().await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
    }
    // It stays if anything was set aside in it.
    let _ = std::fs::remove_dir(Worktree::folder(core, &run.id));
    Ok(())
}
