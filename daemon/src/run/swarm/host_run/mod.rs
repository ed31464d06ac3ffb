//! Swarms whose agents the calling host starts itself. Tommy hands out the waves, and records the host's reports.

mod changes;
mod close;
mod entries;
mod feedback;
mod report;
mod waves;

pub(super) use report::handle_report;
use tokio::sync::OwnedMutexGuard;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        routing::{Guard, Tier},
        swarm::{ExpandPlan, Expanded, Runner, SpawnWave},
    },
};

use super::{expansion::PlanExpander, record::Record, secrets, storage};
use crate::{
    base::service::Context,
    decide::{plan::grow::Finding, routing},
    state::config::Scope,
    team::secret,
};

/// Records a new run, and gives its waves and its guard.
pub(super) async fn open(scope: &Scope, record: &Record) -> Result<(Vec<SpawnWave>, Option<Guard>)> {
    storage::save(&scope.core, record).await?;
    let opening = async {
        waves::track(scope, record, 0).await?;
        Ok((waves::pending(scope, record, |_| true).await?, Some(guard(scope, record).await?)))
    };
    let opened: Result<_> = opening.await;
    if opened.is_err() {
        let _ = storage::delete(&scope.core, &record.id).await;
    }
    opened
}

pub(super) async fn handle_expand(cx: Context, op: ExpandPlan) -> Result<Expanded> {
    let (scope, mut record, _lock) = find_run(&cx, op.swarm_id, &op.workspace).await?;
    if record.state.is_final() {
        let problem = format!("swarm {} is {}, and cannot grow", record.id, record.state.as_str());
        let next = "plan the remaining work anew, or use resume_swarm_confirm";
        return Err(Error::new(Code::Conflict, problem).next(next));
    }
    let redactor = secret::redactor(&scope).await;
    let mut findings = Vec::new();
    for path in &op.discovered_files {
        let change = op.descriptions.get(path).or(op.reason.as_ref());
        let change = change.map(|text| secrets::redact(&cx.core, &redactor, &mut record, text));
        findings.push(Finding { path: path.clone(), change });
    }
    let first_new = record.tasks.len();
    let expansion = PlanExpander::load(&scope, &record).await?.add_files(&mut record, findings, None)?;
    storage::save(&cx.core, &record).await?;
    waves::track(&scope, &record, first_new).await?;
    guard(&scope, &record).await?;
    let host_spawn_waves = waves::pending(&scope, &record, |at| at >= first_new).await?;
    Ok(Expanded { swarm_id: record.id, plan_revision: record.revision, expansion, host_spawn_waves })
}

/// The run that the caller names, or else the workspace's latest open one, with the scope that it was planned in.
async fn find_run(cx: &Context, id: Option<String>, workspace: &str) -> Result<(Scope, Record, OwnedMutexGuard<()>)> {
    let id = match id {
        Some(id) => id,
        None => {
            let project = Scope::at(cx, workspace).await?.project;
            storage::latest_open_host_run(&cx.core, &project.id).await?.ok_or_else(|| {
                Error::new(Code::Usage, "no run was named, and this workspace has none open")
                    .next("pass the swarm_id or host_run_id that came with the plan")
            })?
        }
    };
    let (record, lock) = storage::find_and_lock(&cx.core, &id).await?;
    if record.runner != Runner::Host {
        let problem = format!("the daemon runs swarm {}, and keeps its books itself", record.id);
        return Err(Error::new(Code::Conflict, problem).next("inspect_swarm shows its progress"));
    }
    Ok((Scope::at(cx, &record.dir.to_string_lossy()).await?, record, lock))
}

async fn guard(scope: &Scope, record: &Record) -> Result<Guard> {
    let writers = || record.plan.subtasks.iter().filter(|subtask| !subtask.is_read_only());
    let files: Vec<String> = writers().flat_map(|subtask| subtask.target_files.iter().cloned()).collect();
    let tier = writers().filter_map(|subtask| subtask.tier).max().unwrap_or(Tier::Medium);
    routing::guard_plan(scope, record.id.as_str(), tier, &files).await
}
