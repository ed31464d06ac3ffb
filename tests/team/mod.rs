//! Leases, handoffs and the outbox, alone or against a scripted server. tests/real/team has the real memnos.

mod client;
pub mod handoffs;
pub mod leases;
mod outbox;
mod secrets;
pub mod server;

use serde_json::Value;

use crate::support::{Ran, Sandbox, eventually};

/// A harness that waits at the gate.
pub const WAITING: &str = "read go < $GATE";

pub fn token() -> String {
    ["mnk", "_", "invented0for0these0tests0only"].concat()
}

impl Sandbox {
    pub fn run_on_ticket(&self, harness: &str, ticket: &str) -> Ran {
        self.tommy(&["run", "work", "--harness", harness, "--ticket", ticket, "--detach", "--json"])
    }

    pub fn leases(&self) -> Vec<Value> {
        self.json(&["lease", "list"]).as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn await_lease_state(&self, state: &str) -> Value {
        let is_it = |lease: &Value| lease["is_ours"] == true && lease["state"] == state;
        eventually(&format!("a lease that is {state}"), || self.leases().into_iter().find(is_it))
    }

    /// Asks nothing of memnos.
    pub fn outbox(&self) -> Value {
        self.tommy(&["--no-memnos-check", "memnos", "status", "--json"]).json()["outbox"].take()
    }

    #[track_caller]
    pub fn await_outbox(&self, waiting: u64, parked: u64) {
        eventually(&format!("{waiting} waiting and {parked} parked writes"), || {
            Some(self.outbox()).filter(|outbox| outbox["waiting"] == waiting && outbox["parked"] == parked)
        });
    }

    pub fn recalled(&self, query: &str) -> Vec<String> {
        let hits = self.json(&["recall", query, "--limit", "50"]);
        hits.as_array().unwrap().iter().map(|hit| text(&hit["text"])).collect()
    }

    /// What `tommy hook` prints when the session calls it.
    pub fn hook_in(&self, session: &str, event: &str, input: &Value) -> String {
        Ran::with_input(self.command(&["hook", event]).env("TOMMY_SESSION", session), input.to_string()).ok().to_owned()
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
pub fn started(launch: &Ran) -> String {
    launch.ok();
    text(&launch.json()["id"])
}

/// Runs `work` for each item at the same moment.
pub fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let start = std::sync::Barrier::new(items.len());
    std::thread::scope(|scope| {
        let run = |item| {
            let (start, work) = (&start, &work);
            scope.spawn(move || {
                start.wait();
                work(item)
            })
        };
        items.iter().map(run).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The index of the one command that succeeded. All others must have exited with `loser_code`.
#[track_caller]
pub fn only_winner(outcomes: &[Ran], loser_code: i32) -> usize {
    assert_eq!(outcomes.iter().filter(|ran| ran.code == loser_code).count(), outcomes.len() - 1, "{outcomes:#?}");
    outcomes.iter().position(|ran| ran.code == 0).unwrap_or_else(|| panic!("nobody won: {outcomes:#?}"))
}
