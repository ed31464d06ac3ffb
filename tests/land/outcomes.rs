//! What the session's record and routing are told of the work.

use serde_json::Value;

use super::{Agent, BREAK, project};
use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

fn record(user: &Sandbox, id: &str) -> String {
    let memories = user.json(&["export"]);
    let is_record = |memory: &&Value| memory["kind"] == "summary" && memory["session"] == id;
    memories.as_array().unwrap().iter().find(is_record).map_or("", |it| it["text"].as_str().unwrap()).to_owned()
}

#[track_caller]
fn await_record(user: &Sandbox, id: &str, text: &str) -> String {
    eventually(text, || Some(record(user, id)).filter(|record| record.contains(text)))
}

#[track_caller]
fn await_routing(user: &Sandbox, id: &str, field: &str, value: impl Into<Value>) {
    let value = value.into();
    let attempt = || user.json(&["inspect", "task", id])["attempts"][0].clone();
    eventually(&format!("{field} to be {value}"), || (attempt()[field] == value).then_some(()));
}

#[test]
fn the_record_and_routing_follow_the_check_the_undo_the_landing_and_a_revert() {
    let user = project();
    let agent = Agent::start(&user, &["--isolate", "--about", "Add the letter a"]);
    agent.turn("echo one > a");
    agent.turn(BREAK);
    user.json(&["stop", &agent.id]);
    assert_has(&await_record(&user, &agent.id, "The project's check failed."), "a, lib.sh");
    await_routing(&user, &agent.id, "check_passed", false);

    user.json(&["undo", &agent.id]);
    assert_has(&await_record(&user, &agent.id, "The project's check passed."), "Turn 2 was undone");
    await_routing(&user, &agent.id, "outcome", "revised");
    let commit = agent.land()["commit"].as_str().unwrap().to_owned();
    assert_has(&record(&user, &agent.id), &format!("Landed as {commit:.8}"));

    user.git(&["revert", "--no-edit", "HEAD"]);
    Agent::start(&user, &[]);
    await_routing(&user, &agent.id, "outcome", "rejected");
    assert_eq!(agent.row()["landing"]["reverted_by"], user.git(&["rev-parse", "HEAD"]));
    assert_lacks(&await_record(&user, &agent.id, "was reverted"), "Landed as");
}

#[test]
fn a_headless_runs_own_check_replaces_its_claim() {
    let user = project().conf("ESCALATION_LADDER=none");
    user.write(user.root.join("on-task"), format!("{BREAK}; echo 'I changed greet. All tests pass.'"));
    let run = user.tommy(&["run", "Change greet", "--isolate", "--json"]).json();
    assert_lacks(&await_record(&user, run["id"].as_str().unwrap(), "The project's check failed."), "All tests pass");
}

#[test]
fn work_that_lands_untouched_is_accepted_and_work_that_is_all_undone_is_rejected() {
    let user = project();
    let [kept, dropped] = ["a", "b"].map(|file| {
        let agent = Agent::start(&user, &["--isolate", "--about", "Add a file"]);
        agent.turn(&format!("echo > {file}"));
        agent
    });
    kept.land();
    await_routing(&user, &kept.id, "outcome", "accepted");
    user.json(&["undo", &dropped.id]);
    await_routing(&user, &dropped.id, "outcome", "rejected");
}

#[test]
fn the_record_says_when_work_has_changed_since_it_landed() {
    let user = project();
    let agent = Agent::start(&user, &["--isolate", "--about", "Add the letter a"]);
    agent.turn("echo one > a");
    agent.land();
    agent.turn("echo two > a");
    user.json(&["stop", &agent.id]);
    assert_lacks(&await_record(&user, &agent.id, "what changed afterwards has not landed"), "Landed as");
}
