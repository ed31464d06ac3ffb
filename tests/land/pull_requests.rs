//! `tommy land --pr`, with a bare repository for the remote and a script for `gh`.

use super::{Agent, BREAK, project};
use crate::support::{Sandbox, assert_has};

/// It answers as `gh pr create` does, the first time and after that.
const GH: &str = r#"
url=https://example.invalid/acme/app/pull/7
if [ -e "$SANDBOX/gh-args" ]; then
    printf 'a pull request for branch "%s" into branch "%s" already exists:\n%s\n' "$6" "$4" "$url" >&2; exit 1
fi
printf '%s\n' "$@" > "$SANDBOX/gh-args"
echo "$url""#;

fn with_remote() -> Sandbox {
    let user = project();
    user.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    user.git(&["remote", "add", "origin", "../remote.git"]);
    user
}

fn on_remote(user: &Sandbox, args: &[&str]) -> String {
    user.git(&[&["-C", "../remote.git"], args].concat())
}

#[test]
fn a_pull_request_has_only_the_sessions_work_on_the_remotes_base_and_its_record() {
    let user = with_remote();
    user.program("gh", GH);
    user.write("from-a-teammate", "\n");
    user.commit_all();
    user.git(&["push", "-q", "origin", "main"]);
    user.git(&["reset", "-q", "--hard", "HEAD~"]);
    user.write("unpushed", "\n");
    user.commit_all();
    let before = user.git(&["rev-parse", "main"]);
    let agent = Agent::start(&user, &["--isolate", "--about", "--draft the $(letter) a"]);
    agent.turn("echo one > a");

    let opened = user.json(&["land", &agent.id, "--pr"]);
    assert_eq!(opened["pull_request"], "https://example.invalid/acme/app/pull/7");
    let branch = agent.row()["branch"].as_str().unwrap().to_owned();
    assert_eq!(on_remote(&user, &["rev-parse", &branch]), opened["commit"]);
    assert_eq!(on_remote(&user, &["diff", "--name-only", "main", &branch]), "a");
    assert_eq!(user.git(&["rev-parse", "main"]), before);
    let args = user.read(user.root.join("gh-args"));
    assert_has(&args, &format!("pr\ncreate\n--base\nmain\n--head\n{branch}\n--title\n"));
    for wanted in ["Asked: --draft the $(letter) a", "Files: a", "Check of this commit: passed"] {
        assert_has(&args, wanted);
    }

    agent.turn("echo two > a");
    assert_eq!(user.json(&["land", &agent.id, "--pr"])["pull_request"], opened["pull_request"]);
    assert_eq!(on_remote(&user, &["show", &format!("{branch}:a")]), "two");
    on_remote(&user, &["branch", "--force", &branch, "main"]);
    assert_has(&agent.refusal(&["--pr"]), "has commits that Tommy did not push");
}

#[test]
fn a_pushed_commit_is_replaced_after_gh_failed_but_not_after_someone_amended_it() {
    let user = with_remote();
    user.program("gh", "exit 4");
    let agent = Agent::start(&user, &["--isolate"]);
    agent.turn("echo one > a");
    assert_has(&agent.refusal(&["--pr"]), "gh pr create failed");
    user.program("gh", GH);
    agent.turn("echo two > a");
    let opened = user.json(&["land", &agent.id, "--pr"]);

    let branch = agent.row()["branch"].as_str().unwrap().to_owned();
    user.git(&["switch", "-q", "--detach", opened["commit"].as_str().unwrap()]);
    user.write("a", "amended\n");
    user.git(&["commit", "-q", "--all", "--amend", "--no-edit"]);
    user.git(&["push", "-q", "--force", "origin", &format!("HEAD:refs/heads/{branch}")]);
    user.git(&["switch", "-q", "main"]);
    agent.turn("echo three > a");
    assert_has(&agent.refusal(&["--pr"]), "has commits that Tommy did not push");
    assert_eq!(on_remote(&user, &["show", &format!("{branch}:a")]), "amended");
}

#[test]
fn nothing_is_pushed_unless_the_check_passes() {
    let user = with_remote();
    user.program("gh", "echo 'To get started with GitHub CLI, please run: gh auth login' >&2; exit 4");
    let broken = Agent::finished(&user, BREAK);
    assert_has(&broken.refusal(&["--pr"]), "FAILED tests/greet.sh");
    assert_eq!(on_remote(&user, &["branch"]), "* main");

    let good = Agent::finished(&user, "echo one > a");
    assert_has(&good.refusal(&["--pr"]), "gh auth login");
    user.git(&["remote", "remove", "origin"]);
    assert_has(&good.refusal(&["--pr"]), "no remote named origin");
}
