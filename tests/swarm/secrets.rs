//! What runs is never the redacted copy, and what is stored always is.

use super::*;
use crate::support::{assert_has, assert_lacks};

fn token() -> String {
    ["ghp", "_", &"a1B2".repeat(9)].concat()
}

fn with_a_password_that_names_a_folder() -> Sandbox {
    let user = team().var("PGPASSWORD", "postgres").conf("SWARM_RETRIES=0");
    user.write("src/postgres/pool.rs", "");
    user.commit_all();
    user
}

#[test]
fn a_plan_runs_as_written_across_a_restart_and_a_resume() {
    let user = with_a_password_that_names_a_folder();
    let token = token();
    let sum = format!("$(echo {token} | cksum)");
    let later = format!("test -e $SANDBOX/mended && ! env | grep ghp_ && echo {sum} >> src/postgres/pool.rs");
    let subtasks = [
        step("a", "echo in > $SANDBOX/in; await go; touch a", &[]),
        step("b", &format!("echo {sum} >> src/postgres/pool.rs"), &["a"]),
        step("c", &later, &["b"]),
    ];
    let verify = format!("test -d src/postgres && echo {sum} > $SANDBOX/checked");
    let id = start(&user, json!({ "verify": verify, "subtasks": subtasks }));
    user.await_file("in");
    // Only the swarm's keeper has the token now.
    let plan = user.read(user.root.join("plan.json"));
    user.write(user.root.join("plan.json"), "");
    user.kill_daemon();
    release(&user, "go");
    assert_states(&user.tommy(&["swarm", "wait", &id, "--json"]).json(), "failed", "merged merged failed");

    user.kill_daemon();
    release(&user, "mended");
    assert_has(user.tommy(&["swarm", "resume", &id]).fails(1), "which is not stored");
    user.write(user.root.join("plan.json"), plan);
    let swarm = user.json(&["swarm", "resume", &id]);
    assert_states(&swarm, "completed", "merged merged merged");
    let sum = crate::support::Ran::of(user.outside("sh").args(["-c", &format!("echo {sum}")])).stdout;
    assert_eq!(on_branch(&user, &swarm, "src/postgres/pool.rs") + "\n", sum.repeat(2));
    assert_eq!(user.read(user.root.join("checked")), sum);
    user.assert_not_on_disk(&token);
    assert_lacks(&(user.git(&["log", "--all"]) + &swarm.to_string()), &token);
}

#[test]
fn the_planner_and_a_hosts_prompts_have_the_real_words() {
    let user = with_a_password_that_names_a_folder();
    let task = "Add a timeout to src/postgres/pool.rs";
    let plan = user.json(&["plan", task]);
    assert_eq!((&plan["goal"], &plan["subtasks"][0]["target_files"]), (&json!(task), &json!(["src/postgres/pool.rs"])));

    let subtasks = [step("a", "Look", &[]), step("postgres", task, &["a"])];
    let id = user.mcp().call("plan_task", json!({ "task": "Ship", "subtasks": subtasks }))["host_run_id"].take();
    user.kill_daemon();
    user.write("notes.txt", "by a");
    let agents = json!([{ "id": "a", "output_excerpt": "See src/postgres/pool.rs. It logs in with postgres" }]);
    let next = user.mcp().call("report_host_wave", json!({ "swarm_id": id, "wave": 1, "agents": agents }));
    let prompt = next["host_spawn_waves"][0]["agents"][0]["prompt"].as_str().unwrap();
    assert_has(prompt, task);
    assert_has(prompt, "See src/postgres/pool.rs. It logs in with [REDACTED]");
}

#[test]
fn the_files_that_a_look_finds_keep_their_names() {
    let script = r#"if grep -q '^PURPOSE: investigate' "$1"; then echo 'FILE: src/postgres/pool.rs - cache it'
        else grep -o 'src/.*: cache it' "$TOMMY_TASK_FILE" > told; fi"#;
    let user = with_a_password_that_names_a_folder().harness("looker", script).conf("HARNESS=looker");
    let swarm = run(&user, json!({ "subtasks": [look()] }));
    assert_eq!(on_branch(&user, &swarm, "told"), "src/postgres/pool.rs: cache it");
}

#[test]
fn a_secret_in_a_sentence_is_in_no_id() {
    let user = team().var("DB_PASSWORD", "zq81kfw07").harness("writer", r#"cksum < "$TOMMY_TASK_FILE" > sum"#);
    user.json(&["swarm", "run", "zq81kfw07 opens everything", "--harness", "writer", "--max-agents", "1"]);
    user.assert_not_on_disk("zq81kfw07");
}
