//! The order among subtasks, by position in the plan.

use std::collections::{BTreeSet, HashMap, HashSet};

use fixedbitset::FixedBitSet;
use tommy_proto::ops::{plan::Subtask, routing::Tier};

use super::clash;

pub struct Graph {
    /// For each subtask, those that must succeed first.
    pub needs: Vec<Vec<usize>>,
    /// For each subtask, those that must end first. It includes `needs`.
    pub follows: Vec<Vec<usize>>,
    /// For each subtask, those that it must never run beside, because they declare a file in common.
    pub clashes: Vec<BTreeSet<usize>>,
    /// Predecessors first, and otherwise as the plan lists them. What is in or behind a cycle is missing.
    pub order: Vec<usize>,
    /// For each subtask, a guess at how long it takes.
    pub minutes: Vec<f64>,
}

impl Graph {
    /// Unknown ids are passed over; `validate` reports them.
    pub fn of(subtasks: &[Subtask]) -> Self {
        let clashes = clash::find(&Vec::from_iter(subtasks));
        Self {
            clashes: clashes.iter().map(|others| others.ones().collect()).collect(),
            ..Self::without_clashes(subtasks)
        }
    }

    /// For what depends on the order alone. Subtasks on one file have the square of their number in clashes.
    pub(crate) fn without_clashes(subtasks: &[Subtask]) -> Self {
        let places: HashMap<&String, usize> = subtasks.iter().enumerate().map(|(at, task)| (&task.id, at)).collect();
        let place = |id: &String| places.get(id).copied();
        let follows: Vec<Vec<usize>> =
            subtasks.iter().map(|task| task.predecessors().filter_map(place).collect()).collect();
        Self {
            needs: subtasks.iter().map(|task| task.depends_on.iter().filter_map(place).collect()).collect(),
            clashes: vec![BTreeSet::new(); subtasks.len()],
            order: stable_order(&follows),
            minutes: subtasks.iter().map(minutes).collect(),
            follows,
        }
    }

    /// A cycle, with its first subtask repeated at the end.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        let placed: HashSet<usize> = self.order.iter().copied().collect();
        let is_stuck = |at: &usize| !placed.contains(at);
        let mut walk = vec![(0..self.follows.len()).find(is_stuck)?];
        loop {
            let next = self.follows[*walk.last()?].iter().copied().find(is_stuck)?;
            let seen = walk.iter().position(|&at| at == next);
            walk.push(next);
            if let Some(start) = seen {
                return Some(walk.split_off(start));
            }
        }
    }

    /// For each subtask, everything that comes before it, directly or not.
    pub fn ancestors(&self) -> Vec<Vec<bool>> {
        let count = self.follows.len();
        let mut ancestors = vec![FixedBitSet::with_capacity(count); count];
        for &at in &self.order {
            self.follows[at].iter().for_each(|&before| add_ancestor(&mut ancestors, at, before));
        }
        ancestors.iter().map(|own| (0..count).map(|other| own.contains(other)).collect()).collect()
    }

    /// The wave of each subtask, from 1, with at most `limit` in a wave.
    pub fn waves(&self, limit: usize) -> Vec<usize> {
        self.waves_from(limit, &vec![Slot::From(1); self.follows.len()])
    }

    /// `waves` for a run that has begun, whose numbers must stay as they were handed out.
    pub fn waves_from(&self, limit: usize, slots: &[Slot]) -> Vec<usize> {
        let mut waves: Vec<usize> =
            slots.iter().map(|slot| if let Slot::At(wave) = slot { *wave } else { 0 }).collect();
        let mut sizes: HashMap<usize, usize> = HashMap::new();
        waves.iter().for_each(|&wave| *sizes.entry(wave).or_default() += 1);
        // From a wave to a later one, where all from the first up to that one are full.
        let mut full_until: HashMap<usize, usize> = HashMap::new();
        for &at in &self.order {
            let Slot::From(earliest) = slots[at] else { continue };
            let first = self.follows[at].iter().map(|&before| waves[before] + 1).fold(earliest, usize::max);
            let is_full = |wave: usize| sizes.get(&wave).is_some_and(|&size| size >= limit);
            let mut wave = full_until.get(&first).copied().unwrap_or(first);
            while is_full(wave) {
                wave += 1;
            }
            full_until.insert(first, wave);
            let clashing_waves: HashSet<usize> =
                self.clashes[at].iter().map(|&it| waves[it]).filter(|&it| it >= wave).collect();
            while is_full(wave) || clashing_waves.contains(&wave) {
                wave += 1;
            }
            *sizes.entry(wave).or_default() += 1;
            waves[at] = wave;
        }
        waves
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Slot {
    /// The subtask is already in this wave.
    At(usize),
    /// The subtask may go into this wave or a later one.
    From(usize),
}

/// The ids in each wave, given each subtask's wave.
pub fn ids_by_wave(subtasks: &[Subtask], waves: &[usize]) -> Vec<Vec<String>> {
    let mut ids = vec![Vec::new(); waves.iter().copied().max().unwrap_or(0)];
    for (task, wave) in subtasks.iter().zip(waves) {
        ids[wave - 1].push(task.id.clone());
    }
    ids
}

/// Puts subtasks that share a file one after the other, unless the plan has already.
pub fn order_overlaps(subtasks: &mut [Subtask]) {
    let Graph { order, follows, .. } = Graph::without_clashes(subtasks);
    let mut ranks = vec![0; subtasks.len()];
    order.iter().enumerate().for_each(|(rank, &at)| ranks[at] = rank);
    // These sets go by rank in `order`, so that the highest member is the latest.
    let clashes = clash::find(&order.iter().map(|&at| &subtasks[at]).collect::<Vec<_>>());
    let mut ancestors = vec![FixedBitSet::with_capacity(order.len()); order.len()];
    for (rank, (&at, mut unordered)) in order.iter().zip(clashes).enumerate() {
        follows[at].iter().for_each(|&before| add_ancestor(&mut ancestors, rank, ranks[before]));
        unordered.remove_range(rank..);
        loop {
            unordered.difference_with(&ancestors[rank]);
            let Some(latest) = unordered.maximum() else { break };
            let id = subtasks[order[latest]].id.clone();
            subtasks[at].after.push(id);
            add_ancestor(&mut ancestors, rank, latest);
        }
    }
}

/// Makes `from`, and all that comes before it, ancestors of `later`.
fn add_ancestor(ancestors: &mut [FixedBitSet], later: usize, from: usize) {
    if let Ok([later, theirs]) = ancestors.get_disjoint_mut([later, from]) {
        later.union_with(theirs);
        later.insert(from);
    }
}

fn stable_order(follows: &[Vec<usize>]) -> Vec<usize> {
    let mut awaited: Vec<usize> = follows.iter().map(Vec::len).collect();
    let mut followers = vec![Vec::new(); follows.len()];
    for (at, earlier) in follows.iter().enumerate() {
        earlier.iter().for_each(|&before| followers[before].push(at));
    }
    let mut ready: BTreeSet<usize> = (0..follows.len()).filter(|&at| awaited[at] == 0).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &at in &followers[next] {
            awaited[at] -= 1;
            if awaited[at] == 0 {
                ready.insert(at);
            }
        }
    }
    order
}

fn minutes(task: &Subtask) -> f64 {
    let by_tier = match task.tier {
        Some(Tier::Low) => 2.0,
        Some(Tier::Medium) | None => 5.0,
        Some(Tier::High) => 10.0,
    };
    task.minutes.unwrap_or(by_tier * (1.0 + (task.target_files.len().max(1) as f64).ln() / 2.0))
}
