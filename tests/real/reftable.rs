//! Repositories that keep their refs in a reftable, whose HEAD file names no real branch.

use std::{env, fs, os::unix::fs::symlink};

use serde_json::json;

use crate::{
    support::{Sandbox, assert_has},
    team::{WAITING, text},
};

/// With the git of whoever runs the tests, which has to be 2.45 or later.
fn with_reftable(user: Sandbox) -> Sandbox {
    let git = env::split_paths(&env::var_os("PATH").unwrap()).map(|dir| dir.join("git")).find(|git| git.exists());
    symlink(git.expect("git on PATH"), user.root.join("bin/git")).unwrap();
    fs::remove_dir_all(user.project.join(".git")).unwrap();
    user.git(&["init", "-q", "--ref-format=reftable", "-b", "main"]);
    user
}

#[test]
#[ignore = "needs git 2.45"]
fn the_ticket_is_found_in_the_name_of_the_branch() {
    let mut user = with_reftable(Sandbox::new().harness("waiting", WAITING));
    user.write("tommy.yaml", "tommy:\n  version: 1\nproject:\n  key: APP\n");
    user.commit_all();
    user.git(&["switch", "-q", "-c", "feature/APP-12-login"]);
    user.git(&["worktree", "add", "-q", "-b", "app-7", "../linked"]);
    user.git(&["worktree", "add", "-q", "--detach", "../detached"]);
    for (folder, ticket) in [("app", json!("APP-12")), ("linked", json!("APP-7")), ("detached", json!(null))] {
        user.project = user.root.join(folder);
        assert_eq!(user.json(&["run", "carry on", "--harness", "waiting", "--detach"])["ticket"], ticket);
    }
}

#[test]
#[ignore = "needs git 2.45"]
fn a_swarm_does_not_move_a_branch_that_the_user_has_checked_out() {
    let user = with_reftable(Sandbox::new().harness("agent", "read go < $GATE; echo new > new.txt"));
    user.commit_all();
    let plan = json!({ "goal": "One change", "subtasks": [{ "id": "one", "description": "Make the change" }] });
    let plan = user.write(user.root.join("plan.json"), plan.to_string());
    let id = text(&user.json(&["swarm", "run", plan.to_str().unwrap(), "--harness", "agent", "--detach"])["swarm_id"]);
    user.git(&["switch", "-q", &format!("tommy/swarm-{id}")]);
    user.open_gate();
    assert_has(&user.tommy(&["swarm", "wait", &id]).stdout, "is checked out");
    assert_eq!(user.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs git 2.45"]
fn an_isolated_run_shows_its_branch_and_lands() {
    let user = with_reftable(Sandbox::new().harness("agent", "echo new > new.txt"));
    user.write("old.txt", "old\n");
    user.commit_all();
    let id = text(&user.json(&["run", "Add a file", "--harness", "agent", "--isolate"])["id"]);
    assert_has(&text(&user.wait(&id)["branch"]), &id);
    assert_eq!(user.json(&["land", &id])["branch"], "main");
    assert_eq!(user.git(&["show", "main:new.txt"]), "new");
    assert_eq!(user.git(&["status", "--porcelain"]), "");
}
