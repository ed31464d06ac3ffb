//! Works out which subtask each entry of a report is about. No entry is dropped.

use tommy_proto::{
    ops::{plan::Subtask, swarm::AgentReport},
    text::{clip, one_line},
};

use crate::{
    decide::plan::{paths::PathSet, topology::free_id},
    run::swarm::record::{Record, Stage, Task},
};

const MAX_DESCRIPTION_BYTES: usize = 2000;

/// The index of each entry's subtask. An agent that the plan does not have is added to it.
pub(super) fn indexes(record: &mut Record, wave: usize, entries: &[AgentReport]) -> Vec<usize> {
    let mut indexes: Vec<Option<usize>> = entries.iter().map(|entry| by_name(record, entry)).collect();
    for (number, entry) in entries.iter().enumerate() {
        if indexes[number].is_none() {
            indexes[number] =
                Some(by_similarity(record, wave, entry, &indexes).unwrap_or_else(|| add(record, wave, entry)));
        }
    }
    indexes.into_iter().flatten().collect()
}

pub(super) fn by_name(record: &Record, entry: &AgentReport) -> Option<usize> {
    let prefix = format!("{}:", record.id);
    [&entry.task_id, &entry.id, &entry.spawn_id].into_iter().find_map(|name| {
        let id = name.strip_prefix(&prefix).unwrap_or(name);
        record.plan.subtasks.iter().position(|subtask| subtask.id == id)
    })
}

/// Among the wave's unreported subtasks: the one whose text or files it has, or the next if it says nothing of itself.
fn by_similarity(record: &Record, wave: usize, entry: &AgentReport, taken: &[Option<usize>]) -> Option<usize> {
    let is_open = |&at: &usize| {
        record.tasks[at].wave == wave && record.tasks[at].stage == Stage::Pending && !taken.contains(&Some(at))
    };
    let open = || (0..record.tasks.len()).filter(is_open);
    let has_its_files = |&at: &usize| {
        let files = PathSet::new(&record.plan.subtasks[at].target_files);
        entry.touched_files.iter().any(|path| files.holds(path))
    };
    let has_its_text = |&at: &usize| {
        let description = &record.plan.subtasks[at].description;
        [&entry.prompt, &entry.description]
            .into_iter()
            .flatten()
            .any(|text| text.trim_end().ends_with(description.trim_end()))
    };
    let is_anonymous = entry.id.is_empty() && entry.task_id.is_empty() && entry.description.is_none();
    let found = open().find(has_its_files).or_else(|| open().find(has_its_text));
    if is_anonymous { found.or_else(|| open().next()) } else { found }
}

fn add(record: &mut Record, wave: usize, entry: &AgentReport) -> usize {
    let name = [&entry.id, &entry.task_id, &entry.spawn_id].into_iter().find(|name| !name.trim().is_empty());
    let id = free_id(&record.plan.subtasks, &name.map_or("unplanned".to_owned(), |name| one_line(name, 60)));
    // A prompt from Tommy holds history and rules before its task.
    let from_prompt = entry.prompt.as_deref().and_then(|prompt| prompt.rsplit("\n\nTASK: ").next());
    let description = clip(entry.description.as_deref().or(from_prompt).unwrap_or_default(), MAX_DESCRIPTION_BYTES);
    let tier = entry.tier.as_deref().and_then(|tier| tier.parse().ok());
    let mut subtask = Subtask { id, description, tier, ..Subtask::default() };
    // Nothing says what it was asked to do, so it is not required to write.
    subtask.set_may_change_nothing(true);
    record.plan.subtasks.push(subtask);
    record.tasks.push(Task { wave: wave.min(record.last_wave() + 1), ..Task::default() });
    record.tasks.len() - 1
}
