//! What a full disk must not cost, one case at a time.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::machine::Machine;
use crate::{
    support::{assert_has, eventually, files_under, is_alive, signal},
    team::{
        server::{Server, as_empty_memnos},
        text, token,
    },
};

/// From here on the database can take no write at all.
fn fill(machine: &Machine) {
    eventually("the database's log to be empty", || machine.empty_the_databases_log().then_some(()));
    machine.disk.fill();
}

/// Makes room just after the daemon has met the full disk. Its log is not on that disk.
fn free_once_noticed(machine: &Machine) {
    let logs = || files_under(&machine.user.root.join("logs")).into_iter().flat_map(fs::read_to_string);
    eventually("the daemon to meet the full disk", || logs().find(|log| log.contains("disk is full")));
    machine.disk.free();
}

fn machine(script: &str, conf: &str) -> Machine {
    let machine = Machine::new(|user| user.conf(&format!("HARNESS=agent\n{conf}")).harness("agent", script));
    let (user, logs) = (&machine.user, machine.user.root.join("logs"));
    user.paths().create().unwrap();
    fs::create_dir(&logs).unwrap();
    std::os::unix::fs::symlink(logs, user.paths().logs()).unwrap();
    machine
}

fn start_swarm(machine: &Machine, subtask: Value) -> String {
    let plan = json!({ "goal": "Ship", "subtasks": [subtask] });
    let plan = machine.user.write(machine.user.root.join("plan.json"), plan.to_string());
    text(&machine.user.json(&["swarm", "run", plan.to_str().unwrap(), "--detach"])["swarm_id"])
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_refused_write_says_what_to_do_and_the_next_one_works() {
    let machine = machine("", "");
    machine.user.json(&["remember", "before"]);
    fill(&machine);
    assert_has(machine.user.tommy(&["remember", "during"]).fails(1), "free some space");
    machine.disk.free();
    machine.user.json(&["remember", "after"]);
    assert_eq!(machine.memories().iter().map(|memory| text(&memory["text"])).collect::<Vec<_>>(), ["before", "after"]);
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_session_that_ends_on_a_full_disk_is_journalled_once_there_is_room() {
    let script = r#"
        echo "{\"session_id\":\"s\",\"transcript_path\":\"$SANDBOX/t.jsonl\"}" | $TOMMY hook SessionStart
        read go < $GATE"#;
    let machine = machine(script, "");
    let (user, id) = (&machine.user, machine.user.run_detached("agent", "work"));
    user.await_session(&id, "native_id", "s");
    // Far more than the deletion of the run's files makes room for.
    let turn = |at: usize| {
        let message = json!({ "role": "user", "content": format!("turn {at} {}", "of many words ".repeat(500)) });
        format!(
            "{}\n",
            json!({ "type": "user", "uuid": format!("u{at}"), "promptSource": "typed", "message": message })
        )
    };
    user.write(user.root.join("t.jsonl"), (0..50).map(turn).collect::<String>());
    fill(&machine);
    user.open_gate();
    free_once_noticed(&machine);
    assert_eq!(user.wait(&id)["state"], "done");
    let count = |kind: &str| machine.memories().iter().filter(|memory| memory["kind"] == kind).count();
    assert_eq!((count("turn"), count("summary")), (50, 1));
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_check_that_fails_on_a_full_disk_still_leads_to_the_next_attempt() {
    let machine = machine("", "");
    let user = &machine.user;
    // The evidence is too long for the room that is left in the event log's last block.
    let check = "[ $(cat $SANDBOX/checked) ] && exit; read go < $GATE; seq 5000; echo $$ > $SANDBOX/checked; exit 1";
    let id = text(&user.json(&["run", "fix a typo", "--verify", check, "--detach"])["id"]);
    eventually("the check", || user.logs(&id).contains("checking").then_some(()));
    fill(&machine);
    user.open_gate();
    let check: i32 = user.await_file("checked").parse().unwrap();
    eventually("the check to end", || (!is_alive(check)).then_some(()));
    free_once_noticed(&machine);
    let session = user.wait(&id);
    assert_eq!((&session["state"], &session["attempt"]), (&json!("done"), &json!(2)));
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_claim_that_cannot_be_recorded_does_not_block_the_ticket() {
    let memnos = Server::start();
    let machine = machine("", &format!("MEMNOS_URL={}\nMEMNOS_TOKEN={}", memnos.url, token()));
    let gate = machine.user.root.join("gate");
    memnos.script(move |request| {
        fs::read(&gate).unwrap();
        as_empty_memnos(request)
    });
    std::thread::scope(|scope| {
        scope.spawn(|| machine.user.tommy(&["lease", "acquire", "APP-1"]).fails(1).len());
        eventually("the claim", || memnos.requests("/lease/acquire").pop());
        fill(&machine);
        machine.user.open_gate();
        memnos.script(as_empty_memnos);
    });
    machine.disk.free();
    assert_eq!(machine.user.json(&["lease", "acquire", "APP-1"])["state"], "held");
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_swarm_that_meets_a_full_disk_ends_and_then_resumes_with_its_work() {
    let machine = machine("echo precious >> work; echo ran >> $SANDBOX/runs; read go < $GATE", "");
    let (user, id) = (&machine.user, start_swarm(&machine, json!({ "description": "work" })));
    user.await_file("runs");
    // This git fills the disk again just before the work is saved.
    let ballast = machine.disk.path().join("more");
    let filling = format!(r#"[ "$3$4" = write-tree ] && cat /dev/zero > {} 2> /dev/null"#, ballast.display());
    let git = user.program("git", &format!("{filling}\nPATH=/usr/bin:/bin exec git \"$@\""));
    user.open_gate();
    eventually("the swarm to halt", || {
        let has_halted = user.json(&["swarm", "status", &id])["state"] == "failed";
        let logs = || files_under(&user.root.join("logs")).into_iter().flat_map(fs::read_to_string);
        (has_halted || logs().any(|log| log.contains("disk is full"))).then_some(())
    });
    [git, ballast].iter().for_each(|file| fs::remove_file(file).unwrap());
    user.tommy(&["swarm", "wait", &id]).fails(1);
    assert_eq!(user.json(&["swarm", "resume", &id])["state"], "completed");
    assert_eq!(
        (user.git(&["show", &format!("tommy/swarm-{id}:work")]), machine.noted("runs").len()),
        ("precious".into(), 1)
    );
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_diff_admits_what_it_missed_if_the_keeper_died_before_it_could_record_the_start() {
    let machine = machine("echo new > made; echo $PPID > $SANDBOX/keeper; read go < $GATE", "");
    let (user, ballast) = (&machine.user, machine.disk.path().join("more"));
    let filling =
        format!(r#"case "$*" in *--porcelain=v2*) cat /dev/zero >> {} 2> /dev/null; esac"#, ballast.display());
    let git = user.program("git", &format!("{filling}\nPATH=/usr/bin:/bin exec git \"$@\""));
    let id = user.run_detached("agent", "work");
    let keeper: i32 = user.await_file("keeper").parse().unwrap();
    signal(keeper, Signal::SIGKILL);
    eventually("the keeper to die", || (!is_alive(keeper)).then_some(()));
    [git, ballast].iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(user.wait(&id)["state"], "lost");
    assert_has(&user.tommy(&["diff", &id]).stderr, "first snapshot failed");
}
