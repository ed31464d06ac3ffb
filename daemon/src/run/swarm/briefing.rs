//! Gathers what an agent of a swarm should know.

use std::path::PathBuf;

use tommy_proto::Result;

use super::record::Record;
use crate::{
    decide::plan::brief::{self, Brief, UpstreamResult},
    knowledge::corpus,
    state::config::Scope,
};

const MAX_RULES: usize = 12;

/// The brief of the subtask at index `at`. `notes` gives the file in which another subtask leaves its notes, if any.
pub(super) fn of<'a>(
    record: &'a Record,
    at: usize,
    agent: &str,
    notes: impl Fn(usize) -> Option<PathBuf>,
) -> Brief<'a> {
    let subtask = &record.plan.subtasks[at];
    let is_upstream = |&other: &usize| subtask.predecessors().any(|id| *id == record.plan.subtasks[other].id);
    let result = |other: usize| UpstreamResult {
        id: &record.plan.subtasks[other].id,
        answer: &record.tasks[other].result,
        notes: notes(other),
    };
    Brief {
        plan: &record.plan,
        task: subtask,
        name: brief::name(&record.root, subtask, agent),
        upstream: (0..record.tasks.len()).filter(is_upstream).map(result).collect(),
        sections: Vec::new(),
    }
}

/// The project's rules that bear on a subtask, ready for its brief.
pub(super) async fn rules(scope: &Scope, record: &Record, at: usize) -> Result<String> {
    let subtask = &record.plan.subtasks[at];
    let files = &subtask.target_files[..subtask.target_files.len().min(20)];
    let subject = format!("{}\n{}\n{}", record.plan.goal, subtask.description, files.join("\n"));
    let rules = corpus::rules_for(scope, &subject).await?;
    let listed: String = rules.iter().take(MAX_RULES).map(|rule| format!("\n- {}", rule.content)).collect();
    Ok(if listed.is_empty() { listed } else { format!("The project's rules:{listed}") })
}
