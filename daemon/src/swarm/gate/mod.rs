//! The verify gate: runs the checks, and counts only the failures that the work itself brought.

mod checks;
mod failures;

use std::{collections::HashMap, path::Path};

pub use checks::{Check, choose, why_none};
use tommy_proto::{
    OsText, Result,
    ops::{
        keeper::{Exec, Executed},
        swarm::{Signal, Verdict, VerifyReport},
    },
};

use self::failures::Failure;
use super::{furnish::Furnishing, repo::Repo, worktree::Worktree};
use crate::{
    plan::{brief::ending, paths},
    session::Link,
};

const MAX_FAILURES_PER_CHECK: usize = 25;
const MAX_OUTPUT_BYTES: usize = 4000;
const NOT_FOUND: i32 = 127;
/// A change to one of these makes the set-up command run again.
const MANIFESTS: [&str; 17] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    "requirements-dev.txt",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "Gemfile",
    "composer.json",
    ".gitmodules",
    ".gitignore",
];

pub struct Gate {
    checks: Vec<Check>,
    link: Link,
    /// Its own worktree, which keeps build caches from one merge to the next.
    bench: Option<Bench>,
    /// What each check gave on a commit, by the check's place.
    known: HashMap<(String, usize), Outcome>,
}

pub struct Bench {
    pub worktree: Worktree,
    pub furnishing: Furnishing,
    /// The commit that it was set up for.
    pub furnished_at: Option<String>,
}

/// What the work is compared with.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub repo: &'a Repo,
    /// For required checks, so that what one subtask has fixed, a later one may not break.
    pub tip: &'a str,
    /// For the others, whose new failures are merged and must not then pass for old ones.
    pub start: &'a str,
}

#[derive(Clone)]
struct Outcome {
    done: Executed,
    failures: Vec<Failure>,
}

impl Gate {
    pub fn new(checks: Vec<Check>, link: Link, bench: Option<Bench>) -> Self {
        Self { checks, link, bench, known: HashMap::new() }
    }

    /// `None` if there are no checks.
    pub async fn judge_commit(&mut self, commit: &str, before: Before<'_>) -> Result<Option<VerifyReport>> {
        if self.checks.is_empty() {
            return Ok(None);
        }
        self.known.retain(|(known, _), _| known == before.tip || known == before.start);
        let all: Vec<usize> = (0..self.checks.len()).collect();
        if let Some(setup) = self.learn(before.repo, commit, &all).await? {
            let command = self.bench.as_ref().and_then(|bench| bench.furnishing.setup.clone()).unwrap_or_default();
            let output = ending(&setup.output, MAX_OUTPUT_BYTES);
            let signal = Signal { command, required: true, passed: false, exit_code: setup.exit_code, output };
            let (signals, new_failures) =
                ([("setup".to_owned(), signal)].into(), vec!["setup: it fails on this tree".to_owned()]);
            return Ok(Some(VerifyReport {
                verdict: Verdict::Rejected,
                signals,
                new_failures,
                ..VerifyReport::default()
            }));
        }
        let now = all.iter().filter_map(|&at| self.known.get(&(commit.to_owned(), at)).cloned()).collect();
        self.compare(now, Some(before)).await.map(Some)
    }

    /// Judges a folder as it is. With nothing before it, every failure is new.
    pub async fn judge_folder(&mut self, dir: &Path, before: Option<Before<'_>>) -> Result<VerifyReport> {
        let mut now = Vec::new();
        for check in &self.checks {
            now.push(run(&self.link, check, dir).await?);
        }
        self.compare(now, before).await
    }

    async fn compare(&mut self, now: Vec<Outcome>, before: Option<Before<'_>>) -> Result<VerifyReport> {
        let mut report = VerifyReport::default();
        for (at, outcome) in now.into_iter().enumerate() {
            let mut earlier = None;
            if let Some(before) = before.filter(|_| !outcome.done.passed()) {
                let commit = if self.checks[at].required { before.tip } else { before.start };
                // If set-up fails there, nothing is known of it, and every failure counts as new.
                self.learn(before.repo, commit, &[at]).await?;
                earlier = self.known.get(&(commit.to_owned(), at));
            }
            add_signal(&mut report, &self.checks[at], outcome, earlier);
        }
        Ok(report)
    }

    /// Runs those of `wanted` that have not run on `commit`. Gives the set-up command's result if that failed.
    async fn learn(&mut self, repo: &Repo, commit: &str, wanted: &[usize]) -> Result<Option<Executed>> {
        let missing: Vec<usize> =
            wanted.iter().copied().filter(|&at| !self.known.contains_key(&(commit.to_owned(), at))).collect();
        let Some(bench) = self.bench.as_mut().filter(|_| !missing.is_empty()) else { return Ok(None) };
        if let Some(failed) = bench.load(repo, &self.link, commit).await? {
            return Ok(Some(failed));
        }
        for at in missing {
            self.known.insert((commit.to_owned(), at), run(&self.link, &self.checks[at], &bench.worktree.dir).await?);
        }
        Ok(None)
    }
}

impl Bench {
    async fn load(&mut self, repo: &Repo, link: &Link, commit: &str) -> Result<Option<Executed>> {
        if let Some(furnished_at) = self.furnished_at.take() {
            let changed = match &self.furnishing.setup {
                Some(_) => repo.changed_files(&furnished_at, commit).await?,
                None => Vec::new(),
            };
            if !changed.iter().any(|path| MANIFESTS.contains(&paths::split(path).1)) {
                self.worktree.switch_to(repo, commit).await?;
                self.furnished_at = Some(furnished_at);
                return Ok(None);
            }
        }
        self.worktree.create(repo, commit).await?;
        let failed = self.furnishing.apply(repo, link, &self.worktree).await?;
        self.furnished_at = failed.is_none().then(|| commit.to_owned());
        Ok(failed)
    }
}

/// The first failure that rejects the work.
pub fn first_blocker(report: &VerifyReport) -> &str {
    let blocks = |failure: &&String| {
        report.signals.iter().any(|(name, signal)| signal.required && failure.starts_with(&format!("{name}: ")))
    };
    report.new_failures.iter().find(blocks).map_or("", String::as_str)
}

/// What an agent needs to know to repair the new failures.
pub fn evidence(report: &VerifyReport) -> String {
    let failing = report.signals.values().filter(|signal| !signal.output.is_empty());
    let outputs = failing.map(|signal| format!("\n\n$ {}\n{}", signal.command, signal.output));
    let listed: Vec<&str> = report.new_failures.iter().take(MAX_FAILURES_PER_CHECK).map(String::as_str).collect();
    outputs.fold(format!("New failures:\n- {}", listed.join("\n- ")), |text, output| text + &output)
}

async fn run(link: &Link, check: &Check, dir: &Path) -> Result<Outcome> {
    let mut exec = Exec::shell(&check.command, dir.to_owned(), check.timeout_seconds);
    // Test runners must not wait for changes, and Python's cache cannot tell two edits in one second apart.
    exec.argv.splice(..0, ["/usr/bin/env", "CI=true", "PYTHONDONTWRITEBYTECODE=1"].map(OsText::from));
    let done = link.exec(&exec).await?;
    Ok(Outcome { failures: failures::of(&done, dir), done })
}

fn add_signal(report: &mut VerifyReport, check: &Check, now: Outcome, before: Option<&Outcome>) {
    // A check that never ends has shown nothing, even if it never ended before either.
    let excused = before.filter(|_| !now.done.timed_out).map_or(&[][..], |before| &before.failures);
    let (mut new, mut old) = failures::split(now.failures, excused);
    if now.done.exit_code == NOT_FOUND && before.is_none_or(|before| before.done.exit_code == NOT_FOUND) {
        report.degraded_signals.extend(check.required.then(|| check.name.clone()));
        (new, old) = Default::default();
    }
    let verdict = match (now.done.passed(), check.required && !new.is_empty()) {
        (true, _) => Verdict::Pass,
        (false, false) => Verdict::Warn,
        (false, true) => Verdict::Rejected,
    };
    report.verdict = report.verdict.max(verdict);
    let output = if new.is_empty() { String::new() } else { ending(&now.done.output, MAX_OUTPUT_BYTES) };
    let (command, required, passed) = (check.command.clone(), check.required, now.done.passed());
    report
        .signals
        .insert(check.name.clone(), Signal { command, required, passed, exit_code: now.done.exit_code, output });
    for (list, failures) in [(&mut report.new_failures, new), (&mut report.preexisting_failures, old)] {
        list.extend(
            failures.iter().take(MAX_FAILURES_PER_CHECK).map(|failure| format!("{}: {}", check.name, failure.shown)),
        );
    }
}
