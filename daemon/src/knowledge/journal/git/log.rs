//! Reads commits from git.

use std::{path::PathBuf, sync::LazyLock};

use regex::Regex;
use tokio::process::Command;
use tommy_proto::{Env, Result};

use crate::base::git;

/// Each of these would add to what `git log` prints, or change its form.
const PLAIN: [&str; 4] =
    ["log.showSignature=false", "log.showRoot=true", "log.follow=false", "i18n.logOutputEncoding=UTF-8"];
/// How far back the subject that a revert quotes is looked for.
const SUBJECT_SEARCH_DAYS: i64 = 180;

/// The history of one checkout.
#[derive(Clone)]
pub(super) struct Log {
    pub env: Env,
    pub git_dir: PathBuf,
}

#[derive(Debug, Default)]
pub(super) struct Commit {
    pub hash: String,
    /// When it was first made, in milliseconds.
    pub at: i64,
    pub message: String,
    pub changes: Vec<Change>,
}

#[derive(Debug)]
pub(super) struct Change {
    pub path: String,
    /// The ids of the file's content. `None` where it is absent.
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Log {
    /// `None` before the first commit.
    pub(super) async fn head(&self) -> Result<Option<String>> {
        let hashes = self.hashes(&["--ignore-missing", "-1", "HEAD"]).await?;
        Ok(hashes.into_iter().next())
    }

    /// The lines of `git rev-list`.
    pub(super) async fn hashes(&self, args: &[&str]) -> Result<Vec<String>> {
        let listed = git::text(&mut self.command(&[&["rev-list"], args, &["--"]].concat())).await?;
        Ok(listed.lines().map(String::from).collect())
    }

    /// The commits that these arguments of `git log` select.
    pub(super) async fn commits(&self, args: &[&str]) -> Result<Vec<Commit>> {
        let form =
            ["log", "-z", "--format=%H %at %B", "--raw", "--no-abbrev", "--no-renames", "--no-color", "--no-notes"];
        Ok(parse(&git::output(&mut self.command(&[&form, args, &["--"]].concat())).await?))
    }

    /// What a commit reverts, as its message says. For a merge that is all that it brought in.
    pub(super) async fn reverted_by(&self, revert: &Commit) -> Vec<Commit> {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^\W*This reverts commit ([0-9a-f]{7,64})\b").expect("the pattern is valid")
        });
        let mut hashes: Vec<String> = NAMED.captures_iter(&revert.message).map(|found| found[1].to_owned()).collect();
        if hashes.is_empty() {
            hashes.extend(self.with_quoted_subject(revert).await);
        }
        let mut reverted = Vec::new();
        for hash in hashes {
            // The commit may be from before a rebase, or beyond the end of a shallow clone.
            reverted.extend(
                self.commits(&["--max-count=500", "--ignore-missing", &hash, &format!("^{hash}^")])
                    .await
                    .unwrap_or_default(),
            );
        }
        reverted
    }

    /// A revert that was squashed, as GitHub's are, only quotes the subject.
    async fn with_quoted_subject(&self, revert: &Commit) -> Option<String> {
        let (subject, _) = revert.subject().strip_prefix("Revert \"")?.rsplit_once('"')?;
        let since = format!("--max-age={}", (revert.at / 1000 - SUBJECT_SEARCH_DAYS * 86_400).max(0));
        let args =
            ["--max-count=20", "--fixed-strings", &format!("--grep={subject}"), &since, &format!("{}^", revert.hash)];
        let is_meant = |commit: &Commit| {
            commit.subject().strip_prefix(subject).is_some_and(|rest| rest.is_empty() || rest.starts_with(" (#"))
        };
        self.commits(&args).await.ok()?.into_iter().find(is_meant).map(|commit| commit.hash)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut git = git::unattended(&self.env, &self.git_dir, &PLAIN, args);
        git.env("GIT_DIR", &self.git_dir).env("GIT_NO_LAZY_FETCH", "1");
        git
    }
}

impl Commit {
    pub(super) fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// The fields are a commit, and then for each of its files a line that starts with `:` and a path.
fn parse(output: &[u8]) -> Vec<Commit> {
    let mut commits = Vec::<Commit>::new();
    let mut fields = git::fields(output).map(String::from_utf8_lossy);
    while let Some(field) = fields.next() {
        let field = field.trim_start();
        if field.starts_with(':') {
            let content = |at| field.split(' ').nth(at).filter(|id: &&str| id.contains(|c| c != '0')).map(String::from);
            let change =
                Change { path: fields.next().unwrap_or_default().into_owned(), old: content(2), new: content(3) };
            if let Some(commit) = commits.last_mut() {
                commit.changes.push(change);
            }
        } else if let [hash, seconds, message] = field.splitn(3, ' ').collect::<Vec<_>>()[..] {
            let at = seconds.parse::<i64>().unwrap_or(0).saturating_mul(1000);
            commits.push(Commit { hash: hash.into(), at, message: message.trim().into(), changes: Vec::new() });
        }
    }
    commits
}
