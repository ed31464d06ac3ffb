//! What each teammate does throughout the campaign, and what Tommy promises them meanwhile.

use std::{
    collections::BTreeSet,
    sync::Mutex,
    thread::{Scope, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    land, listed,
    machine::Machine,
    tally::{self, Tally},
    undo,
};
use crate::{real::team::Memnos, support::Ran, team::text};

pub const LEASE_TTL_MILLIS: u64 = 3000;
pub const SUBTASKS: [&str; 3] = ["a", "b", "c"];

/// Keeps a transcript as Claude Code does, and leaves a child behind. Its task is how long to think.
const TALKER: &str = r#"
transcript=$SANDBOX/transcript-$TOMMY_SESSION.jsonl
say() {
    printf '{"type":"user","uuid":"%s","promptSource":"typed","message":{"role":"user","content":"%s"}}\n' \
        "$TOMMY_SESSION-$1" "turn $1 of $TOMMY_SESSION" >> "$transcript"
}
sleep 600 &
say 1
until echo "{\"session_id\":\"$TOMMY_SESSION\",\"transcript_path\":\"$transcript\"}" | "$TOMMY" hook SessionStart; do :; done
say 2
echo {} | "$TOMMY" hook Stop
sleep "$(cat "$TOMMY_TASK_FILE")"
say 3"#;

/// Adds a line to the file that its task names, and then notes that it has. Every attempt's line must reach the branch.
const WORKER: &str = r#"
file=$(cat "$TOMMY_TASK_FILE")
echo "$TOMMY_SESSION" >> "$file" || exit 1
echo "$file $TOMMY_SESSION" >> "$SANDBOX/work-$(basename "$(dirname "$PWD")")"
sleep 0.3"#;

pub struct Teammate {
    pub name: &'static str,
    pub machine: Machine,
    pub journal_namespace: String,
    pub promises: Mutex<Promises>,
    /// Held while the disk is full.
    pub filling: Mutex<()>,
}

/// What Tommy has acknowledged or shown.
#[derive(Default)]
pub struct Promises {
    pub notes: Vec<String>,
    pub sessions: Vec<String>,
    pub swarms: BTreeSet<String>,
    /// Each commit that was shown as merged, with its swarm.
    pub commits: BTreeSet<(String, String)>,
    pub leases: Vec<Sighting>,
    /// Each session that was to land, with the commit if that was acknowledged.
    pub landings: Vec<(String, Option<String>)>,
    /// Each with its session and its own number as a turn.
    pub undos: Vec<(String, u64)>,
}

/// At some moment between `from` and `to`, the daemon called this lease confirmed.
pub struct Sighting {
    pub lease: Value,
    pub from: Instant,
    pub to: Instant,
}

impl Teammate {
    pub fn new(name: &'static str, memnos: &Memnos, shared: &str) -> Self {
        let (journal_namespace, Memnos { url, token, .. }) = (memnos.namespace(), memnos);
        let conf = format!(
            "MEMNOS_URL={url}\nMEMNOS_TOKEN={token}\nDEFAULT_NS={shared}\nTOMMY_NS={journal_namespace}\n\
             TOMMY_USER={name}\nLEASE_TTL={}\nHARNESS=talker",
            LEASE_TTL_MILLIS / 1000
        );
        let machine = Machine::new(|user| {
            user.conf(&conf)
                .harness("talker", TALKER)
                .harness("worker", WORKER)
                .harness("lander", land::AGENT)
                .harness("writer", undo::WRITER)
        });
        let subtask = |id: &str, needs: &[&str]| json!({ "id": id, "description": format!("{id}.txt"), "depends_on": needs, "harness": "worker" });
        let [a, b, c] = SUBTASKS;
        let subtasks = [subtask(a, &[]), subtask(b, &[]), subtask(c, &[a])];
        let plan = json!({ "goal": "Write three files", "verify": "sleep 600 & sleep 0.2", "subtasks": subtasks });
        land::set_up(&machine.user);
        machine.user.write("plan.json", plan.to_string());
        machine.user.commit_all();
        undo::set_up(&machine.user);
        machine.user.daemon_pid();
        Self { name, machine, journal_namespace, promises: Mutex::default(), filling: Mutex::default() }
    }

    /// Resumes the swarm, or waits for it if it is running. Says whether it has completed.
    pub fn see_through(&self, id: &str) -> bool {
        let ran = self.machine.user.tommy(&["swarm", "resume", id, "--json"]);
        self.note_swarm(&reply(&ran));
        ran.code == 0
    }

    fn note_swarm(&self, swarm: &Value) {
        let Some(id) = swarm["swarm_id"].as_str() else { return };
        let commits =
            swarm["subtasks"].as_array().into_iter().flatten().filter_map(|subtask| subtask["commit"].as_str());
        let mut promises = self.promises.lock().unwrap();
        promises.swarms.insert(id.to_owned());
        promises.commits.extend(commits.map(|commit| (id.to_owned(), commit.to_owned())));
    }
}

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub teammate: &'a Teammate,
    pub tally: &'a Tally,
}

impl<'a> Load<'a> {
    /// Repeats each kind of work on a thread of its own, until the campaign is over.
    pub fn spawn(self, scope: &'a Scope<'a, '_>, random: &mut Rng) {
        for work in
            [Self::remember, Self::dispatch, Self::contend, Self::swarm, Self::land, Self::undo, Self::watch_leases]
        {
            let mut random = random.fork();
            scope.spawn(move || {
                let _stops_the_rest = self.tally.ends_with_this_thread();
                while !self.tally.is_over() {
                    work(self, &mut random);
                    sleep(Duration::from_millis(random.u64(50..500)));
                }
            });
        }
    }

    fn remember(self, random: &mut Rng) {
        let note = format!("note {} from {}", random.u64(..), self.teammate.name);
        let ran = self.teammate.machine.user.tommy(&["remember", &note]);
        if ran.code == 0 {
            self.teammate.promises.lock().unwrap().notes.push(note);
            self.tally.add(tally::NOTES, 1);
        } else if ran.stderr.contains("disk is full") {
            self.tally.add(tally::FULL_DISK_REFUSALS, 1);
        }
    }

    fn dispatch(self, random: &mut Rng) {
        self.run(random, &[]);
    }

    fn contend(self, random: &mut Rng) {
        self.run(random, &["--ticket", "APP-1"]);
    }

    fn run(self, random: &mut Rng, flags: &[&str]) {
        let (user, seconds) = (&self.teammate.machine.user, format!("{:.1}", 0.2 + random.f32() * 2.0));
        let launch = user.tommy(&[&["run", &seconds, "--detach", "--json"], flags].concat());
        match launch.code {
            0 => {}
            75 => return self.tally.add(tally::TICKET_REFUSALS, 1),
            _ => return,
        }
        let id = text(&launch.json()["id"]);
        self.teammate.promises.lock().unwrap().sessions.push(id.clone());
        match reply(&user.tommy(&["wait", &id, "--json"]))["state"].as_str() {
            Some("done") => self.tally.add(tally::RUNS_DONE, 1),
            Some("lost") => self.tally.add(tally::RUNS_LOST, 1),
            _ => {}
        }
    }

    fn swarm(self, _: &mut Rng) {
        let started = reply(&self.teammate.machine.user.tommy(&["swarm", "run", "plan.json", "--detach", "--json"]));
        self.teammate.note_swarm(&started);
        let Some(id) = started["swarm_id"].as_str() else { return };
        while !self.tally.is_over() {
            if self.teammate.see_through(id) {
                return self.tally.add(tally::SWARMS, usize::from(!self.tally.is_over()));
            }
            sleep(Duration::from_millis(300));
        }
    }

    fn undo(self, random: &mut Rng) {
        undo::work(self.teammate, self.tally, random);
    }

    fn land(self, _: &mut Rng) {
        land::work(self.teammate, self.tally);
    }

    fn watch_leases(self, _: &mut Rng) {
        let from = Instant::now();
        let mut leases = listed(&self.teammate.machine.user, &["--no-memnos-check", "lease", "list"]);
        leases.retain(|lease| lease["is_ours"] == true && lease["state"] == "held");
        self.tally.add(tally::CONFIRMED_LEASES, leases.len());
        let sightings = leases.into_iter().map(|lease| Sighting { lease, from, to: Instant::now() });
        self.teammate.promises.lock().unwrap().leases.extend(sightings);
    }
}

/// Null if the client was killed before it had printed all of it.
pub fn reply(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_default()
}
