//! Each turn's check, in the background.

use std::fs;

use serde_json::{Value, json};

use nix::sys::signal::Signal;

use super::{
    Agent, BREAK, await_checks_started, checks_started, let_slow_checks_go, project, project_with, unchecked_project,
};
use crate::support::{assert_has, assert_lacks, eventually, is_alive, signal};

#[test]
fn each_turn_is_checked_on_its_snapshot_in_a_worktree_or_the_checkout() {
    for flags in [&["--isolate"][..], &[]] {
        let user = project();
        let agent = Agent::start(&user, flags);
        agent.turn(&format!("{BREAK}; touch slow"));
        // The agent has not waited, and what is written after its turn is no part of what is checked.
        agent.await_check("running");
        await_checks_started(&user, 1);
        let mend = "git checkout -q lib.sh";
        user.outside("sh").args(["-c", mend]).current_dir(agent.workdir()).status().unwrap();
        let_slow_checks_go(&user);
        assert_has(&agent.await_check("failed")["check_failures"].to_string(), "FAILED tests/greet.sh");

        agent.turn("echo more=1 >> lib.sh");
        let row = agent.await_check("passed");
        assert_eq!((&row["check"]["command"], &row["check_failures"]), (&json!("sh check.sh"), &json!([])));
        assert_lacks(&agent.heard(), "check failed");
        assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1 + flags.len());
    }
}

#[test]
fn a_failure_that_was_there_before_is_told_apart() {
    let user = project().conf("CHECK_TURNS=tell");
    user.write("tests/zero.sh", "false\n");
    user.commit_all();
    let agent = Agent::isolated(&user);
    agent.turn("echo more=1 >> lib.sh");
    agent.await_check("failed_before");
    assert_lacks(&agent.heard(), "check failed");
    agent.turn(BREAK);
    agent.await_check("failed");
    assert_eq!(checks_started(&user).len(), 3, "the base is checked once");
}

#[test]
fn a_newer_turn_cancels_an_older_check_and_checks_run_one_at_a_time() {
    let user = project();
    let first = Agent::isolated(&user);
    let second = Agent::isolated(&user);
    first.turn("touch slow");
    let older = await_checks_started(&user, 1)[0];
    second.turn("echo > other");
    second.await_check("running");
    assert_eq!(checks_started(&user), [older]);

    first.turn(&format!("rm slow; {BREAK}"));
    first.await_check("failed");
    second.await_check("passed");
    eventually("the older check to end", || (!is_alive(older)).then_some(()));
}

#[test]
fn a_turns_check_has_a_low_priority_and_a_landings_does_not() {
    let user = project_with("verify: ps -o nice= -p $$ >> \"$SANDBOX/niceness\"");
    let agent = Agent::isolated(&user);
    agent.turn("echo > new");
    agent.await_check("passed");
    agent.land();
    let log = user.read(user.root.join("niceness"));
    let niceness: Vec<i32> = log.lines().map(|line| line.trim().parse().unwrap()).collect();
    assert!(niceness[0] > niceness[1] || niceness[1] == 19, "{niceness:?}");
}

#[test]
fn builds_are_kept_between_turns_but_stale_output_never_passes() {
    // The build never looks at its source again.
    let build = "[ -d build ] || { mkdir build; cp lib.sh build; echo cold >> \"$SANDBOX/builds\"; }";
    let user = project_with(&format!("verify: '{build}; . build/lib.sh; . tests/greet.sh'"));
    let agent = Agent::isolated(&user);
    agent.turn("echo > notes.txt");
    agent.await_check("passed");
    user.kill_daemon();
    agent.turn("echo '# A remark' >> tests/greet.sh; echo exit >> tests/greet.sh");
    agent.await_row("the second check", |row| row["check"]["notes"] != json!([]));
    assert_eq!(user.read(user.root.join("builds")), "cold\n");

    agent.turn(BREAK);
    agent.await_check("failed");
}

#[test]
fn a_new_failure_goes_back_to_the_agent_at_most_twice_in_a_row() {
    let user = project().conf("CHECK_TURNS=tell");
    let agent = Agent::isolated(&user);
    let fail = |name: &str| {
        agent.turn(&format!("rm -f tests/a*; echo false > tests/{name}.sh"));
        agent.await_row("the failure", |row| row["check_failures"].to_string().contains(name));
    };
    let await_told = |name: &str| eventually("the message", || Some(agent.heard()).filter(|all| all.contains(name)));
    for name in ["a1", "a2"] {
        fail(name);
        await_told(&format!("FAILED tests/{name}.sh"));
    }
    user.kill_daemon();
    fail("a3");
    agent.turn("rm tests/a*; echo > mended");
    agent.await_check("passed");
    fail("a4");
    assert_lacks(&await_told("FAILED tests/a4.sh"), "a3.sh");
}

#[test]
fn a_turn_is_checked_although_its_hooks_gave_up_on_the_daemon() {
    let user = project();
    let agent = Agent::isolated(&user);
    agent.turn("echo > harmless");
    agent.await_check("passed");
    let daemon = user.daemon_pid();
    signal(daemon, Signal::SIGSTOP);
    agent.turn(BREAK);
    signal(daemon, Signal::SIGCONT);
    agent.await_check("failed");
}

#[test]
fn a_turn_that_weakens_the_check_is_flagged_and_cannot_replace_it() {
    let user = project();
    let agent = Agent::isolated(&user);
    agent.turn(&format!("{BREAK}; echo 'tommy: {{version: 1, verify: \"true\"}}' > tommy.yaml"));
    assert_has(&agent.await_check("failed")["check"]["notes"].to_string(), "changes tommy.yaml");
    agent.turn("rm tests/greet.sh; echo true > check.sh");
    let notes = agent.await_check("passed")["check"]["notes"].to_string();
    assert_has(&notes, "deletes the test file tests/greet.sh");
    assert_has(&notes, "changes check.sh, which the check runs");

    let in_checkout = Agent::start(&user, &[]);
    in_checkout.turn("echo 'tommy: {version: 1, verify: touch $SANDBOX/ran}' > tommy.yaml");
    assert_has(
        &in_checkout.await_check("unverified")["check"]["notes"].to_string(),
        "has changed since you trusted it",
    );
    assert!(!user.root.join("ran").exists());
}

#[test]
fn a_check_or_set_up_that_cannot_start_leaves_the_work_unverified() {
    for (settings, cause) in [
        ("verify: no-such-runner", "cannot start"),
        ("verify: sh check.sh\n  setup: no-such-installer", "tommy.setup fails"),
    ] {
        let user = project_with(settings);
        let agent = Agent::start(&user, &[]);
        agent.turn("echo > new");
        assert_has(&agent.await_check("unverified")["check"]["notes"].to_string(), cause);
    }
}

#[test]
fn nothing_is_checked_without_trust_or_with_the_setting_off() {
    let untrusted = project();
    untrusted.tommy(&["trust", "--revoke"]).ok();
    for user in [untrusted, project().conf("CHECK_TURNS=off")] {
        let agent = Agent::finished(&user, BREAK);
        assert_eq!(agent.row()["check"], Value::Null);
        assert_eq!(checks_started(&user), [0; 0]);
    }
    let user = project().conf("CHECK_TURNS=sometimes");
    assert_has(user.tommy(&["config", "show"]).fails(1), "CHECK_TURNS must be off, on or tell");
}

#[test]
fn a_detected_check_is_offered_once_and_gets_the_installed_packages() {
    let user = unchecked_project();
    user.program("npm", "exec sh node_modules/runner.sh");
    user.write("package.json", r#"{"scripts": {"test": "runner"}}"#);
    user.write(".gitignore", "node_modules\n");
    user.write("node_modules/runner.sh", "sh check.sh\n");
    user.commit_all();
    assert_has(&user.tommy(&["--detach"]).stderr, "after `tommy trust`, Tommy does so with: npm run test");
    user.kill_daemon();
    assert_lacks(&user.tommy(&["--detach"]).stderr, "npm run test");

    user.tommy(&["trust"]).ok();
    let agent = Agent::isolated(&user);
    agent.turn("echo > new");
    agent.await_check("passed");
    fs::remove_dir_all(user.project.join("node_modules")).unwrap();
    assert_has(&agent.refusal(&[]), "unverified");
}

#[test]
fn a_headless_runs_own_check_is_not_run_twice() {
    let user = project();
    user.write(user.root.join("on-task"), "echo > new");
    let run = user.json(&["run", "Add a file", "--isolate"]);
    assert_eq!(run["check"]["state"], "passed");
    user.json(&["land", run["id"].as_str().unwrap()]);
    assert_eq!(checks_started(&user).len(), 2, "one for the run, and one for the landing");
}
