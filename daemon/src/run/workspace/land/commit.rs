//! Makes the commit that lands, as the user's own `git commit` would: with their hooks, name and signature.

use std::path::Path;

use tommy_proto::{
    Code, Error, OsText, Result, SessionId,
    ops::keeper::{Exec, Executed},
    text::{clip, one_line, printable},
};

use super::Lineage;
use crate::{
    base::git,
    run::workspace::{
        Workspace,
        checks::CheckWorktree,
        repo::{Repo, list},
    },
    state::{check::Runner, config::Scope},
};

const TRAILER: &str = "Tommy-Session";
const SUBJECT_BYTES: usize = 72;
const BODY_BYTES: usize = 4000;
/// Limit (checks): Seconds for a landing's `git commit`, `git push` or `gh`, with their hooks. The landing is refused.
const COMMAND_SECONDS: u64 = 1800;

/// The message of the agent's own commit if that one holds all of its work, and otherwise what the session was about.
pub(super) async fn message(scope: &Scope, repo: &Repo, workspace: &Workspace, lineage: &Lineage, tip: &str) -> String {
    let log = ["log", "-z", "--no-merges", "--no-show-signature", "--ignore-missing", "--reverse", "--format=%B"];
    let mut log = repo.command(&workspace.workdir, log);
    log.args(["HEAD", "--not", tip, &format!("refs/heads/{}", workspace.base_branch.as_deref().unwrap_or_default())]);
    let landed = lineage.landing.as_ref().filter(|landing| landing.pull_request.is_none());
    log.args(&workspace.base_commit).args(landed.map(|landing| &landing.work)).arg("--");
    let own_messages = list(log).await.unwrap_or_default();
    let uncommitted = list(repo.command(&workspace.workdir, ["status", "--porcelain", "-z"])).await;
    let text = if let [only] = &own_messages[..]
        && uncommitted.is_ok_and(|files| files.is_empty())
    {
        only.clone()
    } else {
        let about = lineage.sessions.iter().find_map(|session| session.added.title.as_ref().or(session.task.as_ref()));
        let about = about.map_or("", String::as_str);
        let first_line = about.lines().find(|line| !line.trim().is_empty());
        let subject =
            first_line.map_or(format!("Work of session {}", workspace.id), |line| one_line(line, SUBJECT_BYTES));
        let subjects = own_messages.iter().filter_map(|message| message.lines().next());
        format!("{subject}\n\n{}", subjects.map(|subject| format!("- {subject}\n")).collect::<String>())
    };
    with_trailer(&clip(&scope.redactor().redact(&text), BODY_BYTES), &workspace.id)
}

pub(super) fn with_trailer(text: &str, id: &SessionId) -> String {
    let text = printable(text.trim());
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.contains(' '));
    // Git reads trailers only from the last paragraph, so those that are there must stay in it.
    let has_trailers = text.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
    format!("{text}{}{TRAILER}: {id}", if has_trailers { "\n" } else { "\n\n" })
}

/// Commits the tree of `merged` on `tip`, in the check worktree. Gives what `git commit` said if it failed.
pub(super) async fn as_user(
    check_worktree: &CheckWorktree,
    runner: &Runner,
    merged: &str,
    tip: &str,
    message: &str,
) -> Result<Result<String, Executed>> {
    let repo = &check_worktree.repo;
    let worktree = check_worktree.worktree();
    git::output(&mut worktree.git(repo, ["reset", "--quiet", "--hard", merged])).await?;
    git::output(&mut worktree.git(repo, ["reset", "--quiet", "--soft", tip])).await?;
    // The hooks are those of the user's checkout. A copy may lack them, or have the agent's version of them.
    let ask = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
    let hooks = git::text(&mut git::command(repo.env(), &repo.root, ask)).await?;
    let hooks = format!("core.hooksPath={hooks}");
    let commit = ["git", "-c", &hooks, "commit", "--quiet", "--cleanup=whitespace", "-m", message];
    let done = runner.exec(&users_command(repo, &worktree.dir, commit)).await?;
    if !done.passed() {
        return Ok(Err(done));
    }
    let commit = git::text(&mut worktree.git(repo, ["rev-parse", "HEAD"])).await?;
    if !repo.contains(&commit, tip).await {
        return Err(Error::new(Code::Conflict, "a git hook moved the commit off its base"));
    }
    Ok(Ok(commit))
}

/// A command that may run the user's hooks and helpers, with none of the settings of Tommy's own git commands.
pub(super) fn users_command<const N: usize>(repo: &Repo, dir: &Path, words: [&str; N]) -> Exec {
    let mut argv: Vec<OsText> = vec!["/usr/bin/env".into()];
    argv.extend(git::REDIRECTS.into_iter().flat_map(|name| ["-u", name]).map(OsText::from));
    argv.push("GIT_TERMINAL_PROMPT=0".into());
    // A user who has given git no name gets Tommy's.
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
        argv.extend(repo.env().get(name).map(|value| OsText::from(format!("{name}={value}"))));
    }
    argv.extend(words.map(OsText::from));
    Exec { argv, dir: dir.to_owned(), timeout_seconds: COMMAND_SECONDS }
}
