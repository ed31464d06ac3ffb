//! From a request to a recorded swarm.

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
    budget::{self, Pricer},
    furnish::Furnishing,
    gate, host,
    record::{Record, Stage, Task, Terms},
    repo::Repo,
    retention, run,
    secrets::{self, Secrets},
};
use crate::{
    base::service::Context,
    decide::{
        plan::{self, pack},
        routing::Host,
    },
    harness::{Profile, Registry},
    state::{config::Scope, session, spend},
};

pub(super) async fn handle_start(cx: Context, op: StartSwarm) -> Result<Started> {
    budget::check_amount(op.budget_usd)?;
    let scope = Scope::at(&cx, &op.make.workspace).await?;
    scope.show_warnings(&cx);
    let runner = op.runner.unwrap_or(scope.config.swarm.runner);
    let mut planned = plan::make(&scope, op.make.clone()).await?;
    let limits = plan::limits(&scope, op.make.max_agents).await?;
    let mut terms = Terms {
        at_once: limits.at_once,
        max_agents: limits.in_all,
        harness: op.harness.clone(),
        ticket: op.ticket.clone(),
        local_lease: op.local_lease,
        budget_usd: op.budget_usd,
        ..Terms::default()
    };
    terms.read_checks(&scope, &planned.plan.verify)?;
    if runner == Runner::Daemon && !terms.checks.is_empty() {
        pack::fuse_inseparable(&mut planned.plan.subtasks);
    }
    let mut record = new_record(&scope, runner, &planned, terms);
    let file = op.make.file.as_ref().map(|file| cx.caller.cwd.as_path().join(&file.name));
    secrets::conceal_plan(&scope, &mut record, file).await;
    if runner == Runner::Daemon {
        choose_harnesses(&scope, &mut record)?;
    }
    let pricer = Pricer::load(&scope, runner, record.terms.harness.as_deref())?;
    let new_task = |subtask| Task { estimate_usd: pricer.estimate(subtask), ..Task::default() };
    record.tasks = record.plan.subtasks.iter().map(new_task).collect();
    record.number_waves();
    // A person who gives a budget on the command line means "stop there", and has no way to confirm.
    if cx.caller.is_mcp() {
        if let Some(preview) = budget::hold(&cx.core, &op, &record)? {
            return Ok(Started::Held(preview));
        }
        record.terms.budget_usd = op.budget_usd.map(|budget| budget.max(record.estimate_usd()));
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
    let (host_spawn_waves, routing_guard) = match record.runner {
        Runner::Host => host::open(scope, &record).await?,
        Runner::Daemon => run::begin(cx, scope, &mut record).await.map(|()| (Vec::new(), None))?,
    };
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

impl Terms {
    /// `verify` is the plan's.
    pub(super) fn read_checks(&mut self, scope: &Scope, verify: &[String]) -> Result<()> {
        self.checks = gate::choose(scope, verify)?;
        self.furnishing = Furnishing::of(scope);
        self.merge_gate = scope.config.merge_gate;
        Ok(())
    }
}

/// Refuses now what would otherwise fail halfway. A model's swarm gets only the harnesses that delegate mode allows.
pub(super) fn choose_harnesses(scope: &Scope, record: &mut Record) -> Result<()> {
    let (registry, env) = (Registry::load(&scope.core.paths)?, &scope.caller.process.env);
    let barred = barred_harnesses(scope, &registry);
    let is_allowed = |profile: &Profile| !barred.contains(&profile.name);
    let refusal = |name: &str| {
        Error::new(Code::Refused, format!("delegate mode may not start {name}"))
            .next("the user can list it under providers.router_only_allow_execution in config.yaml")
            .detail("error", "HostDelegationBlocked")
    };
    if scope.caller.is_mcp() && scope.config.swarm.runner != Runner::Daemon {
        return Err(Error::new(Code::Refused, "a model may start harnesses for a swarm only in delegate mode")
            .next("the user can run `tommy swarm run`, or set swarm.host_execution_mode to delegate in config.yaml"));
    }
    let named = record.plan.subtasks.iter().filter_map(|subtask| subtask.harness.as_ref());
    for name in named.chain(&record.terms.harness) {
        if !is_allowed(registry.pick(name, env)?) {
            return Err(refusal(name));
        }
    }
    if record.terms.harness.is_none() && record.plan.subtasks.iter().any(|subtask| subtask.harness.is_none()) {
        let usual = registry.pick(&scope.config.harness, env)?;
        if scope.caller.is_mcp() {
            let others = registry.profiles().filter(|profile| profile.is_launchable(env));
            let chosen = [usual].into_iter().chain(others).find(|profile| is_allowed(profile));
            record.terms.harness = Some(chosen.ok_or_else(|| refusal(&usual.name))?.name.clone());
        }
    }
    Ok(())
}

/// The harnesses that the caller's swarm may not start. A person's may start any.
pub(super) fn barred_harnesses(scope: &Scope, registry: &Registry) -> Vec<String> {
    let listed = &scope.config.spend.router_only_allow_execution;
    let is_listed = |host: Host| listed.iter().any(|name| name == host.id || name == host.harness);
    let is_barred = |name: &String| Host::named(name).is_some_and(|host| host.router_only && !is_listed(host));
    let names = registry.profiles().map(|profile| profile.name.clone());
    names.filter(|name| scope.caller.is_mcp() && is_barred(name)).collect()
}

fn new_record(scope: &Scope, runner: Runner, planned: &Planned, terms: Terms) -> Record {
    Record {
        // A held run must leave nothing behind, so the real id is reserved later.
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
        terms,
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

/// HEAD. A host's run can do without one.
async fn base(cx: &Context, scope: &Scope, runner: Runner) -> Result<Option<String>> {
    let repo = Repo::open(&scope.caller.process.env, &scope.project.root);
    if runner == Runner::Host {
        let Ok(repo) = repo else { return Ok(None) };
        return Ok(repo.resolve("HEAD").await);
    }
    let repo = repo?;
    let status = repo.text(["status", "--porcelain", "--untracked-files=normal"]);
    let (version, head, status) = tokio::join!(repo.check_version(), repo.resolve("HEAD"), status);
    version?;
    let head = head.ok_or_else(|| {
        Error::new(Code::Usage, "the repository has no commit for a swarm to start from").next("commit the files first")
    })?;
    let changed = status?.lines().count();
    if changed > 0 {
        cx.warn(format!("the checkout is dirty: the swarm starts from HEAD, without {changed} uncommitted change(s)"));
    }
    Ok(Some(head))
}
