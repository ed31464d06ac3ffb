use super::*;
use crate::support::{assert_has, assert_lacks};

#[test]
fn a_worktree_is_set_up_from_head_and_its_setup_files_are_never_committed() {
    let user = team();
    user.write(".gitignore", ".env\ndeps/\n");
    user.write("lock", "old\n");
    trust(
        &user,
        "tommy:\n  version: 1\n  copy: [.env, local.cfg]\n  verify: test -e deps/lib -a -e .env\n  \
         setup: mkdir deps && touch deps/lib stamp && echo new > lock\n",
    );
    user.write(".env", "PORT=1\n");
    user.write("local.cfg", "not even ignored\n");
    user.write("README.md", "uncommitted\n");
    let work =
        "cat .env local.cfg README.md > seen; ls deps stamp >> seen; rm .gitignore; git add -Af; git commit -qm all";
    let ran = user.tommy(&["swarm", "run", &plan_file(&user, json!({ "subtasks": [step("a", work, &[])] })), "--json"]);
    assert_has(&ran.stderr, "the checkout is dirty");
    let swarm = ran.json();
    assert_states(&swarm, "completed", "merged");
    assert_eq!(swarm["verify_report"]["verdict"], "pass");
    assert_eq!(on_branch(&user, &swarm, "seen"), "PORT=1\nnot even ignored\n# App\nstamp\n\ndeps:\nlib");
    assert_eq!(
        (&*files_on_branch(&user, &swarm), &*on_branch(&user, &swarm, "lock")),
        ("README.md lock seen tommy.yaml", "old")
    );
    assert_lacks(&user.git(&["log", "--all", "--name-only", "--format="]), ".env");
    assert_eq!(user.read("README.md"), "uncommitted\n");
}

#[test]
fn cancelling_and_cleaning_lose_no_work_and_touch_nobody_elses() {
    let user = team();
    user.git(&["worktree", "add", "-q", "-b", "mine", "../mine"]);
    user.git(&["worktree", "add", "-q", "-b", "away", "../away"]);
    std::fs::rename(user.root.join("away"), user.root.join("unplugged")).unwrap();
    let work =
        "echo c > committed; git add committed; git commit -qm 'by the agent'; echo e >> README.md; echo u > untracked
        echo in > $SANDBOX/in; await never";
    let id = start(&user, json!({ "subtasks": [step("a", work, &[]), step("b", "true", &["a"])] }));
    user.await_file("in");
    assert_has(user.tommy(&["swarm", "clean", &id]).fails(1), "still running");
    let swarm = user.json(&["swarm", "cancel", &id]);
    assert_states(&swarm, "cancelled", "cancelled cancelled");
    user.kill_daemon();
    let saved = subtask(&swarm, "a")["saved_work"].as_str().unwrap();
    assert_eq!(user.json(&["swarm", "clean", &id])["kept"], json!([saved]));

    user.git(&["gc", "-q", "--prune=now"]);
    let files = ["committed", "README.md", "untracked"].map(|path| user.git(&["show", &format!("{saved}:{path}")]));
    assert_eq!(files, ["c", "# App\ne", "u"]);
    assert_has(&user.git(&["log", saved]), "by the agent");
    user.json(&["swarm", "clean", &id, "--force"]);
    assert_eq!(user.git(&["for-each-ref", "--format=%(refname:short)"]), "away\nmain\nmine");
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 3);
}

#[test]
fn sixteen_subtasks_start_together_from_a_remote_tracking_branch_and_leave_no_stray_branch() {
    let mut user = team().var("TOMMY_CFG_WAVE_LIMIT", "16").conf("SWARM_RETRIES=0");
    user.git(&["clone", "-q", ".", "../clone"]);
    user.project = user.root.join("clone");
    user.git(&["config", "branch.autoSetupMerge", "always"]);
    let meet = "[ $(wc -l < $SANDBOX/runs) -ge 16 ] && touch $SANDBOX/all; await all; touch f$ID; [ $ID != 3 ]";
    let subtasks: Vec<Value> = (0..16).map(|id| step(&id.to_string(), meet, &[])).collect();
    let swarm = run(&user, json!({ "subtasks": subtasks }));
    assert_eq!(swarm["counters"], json!({ "merged": 15, "failed": 1 }), "{swarm:#}");
    assert_eq!(
        user.git(&["branch", "--format=%(refname:short)"]),
        format!("main\n{}", swarm["branch"].as_str().unwrap())
    );
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn work_that_git_cannot_take_is_kept_as_files() {
    let user = team();
    let swarm = run(&user, json!({ "subtasks": [step("a", "git init -q inner; echo precious > inner/file", &[])] }));
    assert_states(&swarm, "failed", "failed");
    let reason = subtask(&swarm, "a")["reason"].as_str().unwrap();
    let kept = reason.split("kept in ").nth(1).unwrap().split(": ").next().unwrap();
    user.json(&["swarm", "clean", &id_of(&swarm)]);
    assert_eq!(user.read(format!("{kept}/inner/file")), "precious\n");
}

#[test]
fn merging_changes_the_checkout_wholly_or_not_at_all() {
    let user = team();
    std::fs::remove_file(user.home.join(".gitconfig")).unwrap();
    let id = id_of(&run(&user, json!({ "subtasks": [step("a", "echo swarm > README.md; touch new", &[])] })));
    user.write(
        user.home.join(".gitconfig"),
        "[user]\nname = Test\nemail = test@example.invalid\n[merge]\nautoStash = true\n",
    );
    user.write("README.md", "mine\n");
    assert_has(user.tommy(&["swarm", "merge", &id]).fails(1), "README.md");
    assert_eq!(user.git(&["status", "--porcelain"]), " M README.md");
    user.commit_all();
    assert_has(user.tommy(&["swarm", "merge", &id]).fails(1), "conflicts with your commits in README.md");
    assert_eq!((&*user.git(&["status", "--porcelain"]), &*user.read("README.md")), ("", "mine\n"));

    user.write("README.md", "# App\n");
    user.write("other", "");
    user.commit_all();
    user.write("other", "uncommitted\n");
    assert!(user.json(&["swarm", "merge", &id])["merged_commit"].is_string());
    assert_eq!(user.read("README.md") + &user.read("other"), "swarm\nuncommitted\n");
    assert!(user.json(&["swarm", "merge", &id])["merged_commit"].is_null());
    assert_eq!(user.json(&["swarm", "clean", &id])["removed"], json!([format!("refs/heads/tommy/swarm-{id}")]));
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_not_moved_under_them() {
    let user = team();
    let id = start(&user, json!({ "subtasks": [step("a", "await go; touch a", &[])] }));
    user.git(&["switch", "-q", &format!("tommy/swarm-{id}")]);
    release(&user, "go");
    assert_has(&user.tommy(&["swarm", "wait", &id]).stdout, "is checked out");
    assert_eq!(user.git(&["status", "--porcelain"]), "");
    user.git(&["switch", "-q", "main"]);
    assert_states(&user.json(&["swarm", "resume", &id]), "completed", "merged");
    assert_eq!(runs(&user), "a");
}

#[test]
fn ids_goals_tickets_and_file_names_stay_text_in_git() {
    let user = team().conf("SWARM_RETRIES=1");
    let ids = ["--force", "../../heads/main", "a b~^:?*[@{1}.lock"];
    // Its first try fails, so that its work also goes through a saved ref and back into a worktree.
    let script = "--help 2> /dev/null\ntouch -- \"--all$TRY\" ':(top)*' \"$(echo \"$ID\" | cksum)\"; [ $TRY = 2 ]";
    let subtasks = ids.map(|id| step(id, script, &[]));
    let plan = json!({ "goal": "--amend $(touch ran)", "do_not_touch": ["--all1"], "subtasks": subtasks });
    let plan = user.write(user.root.join("plan.json"), plan.to_string());
    let swarm = user.json(&["swarm", "run", plan.to_str().unwrap(), "--ticket=--x'; DROP TABLE leases; $(touch ran)"]);
    assert_states(&swarm, "completed", "merged merged merged");
    user.commit_all();
    user.json(&["swarm", "merge", &id_of(&swarm)]);

    let log = user.git(&["log", "--format=%B"]);
    ids.iter().for_each(|id| assert_has(&log, &format!("Tommy-Subtask: {id}\n")));
    assert_has(&log, "\n--amend $(touch ran)\n");
    let is_there = ["--all1", "--all2", ":(top)*", "ran"].map(|name| user.project.join(name).exists());
    assert_eq!(is_there, [false, true, true, false]);
    assert_eq!(
        user.git(&["for-each-ref", "--format=%(refname:short)"]),
        format!("main\ntommy/swarm-{}", id_of(&swarm))
    );
}
