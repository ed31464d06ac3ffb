//! Snapshots work in any checkout, and disturb neither it nor the launch.

use std::fs;

use super::{gated_project, places, task, verdict};
use crate::support::{Sandbox, assert_has, files_under};

#[test]
fn snapshots_and_verdicts_write_nothing_to_the_repository() {
    let user = gated_project(Sandbox::new());
    user.write("src/old.rs", "dirty\n");
    let hook = user.program("hook", "touch .git/hook-ran");
    fs::create_dir_all(user.project.join(".git/hooks")).unwrap();
    fs::rename(hook, user.project.join(".git/hooks/post-index-change")).unwrap();
    user.git(&["config", "core.splitIndex", "true"]);
    let state = || {
        let mut files = files_under(&user.project.join(".git"));
        files.sort();
        files.into_iter().map(|path| (fs::metadata(&path).unwrap().modified().unwrap(), path)).collect::<Vec<_>>()
    };
    let before = state();
    assert_eq!(places(&verdict(&user, &task(&user, "echo 'x.unwrap()' > src/new.rs"))), ["src/new.rs:1"]);
    assert_eq!(state(), before);
}

#[test]
fn an_interactive_launch_does_not_wait_for_its_snapshot_and_loses_no_edit_by_that() {
    let user =
        gated_project(Sandbox::new()).harness("quick", "echo 'x.unwrap()' >> src/old.rs; echo > $SANDBOX/edited");
    let real_git = crate::support::Ran::of(user.outside("sh").args(["-c", "command -v git"])).ok().trim().to_owned();
    let first_call_waits = r#"if [ "$3" = ls-files ] && mkdir $SANDBOX/once 2>/dev/null; then read go < $GATE; fi"#;
    user.program("git", &format!("{first_call_waits}\nexec {real_git} \"$@\""));
    let id = user.json(&["--harness", "quick", "--detach"])["id"].as_str().unwrap().to_owned();
    user.await_file("edited");
    user.open_gate();
    user.wait(&id);
    assert_eq!(places(&verdict(&user, &id)), ["src/old.rs:4"]);
}

#[test]
fn unusual_checkouts_are_judged_like_any_other() {
    for prepare in [
        "git checkout -q --orphan fresh; rm .git/index",
        "git update-index --split-index",
        "mkdir far; echo 1 > far/a; git add far; git commit -qm far; git sparse-checkout set --sparse-index src",
        "git init -q nested; mkfifo pipe; ln -s nowhere dangling",
        "git switch -qc b; echo b > src/old.rs; git commit -qam b; git switch -q main; echo m > src/old.rs
         git commit -qam m; ! git merge -q b",
    ] {
        let user = gated_project(Sandbox::new());
        crate::support::Ran::of(user.outside("sh").args(["-ec", prepare])).ok();
        let judged =
            verdict(&user, &task(&user, "rm src/old.rs; mkdir src/old.rs; echo 'x.unwrap()' > src/old.rs/a.rs"));
        assert_eq!(
            (places(&judged), &judged["files_changed"]),
            (vec!["src/old.rs/a.rs:1".into()], &2.into()),
            "{prepare}"
        );
    }
}

#[test]
fn a_folder_may_become_a_link() {
    let user = gated_project(Sandbox::new());
    let judged = verdict(&user, &task(&user, "mv src lib; echo more >> lib/old.rs; ln -s lib src"));
    assert_eq!((&judged["ok"], &judged["files_changed"]), (&true.into(), &2.into()));
}

#[test]
fn a_task_is_judged_after_its_worktree_has_gone() {
    let user = gated_project(Sandbox::new());
    user.git(&["worktree", "add", "-q", "--detach", "../a:b"]);
    let ran = user.tommy_in(&user.root.join("a:b/src"), &["run", "echo 'x.unwrap()' > new.rs", "--json"]);
    user.git(&["worktree", "remove", "--force", "../a:b"]);
    assert_eq!(places(&verdict(&user, ran.json()["id"].as_str().unwrap())), ["src/new.rs:1"]);
}

#[test]
fn large_files_that_lie_about_are_not_copied_and_what_cannot_be_read_is_named() {
    let user = gated_project(Sandbox::new());
    let resize = |name: &str, size: u64| format!("dd if=/dev/null of={name} bs=1 seek={size} 2>/dev/null");
    task(&user, "true");
    fs::File::create(user.project.join("data.bin")).unwrap().set_len(900 << 20).unwrap();
    assert_eq!(verdict(&user, &task(&user, "true"))["merge_blocked_reason"], "no_diff");
    let judged = verdict(&user, &task(&user, &resize("src/huge.rs", 2 << 30)));
    assert_eq!(judged["merge_blocked_reason"], "unverified");
    assert_has(judged["error"].as_str().unwrap(), "src/huge.rs");
}
