use nix::sys::signal::Signal;

use super::*;
use crate::{
    support::{Ran, Terminal, assert_has, assert_lacks, eventually, signal},
    team::server::Server,
};

#[test]
fn twelve_subtasks_with_a_diamond_a_shared_file_a_conflict_and_a_failed_gate_end_as_one_passing_branch() {
    let user = team().harness("other", AGENT);
    user.write("test.sh", "! grep -r BROKEN --include='*.txt' .\n");
    user.write("list.txt", "start\n");
    user.commit_all();
    let before = user.git(&["rev-parse", "HEAD"]);
    // Each waits until the other has its worktree, so both start from the same list.txt.
    let rival =
        |id: &str, other: &str| step(id, &format!("touch $SANDBOX/{id}; await {other}; echo {id} >> list.txt"), &[]);
    let owner = |id: &str| with(step(id, &format!("echo {id} >> shared.txt"), &[]), "target_files", ["shared.txt"]);
    let subtasks = [
        rival("x", "y"),
        with(rival("y", "x"), "harness", "other"),
        step("top", "echo top > top.txt; echo 'the answer is 42'", &[]),
        step("left", "cp top.txt left.txt", &["top"]),
        with(step("right", "cp top.txt right.txt", &["top"]), "harness", "other"),
        step("bottom", "cat left.txt right.txt > bottom.txt", &["left", "right"]),
        owner("first"),
        owner("second"),
        step("flaky", "if [ -e flaky.txt ]; then echo fixed; else echo BROKEN; fi > new; mv new flaky.txt", &[]),
        step("mover", "git mv README.md INTRO.md; git commit -qm mine", &[]),
        step("odd/..id *", "echo odd > 'ö dd.txt'", &[]),
        step("last", "cat flaky.txt bottom.txt > last.txt", &["flaky", "bottom", "x", "y"]),
    ];
    let swarm = run(&user, json!({ "verify": "sh test.sh", "subtasks": subtasks }));

    assert_states(&swarm, "completed", ["merged"; 12].join(" ").as_str());
    assert_eq!(on_branch(&user, &swarm, "last.txt"), "fixed\ntop\ntop");
    assert_eq!(on_branch(&user, &swarm, "shared.txt"), "first\nsecond");
    let loser = if on_branch(&user, &swarm, "list.txt") == "start\nx\ny" { "y" } else { "x" };
    assert_eq!(on_branch(&user, &swarm, "list.txt").len(), "start\nx\ny".len());
    assert_has(&prompt(&user, loser, 2), "merge conflict in list.txt");
    assert_has(&prompt(&user, loser, 2), &format!("+{loser}"));
    assert_has(&prompt(&user, "flaky", 2), "flaky.txt:BROKEN");
    assert_eq!(
        (&subtask(&swarm, "flaky")["tier"], &subtask(&swarm, "right")["harness"]),
        (&json!("high"), &json!("other"))
    );
    assert_eq!(runs(&user).split(' ').count(), 12 + 2 + 1, "one id has a space in it");
    for wanted in ["PURPOSE: implement", "NAME: app-left", "GOAL: Ship the feature", "the answer is 42"] {
        assert_has(&prompt(&user, "left", 1), wanted);
    }

    assert_eq!(
        (user.git(&["rev-parse", "HEAD"]), user.git(&["status", "--porcelain", "--ignored"])),
        (before, String::new())
    );
    assert_eq!(
        user.git(&["for-each-ref", "--format=%(refname:short)"]),
        format!("main\n{}", swarm["branch"].as_str().unwrap())
    );
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
    user.json(&["swarm", "merge", &id_of(&swarm)]);
    Ran::of(user.outside("sh").arg("test.sh")).ok();
    assert_eq!(user.read("ö dd.txt") + &user.read("INTRO.md"), "odd\n# App\n");
    assert_eq!(user.git(&["log", "-S", "BROKEN", "--oneline", "--", "*.txt"]), "");
}

#[test]
fn a_subtask_starts_when_its_own_dependencies_have_merged_and_never_over_the_limit() {
    let user = team().var("TOMMY_CFG_WAVE_LIMIT", "2");
    let subtasks = [
        step("slow", "touch $SANDBOX/slow; await go; touch s", &[]),
        step("quick", "await slow; echo q > q", &[]),
        step("next", "echo started > $SANDBOX/next; await go; touch n", &["quick"]),
        step("spare", "touch spare", &["quick"]),
    ];
    let id = start(&user, json!({ "subtasks": subtasks }));
    user.await_file("next");
    assert_states(&user.json(&["swarm", "list"])[0], "running", "running merged running pending");
    release(&user, "go");
    assert_states(&user.json(&["swarm", "wait", &id]), "completed", "merged merged merged merged");
}

#[test]
fn a_failure_is_retried_a_bounded_number_of_times_and_only_its_dependants_are_skipped() {
    let user = team().conf("SWARM_RETRIES=1");
    let subtasks = [
        step("bad", "echo $TOMMY_TIER >> tiers; echo no luck; test -e $SANDBOX/mended", &[]),
        step("child", "touch child", &["bad"]),
        step("grandchild", "touch grandchild", &["child"]),
        with(step("neighbour", "touch neighbour", &[]), "after", ["bad"]),
    ];
    let ran = user.tommy(&["swarm", "run", &plan_file(&user, json!({ "subtasks": subtasks }))]);
    assert_has(ran.fails(1), "nothing verifies the work");
    for wanted in ["1 merged, 1 failed, 2 skipped", "Cost: unknown", "Unmerged work on bad", "tommy swarm resume"] {
        assert_has(&ran.stdout, wanted);
    }
    assert_eq!(runs(&user), "bad bad neighbour");
    assert_has(&prompt(&user, "bad", 2), "no luck");

    release(&user, "mended");
    let swarm = user.json(&["swarm", "resume", &id_of(&user.json(&["swarm", "list", "--all"])[0])]);
    assert_states(&swarm, "completed", "merged merged merged merged");
    assert_eq!(
        (&*runs(&user), &*on_branch(&user, &swarm, "tiers")),
        ("bad bad bad child grandchild neighbour", "low\nhigh\nhigh")
    );
}

#[test]
fn a_spent_budget_starts_nothing_new() {
    let user = team();
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "touch a", &[]), step("b", "touch b", &["a"])] }));
    let swarm = user.tommy(&["swarm", "run", &plan, "--budget", "0.000001", "--json"]).json();
    assert_states(&swarm, "failed", "merged skipped");
    assert_has(swarm["reason"].as_str().unwrap(), "budget");
    assert_states(&user.json(&["swarm", "resume", &id_of(&swarm), "--budget", "5"]), "completed", "merged merged");
    assert_eq!(runs(&user), "a b");
    assert_has(user.tommy(&["swarm", "run", &plan, "--budget=-1"]).fails(2), "US dollars");
}

#[test]
fn a_look_changes_nothing_and_its_findings_become_the_plan() {
    let script = r#"if grep -q '^PURPOSE: investigate' "$1"; then echo oops > stray; echo 'FILE: slow.py - cache it'; echo 'FILE: ../x.py'
        else grep -o 'slow.py: cache it' "$TOMMY_TASK_FILE" > slow.py; fi"#;
    let user = team().harness("looker", script).conf("HARNESS=looker");
    user.write("slow.py", "");
    user.commit_all();
    let swarm = run(&user, json!({ "subtasks": [look()] }));
    assert_states(&swarm, "completed", "done merged");
    assert_eq!(
        (&*files_on_branch(&user, &swarm), &*on_branch(&user, &swarm, "slow.py")),
        ("README.md slow.py", "slow.py: cache it")
    );
}

#[test]
fn protected_files_and_the_projects_rules_stop_a_merge() {
    let user = team();
    user.write("tommy.yaml", "tommy: {version: 1}\nmerge_gate: true\n");
    user.commit_all();
    user.tommy(&["corpus", "add", "Never call unwrap", "--forbid", "unwrap", "--in", "*.rs"]).ok();
    let subtasks = [
        step("trespass", "echo ok > a; [ $TRY = 2 ] || echo mine > README.md", &[]),
        step("breach", "if [ $TRY = 1 ]; then echo 'x.unwrap()'; else echo 'x?'; fi > b.rs", &[]),
    ];
    let swarm = run(&user, json!({ "do_not_touch": "README.md", "subtasks": subtasks }));
    assert_states(&swarm, "completed", "merged merged");
    assert_eq!((&*on_branch(&user, &swarm, "README.md"), &*on_branch(&user, &swarm, "b.rs")), ("# App", "x?"));
    assert_has(&prompt(&user, "trespass", 2), "it changed README.md");
    assert_has(&prompt(&user, "breach", 2), "b.rs: x.unwrap()");
}

#[test]
fn a_swarm_holds_its_ticket_for_all_its_agents() {
    let user = team();
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "echo in > $SANDBOX/in; await go; touch a", &[])] }));
    let id = id_of(&user.json(&["swarm", "run", &plan, "--ticket", "APP-7", "--detach"]));
    user.await_file("in");
    assert_has(user.tommy(&["swarm", "run", &plan, "--ticket", "APP-7"]).fails(75), "APP-7");
    assert_eq!(user.git(&["branch", "--list", "tommy/*"]).lines().count(), 1);
    release(&user, "go");
    assert_states(&user.json(&["swarm", "wait", &id]), "completed", "merged");
    user.tommy(&["lease", "acquire", "APP-7"]).ok();
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_made() {
    let user = team();
    let plan = plan_file(&user, json!({ "subtasks": [with(step("a", "true", &[]), "harness", "nonesuch")] }));
    assert_has(&user.tommy(&["swarm", "run", &plan]).stderr, "nonesuch");
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "true", &[])] }));
    assert_has(user.tommy_in(&user.repository("new"), &["swarm", "run", &plan]).fails(2), "no commit");
    assert_has(user.tommy_in(&user.home, &["swarm", "run", &plan]).fails(2), "git init");
    user.write("tommy.yaml", "merge_gate: [");
    assert_has(user.tommy(&["swarm", "run", &plan]).fails(1), "error: ");
    std::fs::remove_file(user.project.join("tommy.yaml")).unwrap();
    crate::routing::alter(
        &user,
        "CREATE TRIGGER full BEFORE INSERT ON swarms BEGIN SELECT raise(FAIL, 'no room'); END; UPDATE projects SET id = id",
    );
    assert_has(user.tommy(&["swarm", "run", &plan]).fails(1), "no room");
    user.mcp().refused("plan_task", json!({ "task": "Fix README.md" }));
    for folder in [user.paths().sessions(), user.paths().worktrees()] {
        assert_eq!(folder.read_dir().into_iter().flatten().count(), 0, "{}", folder.display());
    }
    assert_has(user.tommy(&["swarm", "status", "12345678"]).fails(1), "there is no swarm");
    assert_eq!(
        (user.json(&["swarm", "list", "--all"]), user.git(&["branch", "--list", "tommy/*"])),
        (json!([]), String::new())
    );
}

#[test]
fn an_interrupt_cancels_the_swarm() {
    let user = team();
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "await never", &[])] }));
    let mut command = user.command(&["swarm", "run", &plan, "--json"]);
    let log = std::fs::File::create(user.root.join("progress")).unwrap();
    let child = command.stdout(std::process::Stdio::piped()).stderr(log).spawn().unwrap();
    eventually("progress", || user.read(user.root.join("progress")).contains("running   a on agent").then_some(()));
    signal(child.id() as i32, Signal::SIGINT);
    assert_states(&Ran::finish(child).json(), "cancelled", "cancelled");
    assert_eq!(user.json(&["ps"]), json!([]));
}

#[test]
fn a_terminal_shows_live_progress() {
    let user = team().var("TERM", "xterm");
    let plan = plan_file(
        &user,
        json!({ "subtasks": [step("one", "touch a", &[]), step("two", "await go; touch b", &["one"])] }),
    );
    let mut terminal = Terminal::open(&mut user.command(&["swarm", "run", &plan]));
    terminal.expect("1/2 two");
    release(&user, "go");
    terminal.expect("2 merged");
}

#[test]
fn secrets_reach_neither_the_store_nor_a_commit_message() {
    let secret = ["ghp", "_", &"a1B2".repeat(9)].concat();
    let user = team();
    let swarm = run(&user, json!({ "subtasks": [step("a", &format!("touch a # {secret}"), &[])] }));
    assert_states(&swarm, "completed", "merged");
    user.assert_not_on_disk(&secret);
    assert_lacks(&user.git(&["log", "--all"]), &secret);
}

#[test]
fn nothing_merges_under_an_unconfirmed_lease_and_the_work_waits() {
    let server = Server::closed();
    let user = server.user().harness("agent", AGENT).conf("HARNESS=agent\nLEASE_TTL=1");
    user.write("tommy.yaml", "tommy: {version: 1}\nproject: {key: APP}\n");
    user.commit_all();
    let swarm = user.tommy(&["swarm", "run", "touch a # for APP-2", "--json"]).json();
    assert_has(swarm["reason"].as_str().unwrap(), "the lease on APP-2 is not confirmed");
    assert_eq!(files_on_branch(&user, &swarm), "tommy.yaml");
    server.open();
    let user = user.conf("LEASE_TTL=300");
    assert_states(&user.json(&["swarm", "resume", &id_of(&swarm)]), "completed", "merged");
    assert_eq!(runs(&user).split(' ').count(), 1);
}

#[test]
fn an_agent_that_waits_for_a_person_is_shown_with_the_way_to_answer() {
    let asks = r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT
        echo "{\"type\": \"question\", \"text\": \"Which colour?\"}" >&3; read -r answer <&3; touch a'"#;
    let user = team();
    let id = start(&user, json!({ "subtasks": [step("a", asks, &[])] }));
    let mut terminal = Terminal::open(&mut user.command(&["swarm", "wait", &id]));
    terminal.expect("blocked   a: asks: Which colour? (tommy steer");
    let status = user.json(&["swarm", "status", &id]);
    user.json(&["steer", subtask(&status, "a")["sessions"][0].as_str().unwrap(), "answer", "blue"]);
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn a_step_writes_only_the_subtask_that_it_moves() {
    let user = team();
    let subtasks = [
        step("a", "echo in > $SANDBOX/in; await go; touch a", &[]),
        step("b", "await never", &["a"]),
        step("c", "true", &["b"]),
    ];
    let id = start(&user, json!({ "subtasks": subtasks }));
    user.await_file("in");
    // If the row of the waiting subtask is written again, this mark goes.
    let mark = "UPDATE swarm_parts SET item = json_set(item, '$.reason', 'mark') WHERE list = 'tasks' AND place = 2";
    crate::routing::alter(&user, mark);
    release(&user, "go");
    let status =
        || Some(user.json(&["swarm", "status", &id])).filter(|swarm| subtask(swarm, "b")["state"] == "running");
    assert_eq!(subtask(&crate::support::eventually("b to start", status), "c")["reason"], "mark");
}
