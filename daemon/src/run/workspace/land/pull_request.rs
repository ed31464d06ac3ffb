//! `land --pr`: pushes the commit, and has the user's own `gh` open a pull request for it.

use std::path::PathBuf;

use tommy_proto::{
    Code, Error, Paths, Result, SessionId,
    ops::{
        check::CheckResult,
        keeper::{Exec, Executed},
    },
    text::{clip, one_line},
};

use super::{Lineage, commit::users_command};
use crate::{
    base::{redact, service::Core},
    knowledge::journal,
    run::workspace::{
        Workspace,
        record::{read_json, write_json},
        repo::Repo,
        unlanded,
    },
    state::check::Runner,
};

/// GitHub takes 65,536 characters.
const BODY_BYTES: usize = 60_000;

/// The remote that the base branch belongs to.
pub(super) struct Remote<'a> {
    paths: &'a Paths,
    repo: &'a Repo,
    runner: Runner,
    name: String,
    base: &'a str,
}

impl<'a> Remote<'a> {
    /// Fails if there is no such remote or no `gh`, so that nothing is checked or pushed in vain.
    pub(super) async fn of(paths: &'a Paths, repo: &'a Repo, runner: Runner, base: &'a str) -> Result<Self> {
        let configured = repo.text(["config", &format!("branch.{base}.remote")]).await.ok();
        let name = configured.filter(|name| name != ".").unwrap_or("origin".to_owned());
        if repo.text(["remote", "get-url", "--", &name]).await.is_err() {
            return Err(Error::new(Code::NotFound, format!("the repository has no remote named {name} to push to"))
                .next("add one with `git remote add`, or land without --pr"));
        }
        if !runner.exec(&Exec::shell("command -v gh", repo.root.clone(), 60)).await?.passed() {
            return Err(Error::new(Code::Unavailable, "--pr needs gh, GitHub's command line, which is not on PATH")
                .next("install it and run `gh auth login`, or land without --pr"));
        }
        Ok(Self { paths, repo, runner, name, base })
    }

    /// The remote's tip of the base branch, if it has that branch.
    pub(super) async fn fetch_base(&self) -> Result<Option<String>> {
        let Some(tip) = self.tip_of(self.base).await? else { return Ok(None) };
        let wanted = format!("refs/heads/{}", self.base);
        self.run(["git", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", &self.name, &wanted]).await?;
        Ok(Some(tip))
    }

    /// Gives the pull request's address. One that is already open gets the new commit.
    pub(super) async fn open(&self, workspace: &Workspace, work: &str, commit: &str, body: &str) -> Result<String> {
        let own_branch = workspace.worktree.as_ref().and_then(|worktree| worktree.branch.clone());
        let branch = own_branch.filter(|branch| branch != self.base).unwrap_or(format!("tommy/{}", workspace.id));
        let title = self.repo.text(["log", "-1", "--no-show-signature", "--format=%s", commit]).await?;
        self.push(workspace, work, commit, &branch).await?;
        let create = ["gh", "pr", "create", "--base", self.base, "--head", &branch, "--title", &title, "--body", body];
        let done = self.runner.exec(&users_command(self.repo, &self.repo.root, create)).await?;
        let url = done.output.split_whitespace().rfind(|word| word.starts_with("http") && word.contains("/pull/"));
        match url {
            Some(url) if done.passed() || done.output.contains("already exists") => Ok(url.to_owned()),
            _ if done.passed() => Ok(one_line(done.output.trim_end().lines().last().unwrap_or(&branch), 300)),
            _ => Err(failure("gh pr create", &done).next(format!("{branch} is pushed; mend that, and land again"))),
        }
    }

    /// Replaces only what an earlier landing pushed, or commits that are part of `work`.
    async fn push(&self, workspace: &Workspace, work: &str, commit: &str, branch: &str) -> Result<()> {
        let there = self.tip_of(branch).await?;
        if let Some(there) = &there
            && !self.pushed_from(workspace)?.contains(there)
            && !self.repo.contains(work, there).await
        {
            let problem = format!("{branch} on {} has commits that Tommy did not push", self.name);
            return Err(Error::new(Code::Conflict, problem).next("push the session's further work with git"));
        }
        // Both are written down first, since the push may fail, or succeed without this daemon hearing of it.
        let replaceable: Vec<&str> = there.as_deref().into_iter().chain([commit]).collect();
        write_json(&self.pushed_file(&workspace.id), &replaceable)?;
        let expected = format!("--force-with-lease=refs/heads/{branch}:{}", there.unwrap_or_default());
        let refspec = format!("{commit}:refs/heads/{branch}");
        self.run(["git", "push", "--quiet", &expected, "--", &self.name, &refspec]).await.map(drop)
    }

    /// A commit's trailer could not tell these, since it stays when someone amends the commit.
    fn pushed_from(&self, workspace: &Workspace) -> Result<Vec<String>> {
        let mut commits = Vec::new();
        for id in unlanded::sharing_worktree(self.paths, workspace) {
            commits.extend(read_json::<Vec<String>>(&self.pushed_file(&id))?.unwrap_or_default());
        }
        Ok(commits)
    }

    fn pushed_file(&self, id: &SessionId) -> PathBuf {
        self.paths.session(id).join("pushed.json")
    }

    async fn tip_of(&self, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listed = self.run(["git", "ls-remote", "--", &self.name, &name]).await?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.to_owned()))
    }

    async fn run<const N: usize>(&self, argv: [&str; N]) -> Result<String> {
        let done = self.runner.exec(&users_command(self.repo, &self.repo.root, argv)).await?;
        if done.passed() { Ok(done.output) } else { Err(failure(&argv[..2].join(" "), &done)) }
    }
}

fn failure(command: &str, done: &Executed) -> Error {
    Error::new(Code::Unavailable, format!("{command} failed: {}", one_line(&done.output, 600)))
}

/// The sessions' records, and what the check said of this very commit.
pub(super) async fn body(core: &Core, lineage: &Lineage, check: Option<&CheckResult>) -> Result<String> {
    let mut paragraphs: Vec<String> = Vec::new();
    for session in &lineage.sessions {
        let record = journal::record_text(core, session).await?;
        paragraphs.extend(record.lines().map(str::to_owned));
    }
    paragraphs.push(match check {
        Some(check) => format!("Check of this commit: {} (`{}`)", check.state.as_str(), one_line(&check.command, 300)),
        None => "No check ran on this commit.".to_owned(),
    });
    paragraphs.extend(check.iter().flat_map(|check| &check.notes).map(|note| format!("Note: {note}")));
    Ok(clip(&redact::text(&paragraphs.join("\n\n")), BODY_BYTES))
}
