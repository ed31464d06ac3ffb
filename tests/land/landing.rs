//! `tommy land`.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use super::{
    Agent, BREAK, CALL_OLD_NAME, LIBRARY, RENAME, await_checks_started, checks_started, hook, let_slow_checks_go,
    project, project_with, unchecked_project,
};
use crate::support::{Ran, assert_has, assert_lacks, eventually};

#[test]
fn work_lands_as_one_commit_on_the_newest_base_and_its_worktree_goes() {
    let user = project();
    let agent = Agent::finished(&user, "echo one > a; echo two > b; git add a b; git commit -qm 'Add the letter a'");
    let workdir = agent.workdir();
    user.write("newer", "from the user\n");
    user.commit_all();
    let tip = user.git(&["rev-parse", "main"]);
    user.write("lib.sh", format!("{LIBRARY}staged=1\n"));
    user.git(&["add", "lib.sh"]);
    user.write("draft", "untracked\n");

    let landed = agent.land();
    assert_eq!(landed["check"]["state"], "passed");
    assert_eq!(user.git(&["log", "-1", "--format=%H %P"]), format!("{} {tip}", landed["commit"].as_str().unwrap()));
    assert_eq!(user.git(&["log", "-1", "--format=%B"]), format!("Add the letter a\n\nTommy-Session: {}", agent.id));
    assert_eq!(user.read("a") + &user.read("b"), "one\ntwo\n");
    let mode = |file: &str| user.project.join(file).metadata().unwrap().permissions().mode();
    assert_eq!(mode("a"), mode("draft"));
    assert_eq!(user.git(&["status", "--porcelain"]), "M  lib.sh\n?? draft");
    assert!(!workdir.exists());
    assert_eq!((user.git(&["branch"]).as_str(), user.git(&["worktree", "list"]).lines().count()), ("* main", 1));
    assert_has(&agent.refusal(&[]), "already landed on main");
}

#[test]
fn a_commit_that_holds_only_part_of_the_work_does_not_name_it() {
    let user = unchecked_project();
    let agent = Agent::start(&user, &["--isolate", "--about", "Add two letters"]);
    agent.turn("echo one > a; git add a; git commit -qm wip; echo two > b");
    assert_eq!(agent.land()["files"], serde_json::json!(["a", "b"]));
    assert_has(&user.git(&["log", "-1", "--format=%B"]), "\n\n- wip\n\n");
}

#[test]
fn a_live_session_goes_on_after_landing_and_can_land_again() {
    let user = project();
    let agent = Agent::isolated(&user);
    agent.turn("echo one > a");
    agent.land();
    assert_has(&agent.refusal(&[]), "already landed");

    let done = agent.begin("echo two > a; echo > $SANDBOX/halfway; read go < $GATE");
    user.await_file("halfway");
    agent.await_row("the turn to show", |row| row["activity"] == "working");
    assert_has(&agent.refusal(&[]), "in the middle of a turn");
    user.open_gate();
    user.await_file(&done);
    user.json(&["land", &agent.id, "-m", "fix: count to two"]);
    assert_eq!(
        (user.read("a").as_str(), user.git(&["log", "-1", "--format=%s"]).as_str()),
        ("two\n", "fix: count to two")
    );

    let workdir = agent.workdir();
    assert!(workdir.exists());
    user.json(&["stop", &agent.id]);
    eventually("the worktree to go", || (!workdir.exists()).then_some(()));
}

#[test]
fn it_lands_on_the_branch_that_it_started_from_whatever_became_of_that() {
    let user = project();
    user.write("dropped", "\n");
    user.commit_all();
    let agent = Agent::finished(&user, "echo one > a");
    user.git(&["reset", "-q", "--hard", "HEAD~"]);
    user.git(&["switch", "-qc", "elsewhere"]);
    agent.land();
    assert_eq!(user.git(&["diff", "--name-only", "elsewhere", "main"]), "a");
    assert_eq!(user.git(&["status", "--porcelain", "--branch"]), "## elsewhere");
}

#[test]
fn uncommitted_work_is_never_overwritten() {
    let user = project();
    let agent =
        Agent::finished(&user, "echo more=1 >> lib.sh; echo a > a; mkdir build; echo a > build/a; git add -f build");
    for (file, clear) in [("lib.sh", "checkout -q lib.sh"), ("a", "clean -qf"), ("build/a", "clean -qfdx")] {
        user.write(file, "the user's own\n");
        assert_has(&agent.refusal(&[]), file);
        assert_eq!(user.read(file), "the user's own\n");
        user.git(&clear.split(' ').collect::<Vec<_>>());
    }
    agent.land();
}

#[test]
fn of_two_landings_at_once_that_fail_together_only_the_first_lands() {
    let user = project().conf("CHECK_TURNS=off");
    let renamer = Agent::finished(&user, &format!("{RENAME}; touch slow"));
    let caller = Agent::finished(&user, CALL_OLD_NAME);
    let spawn = |agent: &Agent| {
        user.command(&["land", &agent.id]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let first = spawn(&renamer);
    await_checks_started(&user, 1);
    let second = spawn(&caller);
    // The base moves under the first one's check, so it has to merge and check again.
    user.write("newer", "\n");
    user.commit_all();
    let_slow_checks_go(&user);

    assert_has(Ran::finish(first).ok(), "Landed on main");
    assert_has(Ran::finish(second).fails(1), "FAILED tests/again.sh");
    assert_eq!(user.git(&["ls-files", "newer", "slow", "tests"]), "newer\nslow\ntests/greet.sh");
    assert_eq!(user.read(caller.workdir().join("tests/again.sh")), "greet\n");
}

#[test]
fn a_landing_does_not_wait_for_a_turns_check() {
    let user = project();
    let ready = Agent::finished(&user, "echo one > a");
    ready.await_check("passed");
    let slow = Agent::isolated(&user);
    slow.turn("touch slow");
    await_checks_started(&user, 2);
    ready.land();
    let_slow_checks_go(&user);
    slow.await_check("passed");
}

#[test]
fn fix_hands_a_conflict_to_a_live_agent() {
    let user = project();
    let agent = Agent::isolated(&user);
    agent.turn("echo mine=1 >> lib.sh");
    user.write("lib.sh", format!("{LIBRARY}theirs=1\n"));
    user.commit_all();
    assert_has(&agent.refusal(&[]), "conflicts with main in lib.sh");
    assert_lacks(&agent.heard(), "lib.sh");
    agent.refusal(&["--fix"]);
    assert_has(&agent.heard(), "It conflicts with the newest main in: lib.sh");

    agent.turn("git commit -qam Mine; git merge -q main");
    assert_has(&agent.refusal(&[]), "conflict markers are left in lib.sh");
    agent.turn("grep -v '^[<=>]' lib.sh > new; mv new lib.sh");
    agent.land();
    assert_eq!(user.read("lib.sh"), format!("{LIBRARY}mine=1\ntheirs=1\n"));
}

#[test]
fn fix_resumes_an_ended_session_with_its_failed_check() {
    let user = project();
    let agent = Agent::finished(&user, &format!("{BREAK}; echo one > a"));
    user.write(user.root.join("on-task"), "grep -q 'FAILED tests/greet.sh' $TOMMY_TASK_FILE && git checkout -q lib.sh");
    let refused = user.tommy(&["land", &agent.id, "--fix", "--json"]).json();
    assert_eq!(refused["check"]["state"], "failed");
    assert_eq!(user.wait(refused["handed_to"].as_str().unwrap())["state"], "done");
    assert_eq!(agent.land()["files"], serde_json::json!(["a"]));
}

#[test]
fn the_commit_has_the_users_hooks_name_and_signature() {
    let user = project().conf("CHECK_TURNS=off");
    let agent = Agent::finished(&user, "echo one > a");
    let signer = "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo 'the signature'";
    let signer = user.program("signer", signer);
    let for_work = format!("[user]\nname = At Work\n[commit]\ngpgSign = true\n[gpg]\nprogram = {}\n", signer.display());
    let for_work = user.write(user.home.join("work.gitconfig"), for_work);
    let condition = format!("includeIf.gitdir:{}/.path", user.project.display());
    user.git(&["config", "--global", &condition, for_work.to_str().unwrap()]);

    hook(&user, "pre-commit", "echo \"not in $(git diff --cached --name-only)\"; exit 1");
    assert_has(&agent.refusal(&[]), "not in a");
    // What a hook changes is checked too.
    hook(&user, "pre-commit", &format!("{BREAK}; git add lib.sh"));
    assert_has(&agent.refusal(&[]), "FAILED tests/greet.sh");
    hook(&user, "pre-commit", "echo formatted > a; git add a");
    hook(&user, "commit-msg", "echo 'Change-Id: I1' >> \"$1\"");
    agent.land();
    let commit = user.git(&["cat-file", "commit", "main"]);
    for wanted in ["author At Work", "gpgsig the signature", "Change-Id: I1"] {
        assert_has(&commit, wanted);
    }
    assert_eq!(user.read("a"), "formatted\n");
}

#[test]
fn only_a_person_lands() {
    let user = project();
    let agent = Agent::isolated(&user);
    let try_it = format!("env -u TOMMY_SESSION $TOMMY land {} 2>&1 | tail -n 2 | head -n 1", agent.id);
    agent.turn("echo one > a");
    agent.turn(&format!("{try_it} > $SANDBOX/from-agent"));
    assert_has(&user.await_file("from-agent"), "only a person may land");
    // Nor may a test that the agent wrote, which Tommy itself runs.
    agent.turn(&format!("echo 'cd $SANDBOX/app; {try_it} > $SANDBOX/from-check' > tests/land.sh"));
    assert_has(&user.await_file("from-check"), "only a person may land");
    assert!(!user.project.join("a").exists());
}

#[test]
fn work_on_a_ticket_that_another_session_now_holds_does_not_land() {
    let user = project();
    let agent = Agent::start(&user, &["--isolate", "--ticket", "APP-7"]);
    agent.turn("echo one > a");
    agent.land();
    agent.turn("echo two > a");
    user.json(&["stop", &agent.id]);
    let holder = Agent::start(&user, &["--ticket", "APP-7"]);
    assert_has(&agent.refusal(&[]), "APP-7 is held");
    user.json(&["stop", &holder.id]);
    agent.land();
    assert_eq!(user.json(&["lease", "list"]), serde_json::json!([]));
}

#[test]
fn what_cannot_land_is_refused_with_the_reason() {
    let user = project();
    assert_has(&Agent::start(&user, &[]).refusal(&[]), "works in your own checkout");
    assert_has(&Agent::isolated(&user).refusal(&[]), "nothing to land");
    let agent = Agent::finished(&user, "echo one > a");
    agent.await_check("passed");
    user.tommy(&["trust", "--revoke"]).ok();
    assert_has(&agent.refusal(&[]), "is not trusted");
    assert_eq!(checks_started(&user).len(), 1);
    assert_has(user.tommy(&["land", "ffffffff"]).fails(1), "there is no session");
}

#[test]
fn without_a_check_it_lands_and_says_so() {
    let user = unchecked_project();
    let agent = Agent::finished(&user, "echo one > a");
    let ran = user.tommy(&["land", &agent.id]);
    assert_has(ran.ok(), "1 file; no check");
    assert_has(&ran.stderr, "nothing checks the work");
}

#[test]
fn a_file_that_git_ignores_outlasts_the_worktree() {
    let user = project();
    let agent = Agent::finished(&user, "echo '*.local' >> .gitignore; echo precious > notes.local");
    let workdir = agent.workdir();
    let ran = user.tommy(&["land", &agent.id]);
    assert_has(ran.ok(), "1 file; check passed");
    let (_, kept) = ran.stderr.trim_end().rsplit_once("git ignores notes.local, so that is kept in ").unwrap();
    assert_eq!(user.read(format!("{kept}/notes.local")), "precious\n");
    assert!(!workdir.exists());
}

#[test]
fn a_check_that_reads_a_copied_build_does_not_pass_the_work() {
    let user = project_with("verify: . build/lib.sh; . tests/greet.sh\n  copy: [build]");
    user.write("build/lib.sh", LIBRARY);
    let agent = Agent::finished(&user, BREAK);
    agent.await_check("unverified");
    assert_has(&agent.refusal(&[]), "still passes with lib.sh broken on purpose");
}

#[test]
fn whatever_the_agent_did_with_newer_commits_a_landing_never_takes_them_back() {
    let write = "echo one > a";
    for script in [
        format!("git reset -q --hard main; {write}"),
        format!("git checkout -q -B mine main; {write}; git add a; git commit -qm a"),
        format!("git checkout -q --detach main; {write}"),
        format!("{write}; git add a; git commit -qm a; git reset -q --soft main; git commit -qm squashed"),
        format!("{write}; git add a; git commit -qm a; git merge -q --no-edit main; git reset -q --hard HEAD~"),
        format!("git merge -q main; echo x >> lib.sh; git stash -q; git reset -q --hard HEAD~; {write}"),
    ] {
        let user = unchecked_project();
        let agent = Agent::isolated(&user);
        user.write("newer", "from the user\n");
        user.commit_all();
        agent.turn(&script);
        assert_eq!(agent.land()["files"], serde_json::json!(["a"]), "{script}");
        assert_eq!(user.read("newer"), "from the user\n");
    }
}

#[test]
fn a_squash_after_a_rebase_keeps_the_commits_that_came_between_them() {
    for (reset, lands) in [("--soft", ["a", "b"].as_slice()), ("--hard", &["b"])] {
        let user = unchecked_project();
        let agent = Agent::isolated(&user);
        user.write("first", "1\n");
        user.commit_all();
        agent.turn("echo one > a; git add a; git commit -qm a; git rebase -q main");
        user.write("second", "2\n");
        user.commit_all();
        agent.turn(&format!("git reset -q {reset} main; echo two > b; git add b; git commit -qm squashed"));
        assert_eq!(agent.land()["files"], serde_json::json!(lands), "{reset}");
        assert_eq!([user.read("first"), user.read("second")], ["1\n", "2\n"]);
    }
}

#[test]
fn work_on_another_branch_is_refused() {
    let user = unchecked_project();
    user.git(&["branch", "old"]);
    user.write("newer", "\n");
    user.commit_all();
    let agent = Agent::finished(&user, "git checkout -q old; echo one > a");
    assert_has(&agent.refusal(&[]), "does not follow from main");
}

#[test]
fn a_landing_that_was_amended_is_not_brought_again_and_can_be_undone() {
    let user = unchecked_project();
    let agent = Agent::isolated(&user);
    agent.turn("echo one > a");
    agent.land();
    user.git(&["commit", "-q", "--amend", "-m", "A better message"]);
    agent.turn("echo two > a");
    assert_eq!(agent.row()["landing"]["is_outdated"], true);
    agent.land();
    assert_eq!((user.read("a").as_str(), &agent.row()["landing"]["is_outdated"]), ("two\n", &false.into()));

    agent.turn("rm a");
    user.json(&["stop", &agent.id]);
    assert_has(user.json(&["clean"])["kept"][0]["reason"].as_str().unwrap(), "changes that main lacks, to a");
    agent.land();
    assert!(!user.project.join("a").exists());
}

#[test]
fn a_landing_that_was_reset_away_is_not_said_to_be_there() {
    let user = unchecked_project();
    let agent = Agent::finished(&user, "echo one > a");
    agent.land();
    user.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert_has(&agent.refusal(&[]), "which main no longer has");
    assert_eq!(user.json(&["clean"])["removed"], serde_json::json!([]));
}

#[test]
fn commits_land_from_their_branch_once_the_worktree_is_gone() {
    let user = unchecked_project();
    let committed = Agent::finished(&user, "echo one > a; git add a; git commit -qm a");
    let uncommitted = Agent::finished(&user, "echo two > b");
    for agent in [&committed, &uncommitted] {
        std::fs::remove_dir_all(agent.workdir()).unwrap();
    }
    assert_eq!(committed.land()["files"], serde_json::json!(["a"]));
    assert_has(&uncommitted.refusal(&[]), "is gone");
}

#[test]
fn work_that_was_cleaned_away_does_not_land_with_a_session_that_resumes_it() {
    let user = unchecked_project();
    let dropped = Agent::finished(&user, "echo one > a");
    user.json(&["clean", &dropped.id]);
    user.write(user.root.join("on-task"), "echo two > b");
    let resumed = user.tommy(&["resume", &dropped.id, "Add b", "--json"]);
    assert_has(&resumed.stderr, "worktree is gone");
    let id = resumed.json()["id"].as_str().unwrap().to_owned();
    user.wait(&id);
    assert_eq!(user.json(&["land", &id])["files"], serde_json::json!(["b"]));
    assert!(dropped.row()["landing"].is_null());
}
