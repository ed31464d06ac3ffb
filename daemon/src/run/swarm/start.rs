//! Starts a swarm: plans the request, estimates its cost and records it.

use jiff::Timestamp;
use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        plan::Planned,
        routing::Tier,
        swarm::{Registered, Runner, StartSwarm, Started, SwarmState},
    },
};

use super::{
    budget::{self, CostEstimator},
    daemon_run, gate, harnesses, host_run,
    record::{Options, Record, Stage, Task},
    retention,
    secrets::{self, Secrets},
};
use crate::{
    base::service::Context,
    decide::plan::{self, pack},
    harness::Registry,
    run::workspace::repo::Repo,
    state::{config::Scope, session, spend},
};

pub(super) async fn handle_start(cx: Context, op: StartSwarm) -> Result<Started> {
    budget::check_amount(op.budget_usd)?;
    let scope = Scope::at(&cx, &op.make.workspace).await?;
    scope.show_warnings(&cx);
    let runner = op.runner.unwrap_or(scope.config.swarm.runner);
    let mut planned = plan::make(&scope, op.make.clone()).await?;
    let limits = plan::limits(&scope, op.make.max_agents).await?;
    let mut options = Options {
        at_once: limits.at_once,
        max_agents: limits.in_all,
        harness: op.harness.clone(),
        ticket: op.ticket.clone(),
        local_lease: op.local_lease,
        budget_usd: op.budget_usd,
        ..Options::default()
    };
    gate::read_checks(&scope, &mut options, &planned.plan.verify)?;
    if runner == Runner::Daemon && !options.checks.is_empty() {
        pack::join_inseparable(&mut planned.plan.subtasks);
    }
    let mut record = new_record(&scope, runner, &planned, options);
    let file = op.make.file.as_ref().map(|file| cx.caller.cwd.as_path().join(&file.name));
    secrets::redact_plan(&scope, &mut record, file).await;
    if runner == Runner::Daemon {
        harnesses::choose(&scope, &mut record)?;
    }
    let estimator = CostEstimator::load(&scope, runner, record.options.harness.as_deref())?;
    let new_task = |subtask| Task { estimate_usd: estimator.estimate(subtask), ..Task::default() };
    record.tasks = record.plan.subtasks.iter().map(new_task).collect();
    record.number_waves();
    // A person who gives a budget on the command line means "stop there", and has no way to confirm.
    if cx.caller.is_mcp() {
        if let Some(preview) = budget::preview_if_over(&cx.core, &op, &record)? {
            return Ok(Started::Held(preview));
        }
        record.options.budget_usd = op.budget_usd.map(|budget| budget.max(record.estimate_usd()));
    }
    record.base = base(&cx, &scope, runner).await?;
    Ok(Started::Registered(Box::new(register(&cx, &scope, record, planned.dropped_paths).await?)))
}

/// Gives the record its id, and sets it going.
pub(super) async fn register(
    cx: &Context,
    scope: &Scope,
    mut record: Record,
    dropped_paths: Vec<String>,
) -> Result<Registered> {
    record.id = session::new_id(&cx.core).await?;
    let opened = match record.runner {
        Runner::Host => host_run::open(scope, &record).await,
        Runner::Daemon => daemon_run::begin(cx, scope, &mut record).await.map(|()| (Vec::new(), None)),
    };
    if opened.is_err() {
        // The folder reserved the id, which nothing has now.
        let _ = std::fs::remove_dir_all(cx.core.paths.session(&record.id));
    }
    let (host_spawn_waves, routing_guard) = opened?;
    retention::sweep_daily(scope);
    let swarm = record.view();
    let unfinished = record.plan.subtasks.iter().zip(&record.tasks).filter(|(_, task)| task.stage == Stage::Pending);
    Ok(Registered {
        cost_estimate: budget::cost_estimate(&record),
        token_estimate: unfinished
            .map(|(subtask, _)| spend::typical_tokens(subtask.tier.unwrap_or(Tier::Medium)))
            .sum(),
        planned: Planned {
            plan: Secrets::find(scope, &record).plan(&record),
            topology: record.topology,
            waves: swarm.waves.clone(),
            dropped_paths,
        },
        swarm,
        host_spawn_waves,
        routing_guard,
    })
}

fn new_record(scope: &Scope, runner: Runner, planned: &Planned, options: Options) -> Record {
    Record {
        // A run that waits for its budget to be confirmed must leave nothing behind, so the real id is reserved later.
        id: SessionId::from_bits(0),
        project_id: scope.project.id.clone(),
        runner,
        state: if runner == Runner::Host { SwarmState::AwaitingHostExecution } else { SwarmState::Running },
        root: scope.project.root.clone(),
        dir: scope.dir.clone(),
        plan: planned.plan.clone(),
        tasks: Vec::new(),
        topology: planned.topology,
        revision: 1,
        options,
        base: None,
        checkpoints: Vec::new(),
        reason: None,
        is_cancelled: false,
        verify_report: None,
        lineage: None,
        created_at: Timestamp::now(),
        ended_at: None,
    }
}

/// The commit that the swarm starts from, which is HEAD. A host's run can do without one.
async fn base(cx: &Context, scope: &Scope, runner: Runner) -> Result<Option<String>> {
    let repo = Repo::open(&scope.caller.process.env, &scope.project.root);
    if runner == Runner::Host {
        let Ok(repo) = repo else { return Ok(None) };
        return Ok(repo.resolve("HEAD").await);
    }
    let repo = repo?;
    let (head, status) = tokio::join!(head(&repo), repo.text(["status", "--porcelain", "--untracked-files=normal"]));
    let head = head?;
    let changed = status?.lines().count();
    if changed > 0 {
        cx.warn(format!("the checkout is dirty: the swarm starts from HEAD, without {changed} uncommitted change(s)"));
    }
    Ok(Some(head))
}

/// Fails as the start of a swarm here would, for want of a repository, a commit or the harness.
pub(super) async fn check_can_start(scope: &Scope, harness: Option<&str>) -> Result<()> {
    let env = &scope.caller.process.env;
    Registry::load(&scope.core.paths)?.pick(harness.unwrap_or(&scope.config.harness), env)?;
    head(&Repo::open(env, &scope.project.root)?).await.map(drop)
}

async fn head(repo: &Repo) -> Result<String> {
    let (version, head) = tokio::join!(repo.check_version(), repo.resolve("HEAD"));
    version?;
    head.ok_or_else(|| {
        Error::new(Code::Usage, "the repository has no commit for a swarm to start from").next("commit the files first")
    })
}
