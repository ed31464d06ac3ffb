//! Stops a swarm whose checks cannot start, before any agent is paid for.

use tommy_proto::Result;

use super::running::Run;
use crate::run::swarm::{gate, secrets};

pub(super) async fn halt_if_unstartable(run: &Run) -> Result<()> {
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
