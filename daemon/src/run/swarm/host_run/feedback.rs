//! Tells routing and the learning loop what became of a host's agents.

use tommy_proto::{Code, Result, ops::routing::Outcome};

use super::waves;
use crate::{
    decide::{learning, routing},
    run::swarm::record::{Record, Stage},
    state::config::Scope,
};

/// `overall` is the whole run's outcome, where that should count for this subtask.
pub(super) async fn record(scope: &Scope, record: &Record, at: usize, overall: Option<Outcome>) -> Result<()> {
    let subtask = &record.plan.subtasks[at];
    let task = &record.tasks[at];
    let key = waves::task_id(record, at);
    let outcome = match task.stage {
        Stage::Done if task.failures > 0 => Outcome::Reworked,
        Stage::Done => overall.unwrap_or(Outcome::Accepted),
        _ => Outcome::Rejected,
    };
    match routing::record_outcome(&scope.core, &key, outcome, None).await {
        // An outcome from over a week ago is final, and the report is stored all the same.
        Err(error) if matches!(error.code, Code::Conflict | Code::NotFound) => {}
        other => other?,
    }
    if subtask.description.is_empty() {
        return Ok(());
    }
    let work = learning::Work {
        project_id: record.project_id.clone(),
        key,
        task: subtask.description.clone(),
        tier: subtask.tier,
        succeeded: task.stage == Stage::Done && overall != Some(Outcome::Rejected),
        reworks: task.failures as u32 + u32::from(overall == Some(Outcome::Reworked)),
        output: task.result.clone(),
        files: task.touched_files.clone(),
        ..Default::default()
    };
    learning::record_work(&scope.core, work).await
}
