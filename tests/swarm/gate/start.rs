//! Where a check runs, and what happens when it cannot.

use super::*;

#[test]
fn a_run_a_rule_and_a_swarm_run_one_check_in_its_yamls_folder_and_one_environment() {
    let mut user = team();
    user.write("api/src/keep", "");
    user.write("api/check.sh", r#"echo "${PWD##*/} $CI $PYTHONDONTWRITEBYTECODE" >> "$SANDBOX/checks""#);
    user.write("api/tommy.yaml", "tommy:\n  version: 1\n  verify: sh check.sh\n  setup: test -e check.sh\n");
    user.commit_all();
    user.project.push("api/src");
    user.tommy(&["trust"]).ok();
    let session = user.json(&["run", "echo new > new"]);
    assert_eq!(session["check"], json!({ "command": "sh check.sh", "state": "passed", "notes": [] }));
    let id = session["id"].as_str().unwrap();
    for shown in [&user.json(&["ps", "--all"])[0], &user.json(&["wait", id]), &user.json(&["stop", id])] {
        assert_eq!(shown["check"], session["check"]);
    }
    assert_states(&run_one(&user, "touch a"), "completed", "merged");
    assert_has(&prompt(&user, "a", 1), "sh check.sh (in api/)");
    user.tommy(&["corpus", "add", "The check must pass.", "--run", "default"]).ok();
    user.tommy(&["corpus", "check"]).ok();
    assert_eq!(user.read(user.root.join("checks")), "api true 1\n".repeat(3));
}

#[test]
fn a_check_that_cannot_start_stops_a_run_or_a_swarm_before_any_agent() {
    let user = team();
    user.program("npm", "exit 1");
    user.write("plain.sh", "true\n");
    user.write(
        "package.json",
        r#"{"scripts": {"pretest": "npm run lint", "lint": "no-such-runner --ci", "test": "true"}}"#,
    );
    user.commit_all();
    for (check, cause) in [
        ("CI=1 crago test", "crago is not found"),
        ("./plain.sh", "./plain.sh is not executable"),
        ("sh chek.sh", "there is no chek.sh"),
        ("cd apy && true", "there is no apy"),
        ("echo 'open", "yntax"),
        ("npm run tset", "has no script tset"),
        ("npm test", "no-such-runner is not found"),
    ] {
        assert_has(user.tommy(&["run", "touch a", "--verify", check]).fails(2), cause);
        let swarm = run(&user, json!({ "verify": check, "subtasks": [step("a", "touch a", &[])] }));
        assert_states(&swarm, "failed", "pending");
        assert_has(swarm["reason"].as_str().unwrap(), cause);
    }
    assert!(!user.root.join("runs").exists());
}

#[test]
fn a_check_may_be_a_script_that_the_task_writes_or_that_set_up_provides() {
    let user = team();
    let subtasks = [step("a", "touch a", &[]), step("b", "echo true > new.sh", &["a"])];
    assert_states(&run(&user, json!({ "verify": "sh new.sh", "subtasks": subtasks })), "completed", "merged merged");
    user.json(&["run", "echo true > new.sh", "--verify", "sh new.sh"]);
    configure(&user, json!({ "setup": "echo true > made.sh", "verify": "sh made.sh" }));
    assert_states(&run_one(&user, "touch a"), "completed", "merged");
}

#[test]
fn a_check_that_turns_out_not_to_start_is_not_retried_on_a_higher_tier() {
    let user = team();
    let check = "true && crago test";
    let session = user.tommy(&["run", "touch a", "--tier", "low", "--verify", check, "--json"]).json();
    assert_eq!(
        json!([session["state"], session["attempt"], session["check"]["state"]]),
        json!(["failed", 1, "unverified"])
    );
    assert_has(session["reason"].as_str().unwrap(), "crago");
    let swarm =
        run(&user, json!({ "verify": check, "subtasks": [step("a", "touch b", &[]), step("b", "touch c", &["a"])] }));
    assert_eq!(
        json!([swarm["state"], subtask(&swarm, "a")["attempts"], subtask(&swarm, "b")["attempts"]]),
        json!(["failed", 1, 0])
    );
}

#[test]
fn a_hosts_run_does_not_complete_on_a_check_that_cannot_start() {
    let user = team();
    configure(&user, json!({ "verify": "crago test" }));
    let (closed, _) = close_a_host_run(&user, || ());
    assert_eq!(closed["status"], "failed");
    assert_has(closed["finalize"]["reason"].as_str().unwrap(), "unverified");
    assert!(closed["verify_followup"].is_null());
}
