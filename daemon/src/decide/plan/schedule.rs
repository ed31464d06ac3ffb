//! Which subtasks start next. There is no barrier between waves: each starts as soon as its own way is clear.

use super::Graph;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    /// An agent is at work, and takes one of the limited places.
    Working,
    /// The agent has finished, but its files are not free until the work is merged.
    Merging,
    Succeeded,
    Abandoned,
}

/// The subtasks to start now. The head of the longest remaining chain goes first, since that chain decides the total.
pub fn startable(graph: &Graph, progress: &[Progress], limit: usize) -> Vec<usize> {
    let mut ready = Vec::new();
    let mut is_earlier = vec![false; progress.len()];
    for &at in &graph.order {
        // Waiting for earlier subtasks on the same file makes the result independent of timing.
        let holds_a_file = |&other: &usize| match progress[other] {
            Progress::Working | Progress::Merging => true,
            Progress::Waiting => is_earlier[other],
            Progress::Succeeded | Progress::Abandoned => false,
        };
        let has_ended = |&other: &usize| matches!(progress[other], Progress::Succeeded | Progress::Abandoned);
        if progress[at] == Progress::Waiting
            && graph.needs[at].iter().all(|&other| progress[other] == Progress::Succeeded)
            && graph.follows[at].iter().all(has_ended)
            && !graph.clashes[at].iter().any(holds_a_file)
        {
            ready.push(at);
        }
        is_earlier[at] = true;
    }
    let chains = chain_lengths(graph);
    ready.sort_by(|&one, &other| chains[other].total_cmp(&chains[one]));
    ready.truncate(limit.saturating_sub(progress.iter().filter(|&&state| state == Progress::Working).count()));
    ready
}

/// The waiting subtasks that can never start, each with the dependency that is to blame.
pub fn blocked(graph: &Graph, progress: &[Progress]) -> Vec<(usize, usize)> {
    let mut is_lost: Vec<bool> = progress.iter().map(|&state| state == Progress::Abandoned).collect();
    let mut blocked = Vec::new();
    for &at in graph.order.iter().filter(|&&at| progress[at] == Progress::Waiting) {
        if let Some(&cause) = graph.needs[at].iter().find(|&&other| is_lost[other]) {
            is_lost[at] = true;
            blocked.push((at, cause));
        }
    }
    blocked
}

fn chain_lengths(graph: &Graph) -> Vec<f64> {
    let mut chains = graph.minutes.clone();
    for &at in graph.order.iter().rev() {
        for &before in &graph.follows[at] {
            chains[before] = chains[before].max(graph.minutes[before] + chains[at]);
        }
    }
    chains
}
