//! A daemon that is killed in the middle of a check or a landing.

use super::{Agent, await_checks_started, let_slow_checks_go, project};
use crate::support::{Ran, eventually, is_alive};

#[test]
fn a_check_that_dies_with_the_daemon_runs_again_or_is_called_unverified() {
    let user = project();
    let live = Agent::isolated(&user);
    live.turn("touch slow");
    let first = await_checks_started(&user, 1)[0];
    let ended = Agent::finished(&user, "echo > other");
    ended.await_check("running");
    user.kill_daemon();
    eventually("the check to die too", || (!is_alive(first)).then_some(()));
    let_slow_checks_go(&user);
    live.await_check("passed");
    ended.await_check("unverified");
}

/// Each kind of git command that writes kills the daemon, just before it runs.
#[test]
fn a_landing_that_is_killed_at_any_step_lands_once() {
    let user = project().conf("CHECK_TURNS=off");
    let agent = Agent::finished(&user, "echo one > a");
    let workdir = agent.workdir();
    let before = user.git(&["rev-parse", "main"]);
    let real_git = Ran::of(user.outside("sh").args(["-c", "command -v git"])).ok().trim().to_owned();
    let wrapper = format!(
        r#"[ "$3" = "$DIE_AT" ] && rm "$SANDBOX/armed" 2>/dev/null && kill -9 "$DAEMON"
        exec {real_git} "$@""#
    );
    user.program("git", &wrapper);
    for verb in ["merge-tree", "commit-tree", "reset", "commit", "merge"] {
        assert_eq!(user.git(&["rev-parse", "main"]), before, "before {verb}");
        assert_eq!(user.read(workdir.join("a")), "one\n");
        user.write(user.root.join("armed"), "");
        let mut land = user.command(&["land", &agent.id]);
        land.env("DIE_AT", verb).env("DAEMON", user.daemon_pid().to_string());
        Ran::of(&mut land).fails(1);
        assert!(!user.root.join("armed").exists(), "git {verb} never ran");
    }
    // The last git outlived its daemon, and the next daemon finishes the landing.
    let row = agent.await_row("the landing", |row| row["landing"].is_object());
    assert_eq!(user.git(&["log", "--format=%H", &format!("{before}..main")]), row["landing"]["commit"]);
    assert_eq!((user.read("a").as_str(), user.git(&["status", "--porcelain"]).as_str()), ("one\n", ""));
    eventually("the worktree to go", || (!workdir.exists()).then_some(()));
}
