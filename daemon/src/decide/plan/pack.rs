//! Gives the work of several subtasks to one agent.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet},
};

use tommy_proto::ops::plan::Subtask;

use super::{Graph, validate::dedup_links};

/// Neighbours in the line that `down_to` makes, which are to become one subtask.
#[derive(Clone, Copy)]
struct Group {
    /// Its last place in the line. It is stored under its first.
    last: usize,
    minutes: f64,
}

/// Joins the lightest subtasks until at most `max` are left.
pub fn down_to(subtasks: &mut Vec<Subtask>, max: usize) {
    if subtasks.len() <= max.max(1) {
        return;
    }
    let graph = Graph::without_clashes(subtasks);
    let levels = graph.waves(usize::MAX);
    let kind = |at: usize| (subtasks[at].is_read_only(), &subtasks[at].harness);
    // No subtask in this line comes before one that it follows, so joining neighbours never makes a cycle.
    let mut line = graph.order.clone();
    line.sort_by(|&a, &b| {
        (levels[a], kind(a)).cmp(&(levels[b], kind(b))).then(graph.minutes[a].total_cmp(&graph.minutes[b]))
    });
    let alone = |(place, &at): (usize, &usize)| (place, Group { last: place, minutes: graph.minutes[at] });
    let mut groups: BTreeMap<usize, Group> = line.iter().enumerate().map(alone).collect();
    // The cost of joining the group that starts at `place` to the one before it.
    let cost = |groups: &BTreeMap<usize, Group>, place: usize| {
        let minutes = groups.get(&place)?.minutes + groups.range(..place).next_back()?.1.minutes;
        let [a, b] = [line[place - 1], line[place]];
        Some(Reverse((levels[a] != levels[b], kind(a) != kind(b), (minutes * 100.0) as u64, place)))
    };
    let mut cheapest: BinaryHeap<_> = (1..line.len()).filter_map(|place| cost(&groups, place)).collect();
    while groups.len() > max.max(1)
        && let Some(queued @ Reverse((.., place))) = cheapest.pop()
    {
        // A cost that is out of date has only risen, so it is enough to queue it again now.
        let present = cost(&groups, place);
        if present != Some(queued) {
            cheapest.extend(present);
        } else if let Some(later) = groups.remove(&place)
            && let Some((_, earlier)) = groups.range_mut(..place).next_back()
        {
            *earlier = Group { last: later.last, minutes: earlier.minutes + later.minutes };
        }
    }
    let members = |(&first, group): (&usize, &Group)| {
        let mut members = line[first..=group.last].to_vec();
        members.sort_by_key(|&at| (levels[at], at));
        members
    };
    let groups: Vec<Vec<usize>> = groups.iter().map(members).collect();
    join(subtasks, &groups);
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
    if members.len() < 2 {
        return;
    }
    let graph = Graph::without_clashes(subtasks);
    // A member counts as both.
    let mut is_after_one = vec![false; subtasks.len()];
    members.iter().for_each(|&at| is_after_one[at] = true);
    let mut is_before_one = is_after_one.clone();
    for &at in &graph.order {
        is_after_one[at] |= graph.follows[at].iter().any(|&before| is_after_one[before]);
    }
    for &at in graph.order.iter().rev() {
        for &before in &graph.follows[at] {
            is_before_one[before] |= is_before_one[at];
        }
    }
    join(subtasks, &[graph.order.into_iter().filter(|&at| is_after_one[at] && is_before_one[at]).collect()]);
}

/// Makes one subtask of each group, whose members are in the order in which their work is to be done.
fn join(subtasks: &mut Vec<Subtask>, groups: &[Vec<usize>]) {
    let mut new_ids = HashMap::new();
    for members in groups.iter().filter(|members| members.len() > 1) {
        let lead = members.iter().copied().find(|&at| !subtasks[at].is_read_only()).unwrap_or(members[0]);
        new_ids.extend(members.iter().map(|&at| (subtasks[at].id.clone(), subtasks[lead].id.clone())));
        subtasks[lead] = joined(&subtasks[lead], members.iter().map(|&at| subtasks[at].clone()).collect());
    }
    subtasks.retain(|task| new_ids.get(&task.id).is_none_or(|new_id| *new_id == task.id));
    for task in subtasks {
        let mut is_relinked = false;
        for id in task.depends_on.iter_mut().chain(&mut task.after).chain([&mut task.parent]) {
            if let Some(new_id) = new_ids.get(id) {
                *id = if *new_id == task.id { String::new() } else { new_id.clone() };
                is_relinked = true;
            }
        }
        if is_relinked || new_ids.contains_key(&task.id) {
            dedup_links(task);
        }
    }
}

/// `lead` is the one of `parts` that gives the result its id and purpose.
fn joined(lead: &Subtask, mut parts: Vec<Subtask>) -> Subtask {
    // What a part was only to look at must not become the joined agent's to change.
    if !lead.is_read_only() {
        for part in parts.iter_mut().filter(|part| part.is_read_only() && !part.target_files.is_empty()) {
            part.description += &format!("\nLook at: {}.", std::mem::take(&mut part.target_files).join(", "));
        }
    }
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
    joined
}
