//! Trial merges of live sessions' work.

use serde_json::{Value, json};

use super::{Agent, BREAK, CALL_OLD_NAME, RENAME, checks_started, project, unchecked_project};

#[track_caller]
fn await_clash(agents: [&Agent; 2], kind: &str, files: &[&str]) {
    for (own, other) in [(agents[0], agents[1]), (agents[1], agents[0])] {
        let wanted = json!([{ "with": other.id, "kind": kind, "files": files }]);
        own.await_row(&wanted.to_string(), |row| row["conflicts"] == wanted);
    }
}

#[track_caller]
fn await_no_clash(agents: &[&Agent]) {
    for agent in agents {
        agent.await_row("no conflict", |row| row["conflicts"] == json!([]));
    }
}

#[test]
fn a_conflict_of_text_shows_on_both_rows_until_it_is_gone() {
    let user = unchecked_project();
    let one = Agent::isolated(&user);
    let in_checkout = Agent::start(&user, &[]);
    let bystander = Agent::isolated(&user);
    bystander.turn("echo > other");
    one.turn("echo mine >> lib.sh");
    in_checkout.turn("echo theirs >> lib.sh");
    await_clash([&one, &in_checkout], "text", &["lib.sh"]);
    assert_eq!(bystander.row()["conflicts"], json!([]));

    user.json(&["undo", &one.id]);
    await_no_clash(&[&one, &in_checkout]);
    one.turn("echo again >> lib.sh");
    await_clash([&one, &in_checkout], "text", &["lib.sh"]);
    user.kill_daemon();
    user.json(&["stop", &one.id]);
    await_no_clash(&[&one, &in_checkout]);
}

#[test]
fn two_that_pass_alone_and_fail_together_are_both_told() {
    let user = project();
    let renamer = Agent::isolated(&user);
    let caller = Agent::isolated(&user);
    renamer.turn(RENAME);
    caller.turn(CALL_OLD_NAME);
    await_clash([&renamer, &caller], "check", &["tests/again.sh", "lib.sh", "tests/greet.sh"]);
    for agent in [&renamer, &caller] {
        assert_eq!(agent.row()["check"]["state"], "passed");
    }

    renamer.turn("echo 'greet() { welcome; }' >> lib.sh");
    await_no_clash(&[&renamer, &caller]);
}

#[test]
fn neither_a_sessions_own_failure_nor_landed_work_counts_against_another() {
    let user = project();
    let first = Agent::isolated(&user);
    let stale = Agent::isolated(&user);
    let failing = Agent::isolated(&user);
    failing.turn(BREAK);
    failing.await_check("failed");
    first.turn(RENAME);
    first.land();
    stale.turn(CALL_OLD_NAME);
    stale.await_check("passed");

    // This one rewrites a line that the first has landed. The stale one fails with the new base, whoever joins it.
    let later = Agent::isolated(&user);
    let before = checks_started(&user).len();
    later.turn("sed 's/echo hello/printf hello/' lib.sh > new; mv new lib.sh");
    // Its own check, the two together, the base, and the stale one on the base.
    super::await_checks_started(&user, before + 4);
    // This check waits for the trial to end.
    later.turn("echo false > tests/last.sh");
    later.await_check("failed");
    let conflicts: Vec<Value> = [&first, &stale, &failing, &later].map(|agent| agent.row()["conflicts"].clone()).into();
    assert_eq!(json!(conflicts), json!([[], [], [], []]));
}
