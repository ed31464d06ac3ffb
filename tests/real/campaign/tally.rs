//! Counts what happened, so that a campaign in which nothing did cannot pass.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use super::faults;

pub const NOTES: &str = "notes acknowledged";
pub const FULL_DISK_REFUSALS: &str = "notes refused by a full disk";
pub const RUNS_DONE: &str = "runs seen to end as done";
pub const RUNS_LOST: &str = "runs seen to end as lost";
pub const TICKET_REFUSALS: &str = "launches refused because the ticket was held";
pub const CONFIRMED_LEASES: &str = "sightings of a confirmed lease";
pub const UNDOS: &str = "undos acknowledged";
pub const SWARMS: &str = "swarms completed during the faults";
pub const LANDINGS: &str = "landings during the faults";

#[derive(Default)]
pub struct Tally {
    counts: Mutex<BTreeMap<&'static str, u64>>,
    is_over: AtomicBool,
}

pub struct Ending<'a>(&'a Tally);

impl Tally {
    pub fn add(&self, what: &'static str, more: usize) {
        *self.counts.lock().unwrap().entry(what).or_default() += more as u64;
    }

    /// The kinds of fault and of progress that there have been none of.
    pub fn lacking(&self) -> Vec<&'static str> {
        let progress = [
            NOTES,
            FULL_DISK_REFUSALS,
            RUNS_DONE,
            RUNS_LOST,
            TICKET_REFUSALS,
            CONFIRMED_LEASES,
            UNDOS,
            SWARMS,
            LANDINGS,
        ];
        let counts = self.counts.lock().unwrap();
        let wanted = faults::KINDS.iter().map(|kind| kind.name).chain(progress);
        wanted.filter(|what| counts.get(what).is_none_or(|&count| count == 0)).collect()
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    /// Ends the campaign when it is dropped, so that one thread's failure stops the others.
    pub fn ends_with_this_thread(&self) -> Ending<'_> {
        Ending(self)
    }
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// So that a failed campaign shows its counts too.
impl Drop for Tally {
    fn drop(&mut self) {
        self.counts.get_mut().into_iter().flatten().for_each(|(what, count)| eprintln!("{count:7} {what}"));
    }
}
