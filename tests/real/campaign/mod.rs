//! The crash campaign: two teammates work while their processes are killed and paused and their disks fill.
//!
//! `TOMMY_CAMPAIGN_FAULTS` and `TOMMY_CAMPAIGN_SEED` choose the run. docs/contributing/testing.md describes it.

mod audit;
mod disk;
mod faults;
mod full_disk;
mod land;
mod load;
mod machine;
mod own_memnos;
mod process;
mod tally;
mod undo;

use std::thread;

use audit::Audit;
use faults::Faults;
use load::{Load, Teammate};
use own_memnos::OwnMemnos;
use tally::Tally;

use crate::support::Sandbox;

const DEFAULT_FAULTS: u64 = 40;
const DEFAULT_SEED: u64 = 1;

#[test]
#[ignore = "needs memnos and a mount namespace"]
fn nothing_is_lost_or_doubled_while_processes_die_and_stall_and_the_disk_fills() {
    let (count, seed) =
        (setting("TOMMY_CAMPAIGN_FAULTS", DEFAULT_FAULTS), setting("TOMMY_CAMPAIGN_SEED", DEFAULT_SEED));
    eprintln!("to repeat: TOMMY_CAMPAIGN_FAULTS={count} TOMMY_CAMPAIGN_SEED={seed} tests/real/run campaign");
    let memnos = OwnMemnos::start();
    let (tally, mut random, shared) = (Tally::default(), fastrand::Rng::with_seed(seed), memnos.server.namespace());
    let team = ["dana", "eli"].map(|name| Teammate::new(name, &memnos.server, &shared));

    thread::scope(|scope| {
        let _calm_even_on_failure = tally.ends_with_this_thread();
        for teammate in &team {
            Load { teammate, tally: &tally }.spawn(scope, &mut random);
        }
        Faults { team: &team, memnos: &memnos, tally: &tally }.inflict(count, random.fork());
    });

    let audit = Audit::of(&team, &memnos.server, &shared, &tally);
    assert!(audit.breaches.is_empty(), "with seed {seed}:\n{}", audit.breaches.join("\n"));
    assert_eq!(tally.lacking(), [""; 0], "with seed {seed}, the campaign proves nothing about these");
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |given| given.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// The rows of a listing, or none if the command failed.
fn listed(user: &Sandbox, args: &[&str]) -> Vec<serde_json::Value> {
    serde_json::from_str(&user.tommy(&[&["--json"], args].concat()).stdout).unwrap_or_default()
}
