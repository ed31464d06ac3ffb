//! Spreads the reading of many files over the machine's cores.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

const MAX_THREADS: usize = 8;

/// The result of `work` for each item, in order. Each thread has a `State` of its own. It blocks.
pub(super) fn map<Item: Sync, State: Default, Done: Send>(
    items: &[Item],
    work: impl Fn(&mut State, &Item) -> Done + Sync,
) -> Vec<Done> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut state = State::default();
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        places.map_while(|at| Some((at, work(&mut state, items.get(at)?)))).collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut done = thread::scope(|scope| {
        let others: Vec<_> = (1..cores.min(MAX_THREADS).min(items.len())).map(|_| scope.spawn(take_items)).collect();
        let mut done = take_items();
        done.extend(others.into_iter().flat_map(|other| other.join().expect("reading a file does not panic")));
        done
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
