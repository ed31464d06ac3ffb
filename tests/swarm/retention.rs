use super::*;
use crate::{
    routing::alter,
    support::{assert_has, eventually},
};

fn is_known(user: &Sandbox, id: &str) -> bool {
    user.tommy(&["swarm", "status", id]).code == 0
}

/// Makes every swarm so far long finished, and starts another on the next daemon's first day.
fn let_a_month_pass(user: &Sandbox) -> String {
    alter(user, "UPDATE swarms SET updated_at = updated_at - 31 * 86400000");
    user.kill_daemon();
    id_of(&run(user, json!({ "subtasks": [step("new", "true", &[])] })))
}

#[test]
fn old_swarms_are_forgotten_unless_they_hold_work_that_is_nowhere_else() {
    let user = team().conf("SWARM_RETRIES=0");
    let swarm_of = |script: &str| run(&user, json!({ "subtasks": [step("a", script, &[])] }));
    let unmerged = swarm_of("echo 1 > unmerged");
    let failed = swarm_of("echo 2 > draft; exit 1");
    let set_aside = id_of(&swarm_of("git init -q inner; echo 3 > inner/file"));
    let open_run = user.mcp().call("plan_task", json!({ "task": "Ship", "subtasks": [step("a", "x", &[])] }));
    let merged = id_of(&swarm_of("touch merged"));
    user.json(&["swarm", "merge", &merged]);
    let leftover = user.paths().worktrees().join(&merged).join(format!("{merged}-gate"));
    user.git(&["worktree", "add", "-q", "--detach", leftover.to_str().unwrap()]);

    // The sweep takes the oldest first, so it has passed over the others by now.
    let recent = let_a_month_pass(&user);
    eventually("the merged swarm to be forgotten", || (!is_known(&user, &merged)).then_some(()));
    assert!(!is_known(&user, open_run["host_run_id"].as_str().unwrap()));
    assert!(!user.paths().worktrees().join(&merged).exists() && !user.paths().sessions().join(&merged).exists());
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
    assert_has(&user.git(&["branch"]), &merged);

    assert!([id_of(&unmerged), id_of(&failed), set_aside.clone(), recent].iter().all(|id| is_known(&user, id)));
    assert_eq!(on_branch(&user, &unmerged, "unmerged"), "1");
    let saved = subtask(&failed, "a")["saved_work"].as_str().unwrap();
    assert_eq!(user.git(&["show", &format!("{saved}:draft")]), "2");
    let kept = user.paths().worktrees().join(format!("{set_aside}/kept-{set_aside}-1-1/inner/file"));
    assert_eq!(user.read(kept), "3\n");

    user.git(&["merge", "-q", "--no-edit", saved]);
    let_a_month_pass(&user);
    eventually("the failed swarm to be forgotten", || (!is_known(&user, &id_of(&failed))).then_some(()));
    assert_eq!(user.git(&["for-each-ref", "refs/tommy"]), "");
}
