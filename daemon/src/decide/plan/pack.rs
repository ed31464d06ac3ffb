//! Gives the work of several subtasks to one agent.

use std::collections::{BTreeSet, HashSet};

use tommy_proto::ops::plan::Subtask;

use super::{Graph, validate::dedup_links};

/// Joins the lightest subtasks until at most `max` are left.
pub fn down_to(subtasks: &mut Vec<Subtask>, max: usize) {
    while subtasks.len() > max.max(1) {
        let graph = Graph::of(subtasks);
        let levels = graph.waves(usize::MAX);
        let mut lightest = graph.order.clone();
        lightest.sort_by(|&a, &b| levels[a].cmp(&levels[b]).then(graph.minutes[a].total_cmp(&graph.minutes[b])));
        // Joining two subtasks makes a cycle if a third lies between them. None does if they are of one level, or if
        // they are neighbours and each level has a single subtask.
        let is_chain = lightest.windows(2).all(|pair| levels[pair[0]] != levels[pair[1]]);
        let differ = |a: &Subtask, b: &Subtask| a.is_read_only() != b.is_read_only() || a.harness != b.harness;
        let cost = |&(a, b): &(usize, usize)| {
            (differ(&subtasks[a], &subtasks[b]), ((graph.minutes[a] + graph.minutes[b]) * 100.0) as u64)
        };
        let pairs = lightest.windows(2).map(|pair| (pair[0], pair[1]));
        let Some((a, b)) = pairs.filter(|&(a, b)| is_chain || levels[a] == levels[b]).min_by_key(cost) else { return };
        join(subtasks, &[a, b]);
    }
}

/// Joins the subtasks that share a `together` label, since a gate would reject each part alone.
pub fn join_inseparable(subtasks: &mut Vec<Subtask>) {
    let labels: BTreeSet<String> = subtasks.iter().filter_map(|task| task.together.clone()).collect();
    for label in labels {
        let members: Vec<usize> =
            (0..subtasks.len()).filter(|&at| subtasks[at].together.as_ref() == Some(&label)).collect();
        join_with_all_between(subtasks, &members);
    }
}

/// Joins the members with every subtask that lies between two of them, since leaving one out would make a cycle.
pub fn join_with_all_between(subtasks: &mut Vec<Subtask>, members: &[usize]) {
    let graph = Graph::of(subtasks);
    let ancestors = graph.ancestors();
    let is_between = |at: usize| {
        members.iter().any(|&member| ancestors[at][member]) && members.iter().any(|&member| ancestors[member][at])
    };
    let all: Vec<usize> = graph.order.into_iter().filter(|&at| members.contains(&at) || is_between(at)).collect();
    join(subtasks, &all);
}

/// `members` are in the order in which their work is to be done.
fn join(subtasks: &mut Vec<Subtask>, members: &[usize]) {
    let mut parts: Vec<Subtask> = members.iter().map(|&at| subtasks[at].clone()).collect();
    // What a part was only to look at must not become the joined agent's to change.
    if !parts.iter().all(Subtask::is_read_only) {
        for part in parts.iter_mut().filter(|part| part.is_read_only() && !part.target_files.is_empty()) {
            part.description += &format!("\nLook at: {}.", std::mem::take(&mut part.target_files).join(", "));
        }
    }
    let Some(lead) = parts.iter().find(|part| !part.is_read_only()).or(parts.first()) else { return };
    let all = |field: fn(&Subtask) -> &[String]| {
        let mut seen = HashSet::new();
        parts.iter().flat_map(field).filter(|item| seen.insert(*item)).cloned().collect::<Vec<_>>()
    };
    let mut joined = Subtask {
        description: all(|part| std::slice::from_ref(&part.description)).join("\n\nThen: "),
        depends_on: all(|part| &part.depends_on),
        after: all(|part| &part.after),
        target_files: all(|part| &part.target_files),
        tier: parts.iter().filter_map(|part| part.tier).max(),
        harness: lead.harness.clone().or_else(|| parts.iter().find_map(|part| part.harness.clone())),
        minutes: parts.iter().map(|part| part.minutes).sum::<Option<f64>>().map(|sum| sum.min(f64::MAX)),
        together: parts.iter().find_map(|part| part.together.clone()),
        ..lead.clone()
    };
    let needs_no_change = parts.iter().all(|part| part.may_change_nothing() || part.is_read_only());
    joined.set_may_change_nothing(needs_no_change && !lead.is_read_only());
    let ids: HashSet<&String> = parts.iter().map(|part| &part.id).collect();
    let is_part = |id: &String| ids.contains(id);
    subtasks.retain(|task| task.id == lead.id || !is_part(&task.id));
    for task in subtasks {
        if task.id == lead.id {
            *task = joined.clone();
        }
        let own = if task.id == lead.id { "" } else { &lead.id };
        let links = task.depends_on.iter_mut().chain(&mut task.after).chain([&mut task.parent]);
        let mut is_relinked = task.id == lead.id;
        for id in links.filter(|id| is_part(id)) {
            own.clone_into(id);
            is_relinked = true;
        }
        if is_relinked {
            dedup_links(task);
        }
    }
}
