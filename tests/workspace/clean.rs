use serde_json::Value;

use super::{Agent, kill_daemon_during, project};
use crate::support::{Sandbox, assert_has};

/// The ids that were removed, and those that were kept.
fn clean(user: &Sandbox, flags: &[&str]) -> [Vec<String>; 2] {
    let cleaned = user.json(&[&["clean"], flags].concat());
    let ids = |list: &Value| list.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect();
    [ids(&cleaned["removed"]), ids(&cleaned["kept"])]
}

fn ids(agents: &[&Agent]) -> Vec<String> {
    let mut ids: Vec<String> = agents.iter().map(|agent| agent.id.clone()).collect();
    ids.sort();
    ids
}

#[test]
fn only_work_that_the_base_has_is_removed_unasked() {
    let user = project();
    let isolated = |script| Agent::run(&user, &["--isolate"], script);
    let empty = isolated("echo KEY=1 > .env");
    let squashed = isolated("echo nine >> poem.txt; git commit -qam Nine");
    let untracked = isolated("echo work > work.txt");
    let left_branch = isolated("echo work > src/lib.txt; git commit -qam Work; git checkout -q --detach main");
    let stashed = isolated("echo stashed > src/lib.txt; git stash -q");
    let edited_later = isolated("true");
    user.write(edited_later.workdir().join("by-hand.txt"), "by hand\n");
    let live = Agent::start(&user, &["--isolate"]);
    user.git(&["merge", "-q", "--squash", &format!("tommy/{}", squashed.id)]);
    user.commit_all();
    user.write("poem.txt", "rewritten\n");
    let committed = Agent::run(&user, &[], "echo one > one.txt");
    user.commit_all();
    let uncommitted = Agent::run(&user, &[], "echo two > two.txt");

    let kept = [&untracked, &left_branch, &stashed, &edited_later, &live, &uncommitted];
    let expected = [ids(&[&empty, &squashed, &committed]), ids(&kept)];
    assert_eq!(clean(&user, &["--dry-run"]), expected);
    assert!(empty.workdir().exists());
    assert_eq!(clean(&user, &[]), expected);
    assert_eq!(clean(&user, &[]), [Vec::new(), ids(&kept)]);
    assert!(!empty.workdir().exists() && kept.iter().all(|agent| agent.workdir().exists()));
    assert_eq!(user.git(&["branch", "--list", "tommy/*"]).lines().count(), 5);
    assert_eq!(user.read(user.paths().sessions().join(&empty.id).join("ignored/.env")), "KEY=1\n");
    assert_has(committed.tommy("diff", &[]).fails(1), "has no snapshots");
    assert_has(user.tommy(&["clean"]).ok(), "changes that main lacks, to work.txt");
}

#[test]
fn a_person_can_name_unlanded_work_once_its_session_has_ended() {
    let user = project();
    let agent = Agent::start(&user, &["--isolate"]);
    agent.turn("echo work > work.txt");
    assert_has(agent.tommy("clean", &[]).fails(1), "still working");
    assert_has(&agent.does("$TOMMY clean $TOMMY_SESSION"), "only a person");
    agent.stop();
    let said = agent.tommy("clean", &[]).ok().to_owned();
    assert!(!agent.workdir().exists());
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(user.git(&["branch", "--list", "tommy/*"]), "");
    let commit = &said.split_once("git branch NAME ").unwrap().1[..12];
    assert_eq!(user.git(&["show", &format!("{commit}:work.txt")]), "work");
}

#[test]
fn a_removal_that_is_cut_short_leaves_no_half_of_a_worktree() {
    let user = project();
    let agent = Agent::run(&user, &["--isolate"], "mkdir build; cd build; seq 3000 | xargs touch");
    let workdir = agent.workdir();
    kill_daemon_during(&user, &["clean"], || !workdir.join("poem.txt").exists());
    assert!(!workdir.exists());
    clean(&user, &[]);
    assert_eq!(std::fs::read_dir(workdir.parent().unwrap()).unwrap().count(), 0);
    assert_eq!(user.git(&["branch", "--list", "tommy/*"]), "");
}

#[test]
fn a_file_that_is_back_at_an_old_version_is_not_taken_for_committed() {
    let user = project();
    for version in ["old", "new"] {
        user.write("a.txt", format!("{version}\n"));
        user.git(&["add", "a.txt"]);
        let commit = format!("GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm {version}");
        user.git(&["-c", &format!("alias.long-ago=!{commit}"), "long-ago"]);
    }
    let agent = Agent::run(&user, &[], "echo old > a.txt");
    assert_eq!(clean(&user, &[]), [Vec::new(), ids(&[&agent])]);
}
