//! The shapes of a swarm. Each rewrites the plan, so the scheduler needs to know none of them.

use std::collections::{BTreeMap, HashSet};

use tommy_proto::ops::{
    plan::{Adds, Subtask, Topology},
    routing::Tier,
};

use super::{Graph, paths};

/// From this many planned agents on, a coordinator is worth its cost.
const AGENTS_WORTH_COORDINATING: usize = 8;
const URGENT_WORDS: [&str; 9] =
    ["urgent", "urgently", "asap", "high", "critical", "incident", "outage", "hotfix", "emergency"];

/// What `auto` means for these subtasks. A graph that the caller drew is left as drawn.
pub fn choose(subtasks: &[Subtask], is_callers_own: bool, urgency_hint: &str) -> Topology {
    let hint = urgency_hint.to_lowercase();
    let has = |wanted: &[&str]| crate::base::words::runs(&hint, char::is_alphabetic).any(|word| wanted.contains(&word));
    if subtasks.iter().any(|task| !task.parent.is_empty()) {
        Topology::Hierarchical
    } else if has(&URGENT_WORDS) && !has(&["not", "no"])
        || !is_callers_own && subtasks.len() >= AGENTS_WORTH_COORDINATING
    {
        Topology::Star
    } else {
        Topology::Dag
    }
}

pub fn shape(subtasks: &[Subtask], topology: Topology) -> Vec<Subtask> {
    let mut shaped = subtasks.to_vec();
    match topology {
        // A plan that `tommy plan` printed has its shape already.
        Topology::Star if subtasks.iter().all(|task| task.adds != Some(Adds::Rework)) => star(&mut shaped),
        Topology::Hierarchical if subtasks.iter().all(|task| task.parent.is_empty()) => hierarchy(&mut shaped),
        _ => {}
    }
    shaped
}

/// `wanted`, with a number after it if a subtask has that id already.
pub fn free_id(subtasks: &[Subtask], wanted: &str) -> String {
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    let taken: HashSet<&String> = subtasks.iter().map(|task| &task.id).filter(|id| id.starts_with(wanted)).collect();
    [wanted.to_owned()].into_iter().chain(numbered).find(|id| !taken.contains(id)).unwrap_or_default()
}

/// A coordinator judges each round of workers before the next round starts.
fn star(subtasks: &mut Vec<Subtask>) {
    let mut rounds: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (at, round) in Graph::without_clashes(subtasks).waves(usize::MAX).into_iter().enumerate() {
        rounds.entry(round).or_default().push(at);
    }
    // No two coordinators have one number, so only these can take the id that one of them wants.
    let namesakes: Vec<Subtask> = subtasks.iter().filter(|task| task.id.starts_with("coordinator-")).cloned().collect();
    let mut verdict: Option<String> = None;
    for (round, members) in rounds {
        let mut workers = Vec::new();
        for at in members {
            subtasks[at].after.extend(verdict.clone());
            workers.push(subtasks[at].id.clone());
        }
        let description = format!(
            "Judge round {round}: check that the work of {} is correct, complete and consistent with the goal.",
            workers.join(", ")
        );
        let mut coordinator = supervising_subtask(&namesakes, &format!("coordinator-{round}"), "review", description);
        coordinator.after = workers;
        coordinator.adds = Some(Adds::Rework);
        verdict = Some(coordinator.id.clone());
        subtasks.push(coordinator);
    }
}

/// A lead settles the design for its children. With work in several areas, each area has a lead under the first.
fn hierarchy(subtasks: &mut Vec<Subtask>) {
    let mut areas: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (at, task) in subtasks.iter().enumerate() {
        areas.entry(task.target_files.first().map_or("", |path| paths::area(path)).to_owned()).or_default().push(at);
    }
    let workers = subtasks.len();
    let brief = |subtasks: &[Subtask], members: &[usize]| {
        let line = |&at: &usize| {
            format!("- {}: {}", subtasks[at].id, tommy_proto::text::one_line(&subtasks[at].description, 120))
        };
        let list: Vec<String> = members.iter().map(line).collect();
        format!("Settle the names, interfaces and conventions that these subtasks must share:\n{}", list.join("\n"))
    };
    let top = supervising_subtask(subtasks, "lead", "investigate", brief(subtasks, &(0..workers).collect::<Vec<_>>()));
    let top_id = top.id.clone();
    subtasks.push(top);
    for (area, members) in &areas {
        let mut parent = top_id.clone();
        if areas.len() > 1 && members.len() > 1 && !area.is_empty() {
            let id = format!("lead-{}", paths::slug(area, 2));
            let mut lead = supervising_subtask(subtasks, &id, "investigate", brief(subtasks, members));
            set_parent(&mut lead, &top_id);
            parent.clone_from(&lead.id);
            subtasks.push(lead);
        }
        members.iter().for_each(|&at| set_parent(&mut subtasks[at], &parent));
    }
    let leads = subtasks.len() - workers;
    subtasks.rotate_right(leads);
}

fn set_parent(child: &mut Subtask, parent: &str) {
    parent.clone_into(&mut child.parent);
    child.depends_on.push(parent.to_owned());
}

fn supervising_subtask(subtasks: &[Subtask], id: &str, purpose: &str, description: String) -> Subtask {
    let id = free_id(subtasks, id);
    Subtask { id, description, purpose: Some(purpose.to_owned()), tier: Some(Tier::High), ..Subtask::default() }
}
