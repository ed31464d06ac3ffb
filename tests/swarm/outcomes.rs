//! "Done" means done, in swarms and in plain runs.

use super::*;
use crate::support::assert_has;

#[test]
fn a_writer_that_changed_nothing_fails_and_is_sent_back_only_for_a_failing_check() {
    let user = team().conf("SWARM_RETRIES=1");
    let idle =
        json!({ "subtasks": [step("a", "git commit -q --allow-empty -m nothing", &[]), step("b", "touch b", &["a"])] });
    let ran = user.tommy(&["swarm", "run", &plan_file(&user, idle)]);
    ran.fails(1);
    assert_has(&ran.stdout, "it changed nothing");
    assert_eq!(runs(&user), "a");

    let swarm =
        run(&user, json!({ "verify": "echo no feature; test -e feature", "subtasks": [step("c", "true", &[])] }));
    assert_states(&swarm, "failed", "failed");
    assert_eq!(swarm["verify_report"]["signals"]["verify"]["passed"], false);
    assert_has(&prompt(&user, "c", 2), "it changed nothing, and the plan's verify does not pass");
}

#[test]
fn a_subtask_that_may_change_nothing_still_has_to_pass_the_check() {
    let user = team().conf("SWARM_RETRIES=0");
    let subtasks = [with(step("a", "true", &[]), "may_change_nothing", true)];
    assert_states(&run(&user, json!({ "verify": "test -e README.md", "subtasks": subtasks })), "completed", "done");
    assert_states(&run(&user, json!({ "verify": "test -e feature", "subtasks": subtasks })), "failed", "failed");
}

#[test]
fn a_writer_that_reports_not_done_is_checked_and_not_merged() {
    let user = team().conf("SWARM_RETRIES=1");
    let script = "echo half >> work; echo '1. **Outcome:** partly done'";
    let swarm = run(&user, json!({ "verify": "touch $SANDBOX/checked", "subtasks": [step("a", script, &[])] }));
    assert_states(&swarm, "failed", "failed");
    assert_has(subtask(&swarm, "a")["reason"].as_str().unwrap(), "Outcome: partly done");
    assert!(user.root.join("checked").exists());
    let saved = subtask(&swarm, "a")["saved_work"].as_str().unwrap();
    assert_eq!(user.git(&["show", &format!("{saved}:work")]), "half\nhalf");
    assert_eq!(files_on_branch(&user, &swarm), "README.md");
}

#[test]
fn a_plain_run_exits_as_its_report_says() {
    let user = team().harness("say", r#"cat "$TOMMY_TASK_FILE""#);
    for (report, code) in [
        ("Not done. I was denied permission to edit.", 1),
        ("## Outcome\n\n**Not done** — the file is locked", 1),
        ("Done.\n[tool] Bash make\nThe outcome: not done because it does not build", 1),
        ("1. The outcome: done, partly done or not done.\nPartially done: two tests fail", 1),
        ("Done.\n\nNot done: the docs, which nobody asked for", 0),
        ("Not done: the docs\nOutcome: done", 0),
        ("Not done, so far.\n[tool] Edit a.py\nThe parser now takes tabs.", 0),
        ("The job is not done until it is logged.\nNot done items are grey.", 0),
    ] {
        let ran = user.tommy(&["run", report, "--harness", "say", "--json"]);
        assert_eq!((ran.code, ran.json()["state"] == "done"), (code, code == 0), "{report}: {ran:#?}");
    }
}

#[test]
fn a_run_that_did_not_do_its_task_is_not_remembered_as_done() {
    let user = team().harness("short", "echo Partly done.").harness("idle", "echo All finished.");
    user.tommy(&["run", "Add the export", "--harness", "short"]).fails(1);
    user.tommy(&["run", "PURPOSE: implement\nAdd the import", "--harness", "idle"]).fails(1);
    let briefing = user.tommy(&["briefing"]).ok().to_owned();
    assert_eq!(briefing.matches("Outcome: failed (").count(), 2, "{briefing}");
}

#[test]
fn a_plain_run_that_is_to_implement_has_to_change_something() {
    let user = team().harness("last", r#"tail -1 "$TOMMY_TASK_FILE" | sh"#);
    let attempt = |script: &str| user.tommy(&["run", &format!("PURPOSE: implement\n{script}"), "--harness", "last"]);
    assert_has(attempt("true").fails(1), "changed nothing");
    attempt("touch new").ok();
}

#[test]
fn a_hosts_agent_that_reports_not_done_has_failed() {
    let user = team();
    let mut host = user.mcp();
    let id = host.call("plan_task", json!({ "task": "Ship", "subtasks": [step("a", "x", &[])] }))["host_run_id"].take();
    let agents = json!([{ "id": "a", "output_excerpt": "Not done: the API is missing." }]);
    host.call("report_host_wave", json!({ "swarm_id": id, "wave": 1, "agents": agents }));
    assert_eq!(subtask(&user.json(&["swarm", "status", id.as_str().unwrap()]), "a")["state"], "failed");
}

#[test]
fn a_hosts_writer_that_changed_nothing_has_failed() {
    let user = team();
    user.write(".gitignore", "*.csv\n");
    user.write("old.txt", "");
    user.commit_all();
    user.write("draft.txt", "The user's own, from before the run");
    // Starting the daemon puts time between that edit and the plan.
    user.json(&["swarm", "list"]);
    let mut host = user.mcp();
    let writer = |id: &str, file: &str| with(step(id, "Write it", &[]), "target_files", [file]);
    let subtasks = [
        writer("idle", "idle.txt"),
        writer("ignored", "prices.csv"),
        writer("deletes", "old.txt"),
        with(writer("optional", "README.md"), "may_change_nothing", true),
    ];
    let id = host.call("plan_task", json!({ "task": "Ship", "subtasks": subtasks }))["host_run_id"].take();
    user.write("prices.csv", "1");
    user.write("__pycache__/app.pyc", "");
    std::fs::remove_file(user.project.join("old.txt")).unwrap();
    let agents = json!([
        { "id": "idle", "success": true, "touched_files": ["idle.txt"] },
        { "id": "ignored" }, { "id": "deletes" }, { "id": "optional" },
    ]);
    let closing = json!({ "swarm_id": id, "wave": 1, "agents": agents, "outcome": "accepted" });
    host.call("report_host_swarm_complete", closing.clone());
    let swarm = host.call("inspect_swarm", json!({ "swarm_id": id }));
    assert_states(&swarm, "failed", "failed done done done");
    assert_eq!(subtask(&swarm, "idle")["reason"], "it changed nothing");

    user.write("idle.txt", "Done now");
    host.call("report_host_swarm_complete", closing);
    assert_states(&host.call("inspect_swarm", json!({ "swarm_id": id })), "completed", "done done done done");
}

#[test]
fn a_mistyped_plan_file_starts_nothing() {
    let user = team();
    user.write("my plans/big plan.yaml", "");
    user.write("release.yaml", "");
    for typed in
        ["plan.ymal", "plan.JSON", "plans/next", "release", "my plans", "my plans/big plan.yam", "my plans/b.yaml"]
    {
        assert_has(user.tommy(&["swarm", "run", typed]).fails(1), "there is no plan file");
    }
    assert_eq!(user.json(&["swarm", "list", "--all"]), json!([]));
    for task in ["fix release.yaml", "release.yaml needs a comment", "修复README.md"] {
        assert_eq!(user.json(&["plan", task])["goal"], task);
    }
}
