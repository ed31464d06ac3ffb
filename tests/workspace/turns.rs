use super::{Agent, NOTHING, files, project};
use crate::support::{Ran, Terminal, assert_has, assert_lacks, eventually};

#[test]
fn each_turn_is_recorded_whatever_wrote_it_and_git_is_left_alone() {
    let user = project();
    user.write("stashed.txt", "stashed\n");
    user.git(&["stash", "-q", "-u"]);
    user.write("staged.txt", "staged\n");
    user.git(&["add", "staged.txt"]);
    user.write("src/lib.txt", "the user's edit\n");
    let git_before = files(&user, ".git");
    let agent = Agent::start(&user, &[]);
    agent.does(
        "echo nine >> poem.txt; mkdir build; echo junk > build/out; echo KEY=1 > .env; hook Stop
         hook Stop
         mv poem.txt 'src/pöem\t.txt'; printf '\\0' > data.bin; rm staged.txt; hook Stop",
    );
    assert_eq!(agent.diff(&["--turn", "1"]), ["poem.txt +1 -0"]);
    assert_eq!(agent.diff(&["--turn", "2"]), NOTHING);
    assert_eq!(agent.diff(&["--turn", "3"]), ["data.bin +0 -0", "src/pöem\t.txt +0 -0", "staged.txt +0 -1"]);
    assert_has(agent.tommy("diff", &["--turn", "4"]).fails(1), "these turns changed files: 1, 3");
    agent.does("echo last > last.txt");
    agent.stop();
    assert_eq!(agent.diff(&["--turn", "4"]), ["last.txt +1 -0"]);
    assert_eq!(agent.diff(&[]), ["data.bin +0 -0", "last.txt +1 -0", "src/pöem\t.txt +1 -0", "staged.txt +0 -1"]);
    agent.undo(&[]);
    assert_eq!(files(&user, ".git"), git_before);
}

#[test]
fn what_the_user_changes_between_and_after_turns_is_not_the_sessions() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    user.write("early.txt", "user\n");
    agent.turn("echo nine >> poem.txt");
    user.write("poem.txt", user.read("poem.txt").replace("one", "ONE"));
    agent.turn("echo new > new.txt");
    agent.does("hook UserPromptSubmit; echo half > half.txt");
    assert_eq!(agent.diff(&[]), ["half.txt +1 -0", "new.txt +1 -0", "poem.txt +1 -0"]);
    assert_has(&agent.refused_undo(&[]), "in the middle of a turn");
    agent.does("rm half.txt; hook Stop");
    user.write("late.txt", "user\n");
    agent.stop();
    user.commit_all();
    assert_eq!(agent.diff(&[]), ["new.txt +1 -0", "poem.txt +1 -0"]);
}

#[test]
fn two_sessions_in_one_checkout_each_keep_their_own_work() {
    let user = project();
    let [one, other] = [(); 2].map(|()| Agent::start(&user, &[]));
    one.does("echo zero | cat - poem.txt > new; mv new poem.txt; echo one > one.txt; hook Stop");
    other.does("echo nine >> poem.txt; echo other > other.txt; hook Stop");
    assert_eq!(other.diff(&[]), ["other.txt +1 -0", "poem.txt +1 -0"]);

    one.does("edit one.txt again");
    other.does("edit other.txt again; hook Stop");
    one.does("hook Stop");
    assert_eq!(one.diff(&[]), ["one.txt +2 -0", "poem.txt +1 -0"]);
    assert_eq!(other.undo(&[]), ["other.txt"]);

    one.does("edit src/lib.txt one");
    other.does("edit src/lib.txt other; hook Stop");
    assert_has(&other.refused_undo(&[]), "another session was also editing src/lib.txt");
    one.stop();
    user.json(&["clean", &one.id]);
    other.undo(&["--turn", "1"]);
    assert_eq!(user.read("poem.txt"), format!("zero\n{}", super::POEM));
}

#[test]
fn what_is_too_large_is_left_out_and_named() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    agent.turn(
        "head -c 20000000 /dev/urandom > dump.bin; echo small > small.txt; git init -q inner
         mkdir -p lib/venv; (cd lib/venv; seq 10001 | xargs touch); echo kept > lib/kept.txt",
    );
    assert_eq!(agent.diff(&[]), ["lib/kept.txt +1 -0", "small.txt +1 -0"]);
    assert_has(&agent.tommy("diff", &[]).stderr, "dump.bin, inner, lib/venv");
    let stored = crate::support::files_under(&user.paths().sessions());
    assert!(stored.iter().map(|file| file.metadata().map_or(0, |file| file.len())).sum::<u64>() < 1 << 20);
    assert_eq!(agent.undo(&[]), ["lib/kept.txt", "small.txt"]);
    agent.turn("rm -r lib/venv; echo short > dump.bin");
    assert_has(&agent.refused_undo(&[]), "the snapshots lack a version of dump.bin");
}

#[test]
fn a_turn_that_ends_while_no_daemon_runs_is_not_lost() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    agent.turn("echo one > one.txt");
    user.tommy(&["daemon", "stop"]).ok();
    agent.turn("echo two > two.txt");
    eventually("the turn", || (user.json(&["diff", &agent.id])["turns"] == serde_json::json!([1, 2])).then_some(()));
    agent.turn("echo three > three.txt");
    assert_eq!(agent.diff(&["--turn", "2"]), ["two.txt +1 -0"]);
    assert_eq!(agent.diff(&["--turn", "3"]), ["three.txt +1 -0"]);
}

#[test]
fn a_worktrees_diff_leaves_out_what_its_agent_merged_from_the_base() {
    let user = project();
    let agent = Agent::start(&user, &["--isolate"]);
    agent.turn("echo nine >> poem.txt; git commit -qam Nine");
    user.write("newer.txt", "newer\n");
    user.commit_all();
    agent.turn("git merge -q main");
    assert_eq!(agent.diff(&[]), ["poem.txt +1 -0"]);
}

#[test]
fn a_patch_goes_to_the_users_pager_made_safe_and_to_a_pipe_exactly() {
    let user = project();
    let agent = Agent::run(&user, &["--isolate"], r"printf 'dos\r\n\033]0;title\007\r\n' > dos.txt");
    Ran::with_input(user.outside("git").arg("apply"), agent.tommy("diff", &[]).ok()).ok();
    assert_eq!(user.read("dos.txt"), "dos\r\n\x1b]0;title\x07\r\n");

    user.git(&["config", "core.pager", "sed 's/^/paged: /'"]);
    let mut terminal = Terminal::open(&mut user.command(&["diff", &agent.id]));
    terminal.expect("paged: +dos");
    assert_eq!(terminal.exit_code(), 0);
    assert_lacks(&terminal.raw_text(), "\x1b]0;");
}

#[test]
fn a_repository_with_no_commit_has_turns_and_a_plain_folder_says_that_it_has_none() {
    let user = project();
    let run_in = |dir| Agent::of(&user, &user.tommy_in(dir, &["run", "--json", "echo new > new.txt"]).json());
    let empty = user.repository("empty");
    assert_eq!(run_in(&empty).undo(&[]), ["new.txt"]);
    assert!(!empty.join("new.txt").exists());
    assert_has(run_in(&user.home).tommy("diff", &[]).fails(1), "in a git repository");
}

#[test]
fn work_in_a_submodule_is_named_and_its_new_commit_is_a_change() {
    let user = project();
    let library = user.repository("library");
    let library = library.to_str().unwrap();
    user.git(&["-C", library, "commit", "-q", "--allow-empty", "-m", "First"]);
    user.git(&["-c", "protocol.file.allow=always", "submodule", "-q", "add", library]);
    user.commit_all();
    let agent = Agent::start(&user, &[]);
    agent.turn("echo work > library/work.txt");
    assert_has(&agent.tommy("diff", &[]).stderr, "or are repositories: library");
    agent.turn("git -C library add .; git -C library commit -qm Work");
    assert_eq!(agent.diff(&["--turn", "2"]), ["library +1 -1"]);
    assert_has(&agent.refused_undo(&[]), "it changed only submodules");
}

#[test]
fn a_first_snapshot_that_the_next_daemon_takes_is_said_to_be_late() {
    let user = project();
    let real_git = Ran::of(user.outside("sh").args(["-c", "command -v git"])).ok().trim().to_owned();
    user.program("git", &format!(r#"[ -e {}/mended ] && exec {real_git} "$@"; exit 1"#, user.root.display()));
    // The daemon dies before it has heard that the agent has begun.
    let script = format!("kill -9 {}; echo new > new.txt; echo > $SANDBOX/mended", user.daemon_pid());
    user.tommy(&["run", &script, "--detach"]);
    user.await_file("mended");
    let agent = Agent::of(&user, &user.json(&["ps", "--all"])[0]);
    user.wait(&agent.id);
    assert_has(&agent.tommy("diff", &[]).stderr, "its earliest changes may be missing");
}

#[test]
fn a_diff_says_so_if_its_patch_cannot_hold_the_files_bytes() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    agent.turn("echo café > utf8.txt");
    agent.turn(r"printf 'caf\351\n' > latin1.txt");
    assert_lacks(&agent.tommy("diff", &["--turn", "1"]).stderr, "not UTF-8");
    assert_has(&agent.tommy("diff", &["--turn", "2"]).stderr, "not UTF-8");
}

#[test]
fn a_diff_says_so_if_the_first_snapshot_failed() {
    let user = project();
    let flag = user.write(user.root.join("broken"), "");
    let failing = format!(r#"case "$*" in *--porcelain=v2*) [ -e {} ] && exit 1; esac"#, flag.display());
    user.program("git", &format!("{failing}\nPATH=/usr/bin:/bin exec git \"$@\""));
    for script in ["echo new > made; rm \"$SANDBOX/broken\"", "echo new > more; hook Stop; rm \"$SANDBOX/broken\""] {
        user.write(&flag, "");
        let agent = Agent::run(&user, &[], script);
        for flags in [&[][..], &["--json"]] {
            assert_has(&user.tommy(&[&["diff", &agent.id], flags].concat()).stderr, "first snapshot failed");
        }
    }
}
