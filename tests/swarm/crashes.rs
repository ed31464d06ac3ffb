use nix::sys::signal::Signal;

use super::*;
use crate::support::{assert_has, eventually, is_alive, signal};

fn chain() -> Value {
    let shared =
        |id: &str, needs: &[&str]| with(step(id, &format!("echo {id} >> log.txt"), needs), "target_files", ["log.txt"]);
    let subtasks = [shared("a", &[]), step("b", "echo b >> b.txt", &[]), shared("c", &["b"])];
    json!({ "verify": "git status --short", "subtasks": subtasks })
}

#[track_caller]
fn assert_finished_once(user: &Sandbox, id: &str) {
    let swarm = user.json(&["swarm", "resume", id]);
    assert_states(&swarm, "completed", "merged merged merged");
    let tree = [files_on_branch(user, &swarm), on_branch(user, &swarm, "log.txt"), on_branch(user, &swarm, "b.txt")];
    assert_eq!(tree, ["README.md b.txt log.txt", "a\nc", "b"]);
    assert_eq!(runs(user), "a b c");
    assert_eq!(user.git(&["rev-list", "--count", &format!("main..{}", swarm["branch"].as_str().unwrap())]), "3");
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
}

/// Every step of a swarm lies between two git commands. This git kills the daemon that runs it, before and after
/// each kind of command that writes, and does so anew after every merge.
#[test]
fn killing_the_daemon_around_every_git_command_changes_nothing() {
    let user = team();
    let real = crate::support::Ran::of(user.outside("sh").args(["-c", "command -v git"])).ok().trim().to_owned();
    let script = r#"
        [ "$1" = -C ] && [ -e "$SANDBOX/armed" ] || exec REAL "$@"
        case $3 in worktree|reset|read-tree|update-index|update-ref|commit-tree|merge-tree) ;; *) exec REAL "$@" ;; esac
        point=$3-$(REAL -C "$SANDBOX/app" rev-list --count --branches)-$(echo "$4" | grep -c refs/heads)
        mkdir "$SANDBOX/armed/before-$point" 2>/dev/null && { kill -9 $PPID; exit 1; }
        REAL "$@"; code=$?
        mkdir "$SANDBOX/armed/after-$point" 2>/dev/null && kill -9 $PPID
        exit $code"#;
    user.program("git", &script.replace("REAL", &real));
    let mut plan = chain();
    plan["subtasks"][0]["description"] = "await armed; echo a >> log.txt".into();
    plan["subtasks"][1]["description"] = "await armed; echo b >> b.txt".into();
    let id = start(&user, plan);
    std::fs::create_dir(user.root.join("armed")).unwrap();
    let (mut kills, mut is_running) = (0, true);
    while is_running {
        (kills, is_running) = eventually("another kill, or the swarm's end", || {
            let status = user.tommy(&["swarm", "status", &id, "--json"]);
            let is_running = status.code != 0 || status.json()["state"] == "running";
            let so_far = std::fs::read_dir(user.root.join("armed")).unwrap().count();
            (so_far > kills || !is_running).then_some((so_far, is_running))
        });
    }
    assert!(kills >= 24, "only {kills} kills");
    std::fs::remove_file(user.root.join("bin/git")).unwrap();
    assert_finished_once(&user, &id);
}

#[test]
fn killing_the_daemon_at_random_moments_changes_nothing() {
    let (user, mut random) = (team(), fastrand::Rng::with_seed(7));
    let id = start(&user, chain());
    for _ in 0..6 {
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..120)));
        user.kill_daemon();
    }
    assert_finished_once(&user, &id);
}

#[test]
fn resuming_a_running_or_completed_swarm_is_harmless() {
    let user = team();
    let mut plan = chain();
    plan["subtasks"][0]["description"] = "echo in > $SANDBOX/in; await go; echo a >> log.txt".into();
    let id = start(&user, plan);
    user.await_file("in");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(user.json(&["swarm", "resume", &id, "--detach"])["state"], "running"));
        }
    });
    release(&user, "go");
    assert_finished_once(&user, &id);
    assert_finished_once(&user, &id);
}

/// As after a power cut: the daemon, every keeper and the agent die together.
fn interrupt_everything(user: &Sandbox) -> String {
    let work = "echo draft >> draft.txt; [ $TRY = 2 ] || { echo $$ > $SANDBOX/agent; await never; }";
    let id = start(user, json!({ "subtasks": [step("a", "touch a", &[]), step("b", work, &["a"])] }));
    let agent: i32 = user.await_file("agent").parse().unwrap();
    let sockets = std::fs::read_dir(user.paths().socket_dir()).unwrap().flatten().map(|entry| entry.path());
    let owner = |socket| tommy_proto::peer::same_user(&std::os::unix::net::UnixStream::connect(socket).ok()?).ok();
    let pids: Vec<i32> = sockets.filter_map(owner).chain([agent]).collect();
    for sent in [Signal::SIGSTOP, Signal::SIGKILL] {
        pids.iter().for_each(|&pid| _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), sent));
    }
    eventually("all of them to die", || (!pids.iter().any(|&pid| is_alive(pid))).then_some(()));
    let swarm = user.tommy(&["swarm", "wait", &id, "--json"]).json();
    assert_has(swarm["reason"].as_str().unwrap(), "interrupted");
    id
}

#[test]
fn after_a_power_cut_a_resume_goes_on_from_the_files_that_were_left() {
    let user = team();
    let swarm = user.json(&["swarm", "resume", &interrupt_everything(&user)]);
    assert_states(&swarm, "completed", "merged merged");
    assert_eq!((&*runs(&user), &*on_branch(&user, &swarm, "draft.txt")), ("a b b", "draft\ndraft"));
    assert_eq!(subtask(&swarm, "b")["tier"], "low", "a lost attempt is no reason to escalate");
}

#[test]
fn cleaning_up_after_a_power_cut_saves_the_work_first() {
    let user = team();
    let id = interrupt_everything(&user);
    user.json(&["swarm", "clean", &id]);
    let saved = subtask(&user.json(&["swarm", "status", &id]), "b")["saved_work"].as_str().unwrap().to_owned();
    assert_eq!(user.git(&["show", &format!("{saved}:draft.txt")]), "draft");
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_daemon_that_is_stopped_on_purpose_picks_the_swarm_up_again() {
    let user = team();
    let mut plan = chain();
    plan["subtasks"][0]["description"] = "echo in > $SANDBOX/in; await go; echo a >> log.txt".into();
    let id = start(&user, plan);
    user.await_file("in");
    let daemon = user.daemon_pid();
    signal(daemon, Signal::SIGTERM);
    eventually("the daemon to stop", || (!is_alive(daemon)).then_some(()));
    release(&user, "go");
    assert_eq!(user.json(&["swarm", "wait", &id])["state"], "completed");
    assert_finished_once(&user, &id);
}

fn kill_keeper_of(user: &Sandbox, id: &str) {
    let socket = std::os::unix::net::UnixStream::connect(user.paths().keeper_socket(&id.parse().unwrap())).unwrap();
    let keeper = tommy_proto::peer::same_user(&socket).unwrap();
    signal(keeper, Signal::SIGKILL);
    eventually("the keeper to die", || (!is_alive(keeper)).then_some(()));
}

#[test]
fn a_check_does_not_outlive_the_killed_keeper_of_its_swarm() {
    let user = team();
    let verify = "[ -e $SANDBOX/check ] || { echo $$ > $SANDBOX/check; exec sleep 600; }";
    let id = start(&user, json!({ "verify": verify, "subtasks": [step("a", "touch a", &[])] }));
    let check: i32 = user.await_file("check").parse().unwrap();
    kill_keeper_of(&user, &id);
    user.tommy(&["swarm", "wait", &id]).fails(1);
    let has_outlived = is_alive(check);
    if has_outlived {
        signal(check, Signal::SIGKILL);
    }
    assert!(!has_outlived);
    assert_states(&user.json(&["swarm", "resume", &id]), "completed", "merged");
}

#[test]
fn a_swarm_whose_lease_went_with_its_keeper_merges_nothing_until_it_is_resumed() {
    let user = team();
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "echo in > $SANDBOX/in; await go; touch a", &[])] }));
    let id = id_of(&user.json(&["swarm", "run", &plan, "--ticket", "APP-1", "--detach"]));
    user.await_file("in");
    kill_keeper_of(&user, &id);
    release(&user, "go");
    assert_eq!(files_on_branch(&user, &user.tommy(&["swarm", "wait", &id, "--json"]).json()), "README.md");
    assert_states(&user.json(&["swarm", "resume", &id]), "completed", "merged");
    assert_eq!(runs(&user), "a");
}
