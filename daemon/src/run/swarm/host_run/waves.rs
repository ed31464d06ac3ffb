//! What a host needs to start the agents of a plan.

use std::{collections::BTreeMap, fs, io::Write, path::PathBuf};

use futures_util::future::try_join_all;
use tommy_proto::{
    IoContext, Result,
    ops::{
        routing::Tier,
        swarm::{AgentName, SpawnAgent, SpawnWave, Upstream},
    },
};

use crate::{
    base::service::Core,
    decide::{
        learning,
        plan::rank,
        routing::{self, Host},
    },
    harness::Registry,
    knowledge::memory,
    run::swarm::{
        briefing,
        record::{Record, Stage},
        secrets::Secrets,
    },
    state::config::Scope,
};

/// Every prompt passes through the host's own context, so each gets only the best few.
const MEMORIES_PER_AGENT: usize = 2;
/// Briefs are made in parallel, since each may have to wait for memnos to list its rules.
const BRIEFS_AT_ONCE: usize = 16;

/// The waves of the waiting subtasks whose indexes are `wanted`.
pub(super) async fn pending(scope: &Scope, record: &Record, wanted: impl Fn(usize) -> bool) -> Result<Vec<SpawnWave>> {
    let registry = Registry::load(&scope.core.paths)?;
    let secrets = Secrets::find(scope, record);
    let mut waves: BTreeMap<usize, Vec<SpawnAgent>> = BTreeMap::new();
    let indexes: Vec<usize> =
        (0..record.tasks.len()).filter(|&at| record.tasks[at].stage == Stage::Pending && wanted(at)).collect();
    for batch in indexes.chunks(BRIEFS_AT_ONCE) {
        let agents = try_join_all(batch.iter().map(|&at| agent(scope, &registry, &secrets, record, at))).await?;
        for (&at, agent) in batch.iter().zip(agents) {
            waves.entry(record.tasks[at].wave).or_default().push(agent);
        }
    }
    let wave = |(wave, agents): (usize, Vec<SpawnAgent>)| SpawnWave {
        wave,
        parallel: agents.len() > 1,
        spawn_batch: agents.iter().map(|agent| AgentName { id: agent.id.clone() }).collect(),
        agents,
        execution_contract: "spawn_subagents".into(),
    };
    Ok(waves.into_iter().map(wave).collect())
}

pub(super) fn task_id(record: &Record, at: usize) -> String {
    format!("{}:{}", record.id, record.plan.subtasks[at].id)
}

/// Makes the subtasks from `first` on known to record_outcome and inspect_task.
pub(super) async fn track(scope: &Scope, record: &Record, first: usize) -> Result<()> {
    let host = Host::of(&scope.caller);
    let registry = Registry::load(&scope.core.paths)?;
    for (at, subtask) in record.plan.subtasks.iter().enumerate().skip(first) {
        let tier = subtask.tier.unwrap_or(Tier::Medium);
        let model = host.model(&registry, tier);
        routing::track(scope, &task_id(record, at), &subtask.description, tier, host.id, model.as_deref()).await?;
    }
    Ok(())
}

/// Adds an agent's reported answer to its notes, for dependants that were briefed before it had finished.
pub(super) fn add_to_notes(core: &Core, record: &Record, at: usize) -> Result<()> {
    let Some(path) = notes(core, record, at) else { return Ok(()) };
    fs::create_dir_all(core.paths.session(&record.id)).doing("create the folder of", &path)?;
    let mut file = fs::File::options().append(true).create(true).open(&path).doing("open", &path)?;
    writeln!(file, "{}", record.tasks[at].result).doing("write", &path)
}

async fn agent(
    scope: &Scope,
    registry: &Registry,
    secrets: &Secrets,
    record: &Record,
    at: usize,
) -> Result<SpawnAgent> {
    let core = &scope.core;
    let host = Host::of(&scope.caller);
    let subtask = &record.plan.subtasks[at];
    let artifact_path = notes(core, record, at);
    let mut brief = briefing::of(record, at, host.harness, |other| notes(core, record, other));
    brief.sections = vec![
        rank::as_hints("the whole goal", &record.plan.likely_files()).unwrap_or_default(),
        briefing::rules(scope, record, at).await?,
        memory::context(scope, &format!("{}\n{}", subtask.description, record.plan.goal), MEMORIES_PER_AGENT).await?,
        learning::guidance(core, &record.project_id, &subtask.description).await?.unwrap_or_default(),
    ];
    let prompt = secrets.restore(&format!("{}\n\nTASK: {}", brief.render(), subtask.description));
    let upstream = brief.upstream.into_iter();
    Ok(SpawnAgent {
        id: subtask.id.clone(),
        name: brief.name,
        task_id: task_id(record, at),
        wave_id: format!("{}:wave-{}", record.id, record.tasks[at].wave),
        spawn_required: true,
        spawn: host.spawn(registry, subtask.tier.unwrap_or(Tier::Medium), &prompt, subtask.purpose()),
        target_files: subtask.target_files.clone(),
        artifact_path,
        upstream: upstream
            .filter_map(|result| Some(Upstream { id: result.id.into(), artifact_path: result.notes? }))
            .collect(),
    })
}

/// Only a subtask that others follow has notes. They are kept outside the repository.
fn notes(core: &Core, record: &Record, at: usize) -> Option<PathBuf> {
    let id = &record.plan.subtasks[at].id;
    let is_followed = record.plan.subtasks.iter().any(|other| other.predecessors().any(|before| before == id));
    is_followed.then(|| core.paths.session(&record.id).join(format!("notes-{}.md", at + 1)))
}
