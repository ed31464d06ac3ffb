use std::{fs, os::unix::fs::PermissionsExt};

use super::{Agent, NOTHING, POEM, project, project_with};
use crate::support::{Ran, assert_has};

#[test]
fn each_way_of_starting_gets_its_own_worktree_branch_and_ports() {
    let user = project();
    let script = "echo $TOMMY_PORT $TOMMY_PORT_LAST > ports; echo more >> poem.txt";
    let plain = Agent::start(&user, &["--isolate"]);
    let alias = Agent::start(&user, &["--isolate", "agent"]);
    plain.turn(script);
    alias.turn(script);
    let headless = Agent::run(&user, &["--isolate"], script);
    let mut ranges = Vec::new();
    for agent in [&plain, &alias, &headless] {
        let workdir = agent.workdir();
        assert_eq!(agent.row()["branch"], format!("tommy/{}", agent.id));
        assert_eq!(user.git(&["-C", workdir.to_str().unwrap(), "branch", "--show-current"]), agent.row()["branch"]);
        assert_eq!(agent.diff(&[]), ["poem.txt +1 -0", "ports +1 -0"]);
        let ports = user.read(workdir.join("ports"));
        ranges.push(ports.split_whitespace().map(|port| port.parse().unwrap()).collect::<Vec<u16>>());
        let mode = |root: &std::path::Path| fs::metadata(root.join("src/lib.txt")).unwrap().permissions().mode();
        assert_eq!(mode(&workdir), mode(&user.project));
    }
    ranges.sort();
    assert!(ranges.windows(2).all(|pair| pair[0][0] < pair[0][1] && pair[0][1] < pair[1][0]), "{ranges:?}");
    assert_eq!((user.read("poem.txt").as_str(), user.git(&["status", "--porcelain"]).as_str()), (POEM, ""));
}

#[test]
fn a_worktree_is_ready_to_run_and_what_made_it_so_is_not_the_agents_work() {
    let user = project_with("setup: echo $TOMMY_PORT > port.txt; echo generated >> src/lib.txt\ncopy: [local.cfg]");
    user.write(".worktreeinclude", "\u{feff}.env\r\n# Keys\r\n*.pem\r\nnotes.txt\r\n");
    user.write(".gitignore", "build/\n.env\n*.pem\nnode_modules/\n");
    user.commit_all();
    for file in [".env", "src/.env", "keys/deep/é.pem", "build/signing.pem", "local.cfg"] {
        user.write(file, "private\n");
    }
    let not_copied = ["notes.txt", "build/output", "node_modules/package/.env"];
    not_copied.iter().for_each(|file| drop(user.write(file, "other\n")));
    let agent = Agent::start(&user, &["--isolate"]);
    assert_eq!(
        agent.does("cat .env src/.env keys/deep/é.pem build/signing.pem local.cfg | uniq -c").trim(),
        "5 private"
    );
    assert_eq!(agent.does("cat port.txt"), agent.does("echo $TOMMY_PORT"));
    assert!(not_copied.iter().all(|file| !agent.workdir().join(file).exists()));
    assert_has(&agent.does("cat $TOMMY_PROMPT_FILE"), "a git worktree of your own");
    agent.turn("echo new > new.txt");
    assert_eq!(agent.diff(&[]), ["new.txt +1 -0"]);
}

#[test]
fn a_launch_that_cannot_be_isolated_says_why_and_leaves_nothing() {
    let user = project_with("setup: echo no such package; exit 3").conf("ISOLATE=on");
    for args in [&["run", "touch ran"][..], &["--detach", "agent"], &["agent"]] {
        assert_has(user.tommy(args).fails(1), "tommy.setup exited with 3 in the new worktree: no such package");
    }
    assert_eq!(user.git(&["branch", "--format=%(refname:short)"]), "main");
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(user.json(&["ps", "--all"]), serde_json::json!([]));

    let empty = user.repository("empty");
    assert_has(user.tommy_in(&empty, &["run", "--isolate", "true"]).fails(2), "has no commit yet");
    assert_has(user.tommy_in(&user.home, &["run", "--isolate", "true"]).fails(2), "is not in a git repository");
    for dir in [&empty, &user.home] {
        user.tommy_in(dir, &["run", "touch ran"]).ok();
        assert!(dir.join("ran").exists());
    }
}

#[test]
fn auto_isolates_only_while_another_session_is_in_the_checkout() {
    let user = project().conf("ISOLATE=auto");
    let agents: Vec<Agent> = std::thread::scope(|threads| {
        let launches = [(); 3].map(|()| threads.spawn(|| user.json(&["--detach"])));
        launches.map(|launch| Agent::of(&user, &launch.join().unwrap())).into()
    });
    let in_checkout: Vec<&Agent> = agents.iter().filter(|agent| agent.workdir() == user.project).collect();
    assert_eq!(in_checkout.len(), 1);
    assert_eq!(in_checkout[0].row()["branch"], "main");
    assert_eq!(Agent::run(&user, &["--no-isolate"], "true").workdir(), user.project);
    // An agent expects what it dispatches in its own folder.
    in_checkout[0].does("$TOMMY run 'touch dispatched'");
    assert!(user.project.join("dispatched").exists());
    in_checkout[0].stop();
    assert_eq!(Agent::run(&user, &[], "true").workdir(), user.project);
}

#[test]
fn an_isolated_run_starts_and_is_checked_in_the_same_subfolder_and_resumes_there() {
    let user = project();
    user.write("poem.txt", "uncommitted\n");
    let args = ["run", "--isolate", "--json", "echo one > made", "--verify", "test -e made && test $TOMMY_PORT"];
    let ran = user.tommy_in(&user.project.join("src"), &args);
    assert_has(&ran.stderr, "without your uncommitted changes");
    assert_eq!(ran.json()["check"]["state"], "passed");
    let first = Agent::of(&user, &ran.json());
    let second = Agent::of(&user, &user.json(&["resume", &first.id, "echo two >> made"]));
    assert_eq!((second.workdir(), &second.row()["branch"]), (first.workdir(), &first.row()["branch"]));
    assert_eq!(second.diff(&[]), ["src/made +2 -0"]);

    user.json(&["clean", &second.id]);
    let third = Agent::of(&user, &user.json(&["resume", &second.id, "echo three > made"]));
    assert_eq!(third.workdir(), first.workdir());
    assert_eq!(third.diff(&[]), ["src/made +1 -0"]);
    assert!(!user.project.join("src/made").exists());
}

#[test]
fn a_worktree_that_the_harness_made_is_followed_and_one_that_it_visits_is_not() {
    let user = project();
    let users_own = user.root.join("users-own");
    user.git(&["worktree", "add", "-q", "-b", "other", users_own.to_str().unwrap()]);
    Ran::of(user.outside("touch").args(["-t", "202001010000", ".git/worktrees/users-own/commondir"])).ok();
    let agent = Agent::start(&user, &[]);
    agent.turn("cd ../users-own");
    assert_eq!(agent.workdir(), user.project);

    agent.turn(
        "cd ../app; git worktree add -q -b worktree-fix .claude/worktrees/fix; cd .claude/worktrees/fix
         echo fixed > src/lib.txt; git commit -qam Fix; echo more >> poem.txt",
    );
    assert_eq!(agent.workdir(), user.project.join(".claude/worktrees/fix"));
    assert_eq!(agent.row()["branch"], "worktree-fix");
    assert_eq!(agent.diff(&[]), ["poem.txt +1 -0", "src/lib.txt +1 -1"]);
    assert_eq!(agent.undo(&[]), ["poem.txt", "src/lib.txt"]);
    assert_eq!(agent.diff(&[]), NOTHING);

    agent.does("cd $SANDBOX/app; git worktree remove --force .claude/worktrees/fix");
    agent.turn("echo back > back.txt");
    assert_eq!((agent.workdir(), agent.diff(&[])), (user.project.clone(), vec!["back.txt +1 -0".to_owned()]));
}

#[test]
fn a_harness_that_starts_in_an_earlier_sessions_worktree_takes_it_over() {
    let user = project();
    let earlier = Agent::run(&user, &["--isolate"], "echo one > one.txt");
    let agent = Agent::start(&user, &[]);
    agent.does(&format!("cd '{}'; hook SessionStart", earlier.workdir().display()));
    agent.turn("echo two > two.txt");
    assert_eq!(agent.row()["branch"], earlier.row()["branch"]);
    assert_eq!(agent.diff(&[]), ["one.txt +1 -0", "two.txt +1 -0"]);
    assert_eq!(agent.undo(&[]), ["two.txt"]);
}
