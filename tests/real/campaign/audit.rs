//! Once the faults are over: holds Tommy to all that it acknowledged.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    listed,
    load::{SUBTASKS, Teammate},
    tally::Tally,
};
use crate::{
    real::team::Memnos,
    support::{PATIENCE, Ran, eventually, query},
    team::text,
};

pub struct Audit<'a> {
    pub breaches: Vec<String>,
    tally: &'a Tally,
}

impl<'a> Audit<'a> {
    pub fn of(team: &[Teammate], memnos: &Memnos, shared: &str, tally: &'a Tally) -> Self {
        let mut audit = Self { breaches: Vec::new(), tally };
        audit.leases(team);
        for teammate in team {
            audit.swarms(teammate);
            let sessions = audit.sessions(teammate);
            let breaches = super::undo::breaches(teammate, tally).into_iter();
            audit.breaches.extend(breaches.map(|breach| format!("{}: {breach}", teammate.name)));
            audit.breaches.extend(super::land::breaches(teammate, tally));
            audit.outbox(teammate);
            let memories = [teammate.machine.memories(), super::undo::summaries(teammate)].concat();
            audit.notes(teammate, &memories, &delivered(memnos, shared));
            audit.journals(teammate, &sessions, &memories, &delivered(memnos, &teammate.journal_namespace));
            audit.processes(teammate);
            audit.stores(teammate);
        }
        audit
    }

    fn require(&mut self, holds: bool, teammate: &Teammate, breach: impl FnOnce() -> String) {
        self.breaches.extend((!holds).then(|| format!("{}: {}", teammate.name, breach())));
    }

    /// A lease that shows one expiry twice was confirmed all the while between. No two such spans may meet.
    fn leases(&mut self, team: &[Teammate]) {
        let mut spans: BTreeMap<[String; 3], (Instant, Instant)> = BTreeMap::new();
        for teammate in team {
            for seen in &teammate.promises.lock().unwrap().leases {
                let term = ["holder", "acquired_at", "expires_at"].map(|field| text(&seen.lease[field]));
                spans.entry(term).or_insert((seen.to, seen.from)).1 = seen.from;
            }
        }
        for (one, (held_by, held_until)) in &spans {
            for (other, (other_by, other_until)) in spans.iter().filter(|(other, _)| one[..2] < other[..2]) {
                let overlap = held_by < other_until && other_by < held_until;
                self.breaches.extend(overlap.then(|| format!("both {one:?} and {other:?} were confirmed holders")));
            }
        }
        let holders: BTreeSet<&String> = spans.keys().map(|[holder, ..]| holder).collect();
        self.breaches.extend((holders.len() < team.len()).then(|| format!("only {holders:?} ever held the ticket")));
    }

    fn swarms(&mut self, teammate: &Teammate) {
        let (machine, user) = (&teammate.machine, &teammate.machine.user);
        // A killed client may have started one without hearing of it.
        let mut ids = teammate.promises.lock().unwrap().swarms.clone();
        ids.extend(listed(user, &["swarm", "list", "--all"]).iter().map(|swarm| text(&swarm["swarm_id"])));
        for id in &ids {
            // The first try may only see the end of a run that a fault had halted.
            let has_completed = teammate.see_through(id) || teammate.see_through(id);
            self.require(has_completed, teammate, || format!("{:?}", user.tommy(&["swarm", "status", id])));
            let branch = format!("tommy/swarm-{id}");
            let git = |args: &[&str]| Ran::of(user.outside("git").args(args)).stdout;
            let log = git(&["log", "--format=%H %s", &format!("main..{branch}")]);
            let once_each = SUBTASKS.iter().all(|subtask| log.matches(&format!(" {subtask}.txt\n")).count() == 1);
            self.require(once_each && log.lines().count() == SUBTASKS.len(), teammate, || {
                format!("{branch} has {log}")
            });
            for (_, commit) in teammate.promises.lock().unwrap().commits.iter().filter(|(swarm, _)| swarm == id) {
                self.require(log.contains(commit), teammate, || format!("{branch} has lost the commit {commit}"));
            }
            let work = machine.noted(&format!("work-{id}"));
            self.require(work.len() >= SUBTASKS.len(), teammate, || format!("the agents of {id} did only {work:?}"));
            for (file, line) in work.iter().filter_map(|noted| noted.split_once(' ')) {
                let copies = git(&["show", &format!("{branch}:{file}")]).matches(line).count();
                self.require(copies == 1, teammate, || format!("{branch} has the work of {line} {copies} times"));
            }
            self.tally.add("audited: swarm commits", log.lines().count());
        }
        self.tally.add("audited: swarms", ids.len());
    }

    /// Gives every session, once all have ended.
    fn sessions(&mut self, teammate: &Teammate) -> Vec<Value> {
        let user = &teammate.machine.user;
        eventually("every session to end", || (user.json(&["ps"]) == Value::Array(Vec::new())).then_some(()));
        let sessions = listed(user, &["ps", "--all", "--limit", "1000000"]);
        let known: HashSet<String> = sessions.iter().map(|session| text(&session["id"])).collect();
        for id in &teammate.promises.lock().unwrap().sessions {
            self.require(known.contains(id), teammate, || format!("the session {id} is gone"));
        }
        self.tally.add("audited: sessions", sessions.len());
        sessions
    }

    fn outbox(&mut self, teammate: &Teammate) {
        let user = &teammate.machine.user;
        while let Some(waiting) = user.outbox()["waiting"].as_u64().filter(|waiting| *waiting > 0) {
            eventually("delivery to go on", || (user.outbox()["waiting"].as_u64() < Some(waiting)).then_some(()));
        }
        let parked = listed(user, &["memnos", "parked"]);
        self.require(user.outbox()["parked"] == 0, teammate, || format!("writes were parked: {parked:?}"));
    }

    fn notes(&mut self, teammate: &Teammate, memories: &[Value], in_memnos: &HashSet<String>) {
        let copies = copies(memories.iter().filter(|memory| memory["kind"] == "fact"), "text");
        for note in &teammate.promises.lock().unwrap().notes {
            self.require(copies.contains_key(note), teammate, || format!("{note:?} is lost"));
        }
        for (note, &count) in &copies {
            self.require(count == 1, teammate, || format!("{note:?} is stored {count} times"));
            self.require(in_memnos.contains(note), teammate, || format!("{note:?} never reached memnos"));
        }
    }

    fn journals(&mut self, teammate: &Teammate, sessions: &[Value], memories: &[Value], in_memnos: &HashSet<String>) {
        let of_kind = |kind: &'static str| memories.iter().filter(move |memory| memory["kind"] == kind);
        let (turns, summaries) = (copies(of_kind("turn"), "text"), copies(of_kind("summary"), "session"));
        for session in sessions {
            let (id, has_started) = (text(&session["id"]), !session["started_at"].is_null());
            let count = summaries.get(&id).copied().unwrap_or(0);
            self.require(count == usize::from(has_started), teammate, || format!("{count} summaries of {session}"));
            // A keeper that is killed before it has recorded where the transcript is takes that knowledge with it.
            let is_known = session["state"] == "done" || !session["native_id"].is_null();
            let transcript = teammate.machine.noted(&format!("transcript-{id}.jsonl"));
            let said = transcript.iter().map(|line| text(&line.parse::<Value>().unwrap()["message"]["content"]));
            let said: Vec<String> = said.collect();
            self.require(said.is_sorted_by(|a, b| a < b), teammate, || format!("{id} ran twice: {said:?}"));
            for turn in said.iter().filter(|turn| is_known || turns.contains_key(*turn)) {
                let count = turns.get(turn).copied().unwrap_or(0);
                self.require(count == 1, teammate, || format!("{turn:?} is journalled {count} times: {session}"));
                self.require(count == 0 || in_memnos.contains(turn), teammate, || format!("{turn:?} is not in memnos"));
                self.tally.add("audited: transcript turns", 1);
            }
        }
    }

    /// Nothing but the daemon may be left, and it may hold no ticket.
    fn processes(&mut self, teammate: &Teammate) {
        let (machine, began) = (&teammate.machine, Instant::now());
        let daemon = machine.user.daemon_pid();
        let left = || {
            let others = machine.processes().into_iter().filter(|process| process.pid != daemon);
            (others.map(|process| process.args).collect::<Vec<_>>(), machine.user.leases())
        };
        // A keeper whose launch was never recorded may take two minutes to be sure of that.
        while left() != Default::default() && began.elapsed() < PATIENCE * 2 {
            std::thread::sleep(Duration::from_millis(250));
        }
        let left = left();
        self.require(left == Default::default(), teammate, || format!("these were left behind: {left:?}"));
    }

    fn stores(&mut self, teammate: &Teammate) {
        let user = &teammate.machine.user;
        user.tommy(&["daemon", "stop"]).ok();
        let verdict: Vec<String> = query(user, "PRAGMA integrity_check").unwrap();
        self.require(verdict == ["ok"], teammate, || format!("the database is damaged: {verdict:?}"));
        let fsck = Ran::of(user.outside("git").args(["fsck", "--no-dangling"]));
        self.require(fsck.code == 0, teammate, || format!("the repository is damaged: {fsck:?}"));
    }
}

/// How many of the memories have each value of a field.
fn copies<'a>(memories: impl Iterator<Item = &'a Value>, field: &str) -> HashMap<String, usize> {
    let mut copies = HashMap::new();
    memories.for_each(|memory| *copies.entry(text(&memory[field])).or_default() += 1);
    copies
}

/// The texts that memnos has, without their tags. Delivery is at least once, so repeats are no fault.
fn delivered(memnos: &Memnos, namespace: &str) -> HashSet<String> {
    memnos.turns(namespace).iter().filter_map(|turn| Some(turn.rsplit_once('\n')?.0.to_owned())).collect()
}
