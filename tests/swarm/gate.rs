mod edits;
mod reports;
mod sight;
mod start;

use super::*;
use crate::support::{assert_has, assert_lacks};

/// Reports as pytest does.
const TESTS: &str = "for test in *.fails; do echo \"FAILED $test\"; done; \
    echo \"$(ls *.fails | wc -l | tr -d ' ') failed, 1 passed in 0.1s\"; exit 1";

/// Commits all files, with these settings under `tommy:` in a trusted tommy.yaml.
fn configure(user: &Sandbox, mut settings: Value) {
    settings["version"] = 1.into();
    trust(user, &json!({ "tommy": settings }).to_string());
}

/// A swarm of one subtask, under the project's own gate.
fn run_one(user: &Sandbox, script: &str) -> Value {
    run(user, json!({ "subtasks": [step("a", script, &[])] }))
}

#[test]
fn failures_from_before_are_reported_apart_and_only_new_ones_block() {
    let user = team().conf("SWARM_RETRIES=0");
    user.write("old.fails", "");
    configure(&user, json!({ "verify": { "verify": TESTS } }));
    let swarm = run(&user, json!({ "subtasks": [step("good", "touch a", &[]), step("bad", "touch new.fails", &[])] }));
    assert_states(&swarm, "failed", "merged failed");
    assert_has(subtask(&swarm, "bad")["reason"].as_str().unwrap(), "FAILED new.fails");
    assert_eq!(swarm["verify_report"]["preexisting_failures"], json!(["verify: FAILED old.fails"]));
    assert_eq!(files_on_branch(&user, &swarm), "README.md a old.fails tommy.yaml");
}

#[test]
fn the_gate_judges_the_merged_tree_and_not_each_part_alone() {
    let user = team().conf("SWARM_RETRIES=0");
    let half = |id: &str, other: &str| step(id, &format!("touch {id} $SANDBOX/{id}; await {other}"), &[]);
    let swarm = run(&user, json!({ "verify": "! test -e a -a -e b", "subtasks": [half("a", "b"), half("b", "a")] }));
    assert_eq!(swarm["counters"], json!({ "merged": 1, "failed": 1 }));
}

#[test]
fn parts_that_pass_only_together_go_to_one_agent() {
    let user = team().harness("renamer", "for file in *.py; do echo new_name > $file; done");
    (0..30).for_each(|number| drop(user.write(format!("m{number}.py"), "old_name\n")));
    trust(&user, "tommy:\n  version: 1\n  verify: test $(cat *.py | sort -u | wc -l) = 1\n");
    let swarm = user.json(&["swarm", "run", "Rename old_name to new_name", "--harness", "renamer"]);
    assert_states(&swarm, "completed", "merged");
}

#[test]
fn a_check_that_cannot_run_verifies_nothing() {
    let user = team();
    let swarm = run(&user, json!({ "verify": "no-such-program", "subtasks": [step("a", "touch a", &[])] }));
    assert_eq!((&swarm["state"], &swarm["verify_report"]["degraded_signals"]), (&json!("failed"), &json!(["verify"])));
}

#[test]
fn checks_are_detected_for_each_stack_but_run_only_with_trust() {
    let user = team();
    for tool in ["cargo", "go", "pnpm", "ruff", "mypy", "python3"] {
        user.program(tool, &format!("echo {tool} $1 $2 $3 >> $SANDBOX/tools"));
    }
    user.write("Cargo.toml", "");
    user.write("go.mod", "");
    user.write("api/pyproject.toml", "[tool.ruff]\n[tool.mypy]\n[tool.pytest.ini_options]\n");
    user.write("web/package.json", r#"{"scripts": {"lint": "l", "typecheck": "t", "test": "t"}}"#);
    user.write("web/pnpm-lock.yaml", "");
    user.commit_all();
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "touch a", &[])] }));
    assert_has(&user.tommy(&["swarm", "run", &plan]).stderr, "only after `tommy trust`");
    assert!(!user.root.join("tools").exists());

    user.tommy(&["trust"]).ok();
    assert_eq!(user.json(&["swarm", "run", &plan])["verify_report"]["signals"].as_object().unwrap().len(), 12);
    let tools = user.read(user.root.join("tools"));
    for command in [
        "cargo clippy",
        "cargo check --tests",
        "cargo test",
        "go vet",
        "go test",
        "ruff check",
        "mypy",
        "-m pytest",
        "pnpm run test",
    ] {
        assert_has(&tools, command);
    }
}

fn close_a_host_run(user: &Sandbox, edit: impl Fn()) -> (Value, Value) {
    let mut host = user.mcp();
    let id = host.call("plan_task", json!({ "task": "Fix README.md" }))["host_run_id"].clone();
    user.write("README.md", format!("# App, by {id}\n"));
    edit();
    let closing = json!({ "run_id": id, "wave": 1, "agents": [{ "success": true }], "outcome": "accepted" });
    (host.call("report_host_swarm_complete", closing.clone()), closing)
}

#[test]
fn new_failures_fail_a_hosts_run_until_they_are_repaired() {
    let user = team();
    user.write("old.fails", "");
    trust(&user, &json!({ "tommy": { "version": 1, "verify": { "tests": TESTS } } }).to_string());
    let (closed, closing) = close_a_host_run(&user, || drop(user.write("new.fails", "")));
    assert_eq!((&closed["finalize"]["status"], &closed["finalize"]["outcome"]), (&json!("failed"), &json!("rejected")));
    let report = &closed["verify_report"];
    assert_eq!(
        (&report["verdict"], &report["new_failures"]),
        (&json!("rejected"), &json!(["tests: FAILED new.fails"]))
    );
    assert_eq!(report["preexisting_failures"], json!(["tests: FAILED old.fails"]));
    assert_has(closed["verify_followup"]["prompt"].as_str().unwrap(), "new.fails");
    assert_eq!(
        user.git(&["status", "--porcelain"]) + &user.git(&["worktree", "list"]).lines().count().to_string(),
        " M README.md\n?? new.fails1"
    );

    std::fs::remove_file(user.project.join("new.fails")).unwrap();
    assert_eq!(user.mcp().call("report_host_swarm_complete", closing)["finalize"]["status"], "completed");
}

#[test]
fn config_yaml_sets_the_signals_and_the_mode() {
    let user = team();
    let signals =
        "signals: {lint: {command: '! ls *.ugly'}, types: {command: no-such-program}, tests: {command: '! ls *.bad'}}";
    config_yaml(&user, &format!("verify_gate: {{mode: block, {signals}}}"));
    let (closed, _) = close_a_host_run(&user, || drop(user.write("a.ugly", "")));
    assert_eq!((&closed["status"], &closed["verify_report"]["verdict"]), (&json!("completed"), &json!("warn")));
    assert_eq!(closed["verify_report"]["degraded_signals"], json!(["types"]));

    config_yaml(&user, &format!("verify_gate: {{mode: warn, {signals}}}"));
    let (closed, _) = close_a_host_run(&user, || drop(user.write("a.bad", "")));
    assert_eq!(closed["status"], "completed");
    assert_has(&closed["verify_report"]["new_failures"].to_string(), "tests: a.bad");

    config_yaml(&user, &format!("verify_gate: {{enabled: false, {signals}}}"));
    assert_lacks(&close_a_host_run(&user, || ()).0.to_string(), "verify_report");
}

#[test]
fn a_model_can_only_name_a_trusted_check() {
    let user = team();
    trust(&user, "tommy:\n  version: 1\n  verify: {unit: 'true'}\n");
    let mut host = user.mcp();
    let refusal =
        host.refused("execute_swarm", json!({ "task": "Fix README.md", "task_spec": { "verify": "touch pwned" } }));
    assert_has(refusal["details"].as_str().unwrap(), "trusted config (unit)");
    host.call("execute_swarm", json!({ "task": "Fix README.md", "verify": ["unit"] }));
}

#[test]
fn a_lint_failure_that_the_swarm_brought_never_passes_for_an_old_one() {
    let user = team();
    config_yaml(&user, "verify_gate: {signals: {lint: {command: '! ls *.ugly'}}}");
    let swarm = run(&user, json!({ "subtasks": [step("a", "touch a.ugly", &[]), step("b", "touch b", &["a"])] }));
    assert_states(&swarm, "completed", "merged merged");
    assert_eq!(swarm["verify_report"]["new_failures"][0], "lint: a.ugly");
}
