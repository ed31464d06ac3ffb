//! What goes wrong. The seed fixes the order of the faults and their lengths, but not what the load is doing then.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use nix::sys::signal::Signal;

use super::{
    load::{LEASE_TTL_MILLIS, Teammate},
    own_memnos::OwnMemnos,
    process::Process,
    tally::Tally,
};

/// Some pauses outlast a lease.
const LONGEST_MILLIS: u64 = LEASE_TTL_MILLIS * 4 / 3;
/// On a slow machine, further faults are tried until the load has done some of everything.
const SPARE_TRIES: u64 = 300;

pub struct Kind {
    pub name: &'static str,
    /// How many of these each shuffled round has.
    share: usize,
    /// Says whether there was a victim.
    strike: fn(&mut Strike) -> bool,
}

pub const KINDS: [Kind; 9] = [
    Kind { name: "fault: daemon killed", share: 7, strike: |it| kill(it.teammate.machine.daemon()) },
    Kind { name: "fault: keeper killed", share: 6, strike: |it| kill(it.any(Process::is_keeper)) },
    Kind { name: "fault: client killed", share: 4, strike: |it| kill(it.any(Process::is_client)) },
    Kind { name: "fault: daemon paused", share: 3, strike: |it| pause(it.teammate.machine.daemon(), it.length) },
    Kind { name: "fault: keeper paused", share: 3, strike: |it| pause(it.any(Process::is_keeper), it.length) },
    Kind { name: "fault: client paused", share: 2, strike: |it| pause(it.any(Process::is_client), it.length) },
    Kind { name: "fault: disk filled", share: 4, strike: fill_disk },
    Kind { name: "fault: memnos paused", share: 2, strike: pause_memnos },
    Kind { name: "fault: memnos killed", share: 1, strike: kill_memnos },
];

pub struct Faults<'a> {
    pub team: &'a [Teammate],
    pub memnos: &'a OwnMemnos,
    pub tally: &'a Tally,
}

struct Strike<'a> {
    teammate: &'a Teammate,
    memnos: &'a Mutex<&'a OwnMemnos>,
    length: Duration,
    random: Rng,
}

impl Faults<'_> {
    /// Returns once at least `count` faults have struck, and all of them are over. They overlap.
    pub fn inflict(&self, count: u64, mut random: Rng) {
        let (memnos, struck, mut round) = (&Mutex::new(self.memnos), &AtomicU64::new(0), Vec::new());
        let is_enough = || struck.load(SeqCst) >= count && self.tally.lacking().is_empty();
        thread::scope(|scope| {
            for _ in (0..2 * count + SPARE_TRIES).take_while(|_| !is_enough() && !self.tally.is_over()) {
                sleep(Duration::from_millis(random.u64(100..900)));
                if round.is_empty() {
                    round.extend(KINDS.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.share)));
                    random.shuffle(&mut round);
                }
                let (kind, teammate) = (round.pop().unwrap(), random.choice(self.team).unwrap());
                let length = Duration::from_millis(random.u64(50..LONGEST_MILLIS));
                let mut strike = Strike { teammate, memnos, length, random: random.fork() };
                scope.spawn(move || {
                    if (kind.strike)(&mut strike) {
                        self.tally.add(kind.name, 1);
                        struck.fetch_add(1, SeqCst);
                    }
                });
            }
        });
        assert!(self.tally.is_over() || struck.load(SeqCst) >= count, "only {struck:?} faults found a victim");
    }
}

impl Strike<'_> {
    fn any(&mut self, is_wanted: fn(&Process) -> bool) -> Option<Process> {
        self.random.choice(self.teammate.machine.processes().into_iter().filter(is_wanted).collect::<Vec<_>>())
    }
}

fn kill(victim: Option<Process>) -> bool {
    victim.is_some_and(|victim| victim.signal(Signal::SIGKILL))
}

fn pause(victim: Option<Process>, length: Duration) -> bool {
    let Some(victim) = victim.filter(|victim| victim.signal(Signal::SIGSTOP)) else { return false };
    sleep(length);
    victim.signal(Signal::SIGCONT);
    true
}

fn pause_memnos(strike: &mut Strike) -> bool {
    strike.memnos.try_lock().is_ok_and(|memnos| pause(memnos.process(), strike.length))
}

fn kill_memnos(strike: &mut Strike) -> bool {
    let Ok(memnos) = strike.memnos.try_lock() else { return false };
    let has_died = kill(memnos.process());
    memnos.revive();
    has_died
}

/// The disk either stays full, or has whatever room Tommy makes by deleting its own files.
fn fill_disk(strike: &mut Strike) -> bool {
    let (machine, stays_full, began) = (&strike.teammate.machine, strike.random.bool(), Instant::now());
    let Ok(_alone) = strike.teammate.filling.try_lock() else { return false };
    machine.empty_the_databases_log();
    machine.disk.fill();
    while began.elapsed() < strike.length {
        sleep(Duration::from_millis(20));
        if stays_full {
            machine.disk.fill();
        }
    }
    machine.disk.free();
    true
}
