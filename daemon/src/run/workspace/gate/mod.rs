//! The verify gate: runs the checks on the work, and again without it where they fail.

mod gate_worktree;
mod report;
mod result;
mod rules;

use std::{collections::HashMap, path::Path};

pub(crate) use gate_worktree::{Builds, GateWorktree};
pub(crate) use report::{
    GateReport, WorkStatus, blockers, evidence, failure_reason, is_of_failed_setup, output_tail, work_status,
};
pub(crate) use rules::broken_rules;
use tokio::task::spawn_blocking;
use tommy_proto::{Result, ops::keeper::Executed, text::one_line};

use super::repo::Repo;
use crate::{
    knowledge::corpus::review,
    state::{
        check::{self, Check, Judgement, Outcome, Place, Runner, edits::Change, start, unread_work},
        config::Scope,
    },
};

/// The shell's exit code for a program that is missing.
const NOT_FOUND: i32 = 127;

pub(crate) struct Gate {
    scope: Scope,
    checks: Vec<Check>,
    runner: Runner,
    gate_worktree: Option<GateWorktree>,
    pub known: KnownOutcomes,
}

/// What each check gave on a commit, by the check's index.
pub(crate) type KnownOutcomes = HashMap<(String, usize), Outcome>;

/// What the work is compared with.
#[derive(Clone, Copy)]
pub(crate) struct Before<'a> {
    pub repo: &'a Repo,
    /// Required checks are compared with this, so that a later subtask may not break what an earlier one has fixed.
    pub tip: &'a str,
    /// Optional checks are compared with this. Their new failures get merged, and must not then pass for old ones.
    pub start: &'a str,
}

impl Gate {
    pub(crate) fn new(scope: Scope, checks: Vec<Check>, runner: Runner, gate_worktree: Option<GateWorktree>) -> Self {
        Self { scope, checks, runner, gate_worktree, known: HashMap::new() }
    }

    pub(crate) fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    /// A report, if some check is sure not to start on `commit`. `task` is all that the agents are asked to do.
    pub(crate) async fn find_unstartable(
        &mut self,
        repo: &Repo,
        commit: &str,
        task: &str,
    ) -> Result<Option<GateReport>> {
        let Some(gate_worktree) = &mut self.gate_worktree else { return Ok(None) };
        let mut report = GateReport::default();
        for check in self.checks.iter().filter(|check| check.required && !(check.detected && check.may_be_missing)) {
            // Setting a worktree up takes time, and the user's checkout is often enough to show that a check can start.
            if !start::depends_on_files(check) && start::obstacle(&self.scope, check, &repo.root, task).await?.is_none()
            {
                continue;
            }
            if gate_worktree.load(repo, &self.runner, commit).await?.is_some() {
                // The first subtask meets the same failure, and reports it.
                return Ok(None);
            }
            if let Some(why) = start::obstacle(&self.scope, check, &gate_worktree.place(repo).work, task).await? {
                let why = self.scope.redactor().redact(&why).into_owned();
                let doubt = Some(format!("it cannot start in a fresh worktree: {why}"));
                let done = Executed { exit_code: NOT_FOUND, timed_out: false, output: String::new() };
                let check = Check { may_be_missing: false, ..check.clone() };
                report::add(&mut report, &check, &done, Judgement { doubt, ..Judgement::default() }, false);
            }
        }
        Ok((!report.signals.is_empty()).then_some(report))
    }

    /// Runs the checks on `commit`, and compares them with `before`. Gives `None` if there are no checks.
    pub(crate) async fn judge_commit(&mut self, commit: &str, before: Before<'_>) -> Result<Option<GateReport>> {
        if self.checks.is_empty() {
            return Ok(None);
        }
        self.known.retain(|(known, _), _| known == before.tip || known == before.start);
        let all: Vec<usize> = (0..self.checks.len()).collect();
        if let Some(failed) = self.run_missing_checks(before.repo, commit, &all).await? {
            let setup =
                self.gate_worktree.as_ref().and_then(|gate_worktree| gate_worktree.worktree_setup.setup.as_deref());
            return Ok(Some(report::of_failed_setup(setup.unwrap_or_default(), &failed)));
        }
        let now: Vec<Outcome> =
            all.iter().filter_map(|&at| self.known.get(&(commit.to_owned(), at)).cloned()).collect();
        let mut report = self.compare(&now, Some(before)).await?;
        let paths = &self.scope.core.paths;
        let env = &self.scope.caller.process.env;
        let review = review::of_commits(paths, env, &before.repo.root, &self.checks, [before.start, commit]).await?;
        report.added.notes.extend(review::to_show(Ok(review.notes), &self.scope.redactor()));
        if work_status(&report) == WorkStatus::Good {
            if let Some(gate_worktree) = &mut self.gate_worktree
                && gate_worktree.give_up_stale_builds(&review.changes).await?
            {
                self.known.clear();
                return Box::pin(self.judge_commit(commit, before)).await;
            }
            self.prove_checks_see_work(before.repo, commit, now, review.changes, &mut report).await?;
        }
        Ok(Some(report))
    }

    /// Makes the gate's worktree hold `commit`, set up. Gives the set-up command's result if that failed.
    pub(crate) async fn load(&mut self, repo: &Repo, commit: &str) -> Result<Option<Executed>> {
        let Some(gate_worktree) = &mut self.gate_worktree else { return Ok(None) };
        gate_worktree.load(repo, &self.runner, commit).await
    }

    /// Judges the checkout as it is. With nothing before it, every failure is new.
    pub(crate) async fn judge_folder(&mut self, dir: &Path, before: Option<Before<'_>>) -> Result<GateReport> {
        let place = Place::in_checkout(dir);
        let mut now = Vec::new();
        for check in &self.checks {
            now.push(check::run(&self.scope, &self.runner, check, &place).await?);
        }
        let mut report = self.compare(&now, before).await?;
        if let Some(before) = before {
            let env = &self.scope.caller.process.env;
            let notes = review::of_checkout(&self.scope.core.paths, env, dir, &self.checks, before.start).await;
            report.added.notes.extend(review::to_show(notes, &self.scope.redactor()));
        }
        Ok(report)
    }

    async fn compare(&mut self, now: &[Outcome], before: Option<Before<'_>>) -> Result<GateReport> {
        let mut report = GateReport::default();
        for (at, outcome) in now.iter().enumerate() {
            let mut earlier = None;
            let mut awaits_a_file = false;
            if let Some(before) = before
                && outcome.needs_baseline(&self.checks[at])
            {
                let commit = if self.checks[at].required { before.tip } else { before.start };
                // If set-up fails there, nothing is known of it, and every failure counts as new.
                self.run_missing_checks(before.repo, commit, &[at]).await?;
                earlier = self.known.get(&(commit.to_owned(), at));
                awaits_a_file = self.awaits_a_file(before.repo, at, outcome).await?;
            }
            let check = &self.checks[at];
            let mut found = check::judge(outcome, earlier);
            found.doubt = found.doubt.map(|why| self.scope.redactor().redact(&why).into_owned());
            report::add(&mut report, check, &outcome.done, found, awaits_a_file);
            if outcome.ran_no_tests() {
                report.added.notes.push(format!("{} passes, but ran no tests", check.name));
            } else if earlier.is_some_and(|earlier| !earlier.done.passed() && outcome.lost_test_report(earlier)) {
                report.added.notes.push(format!("{} passes now, but no longer reports on its tests", check.name));
            }
        }
        Ok(report)
    }

    /// Whether the plan's own check cannot start yet because the plan still has to write a file, such as its script.
    async fn awaits_a_file(&self, repo: &Repo, at: usize, outcome: &Outcome) -> Result<bool> {
        let check = &self.checks[at];
        match &self.gate_worktree {
            Some(gate_worktree) if check.must_pass && start::failure(&outcome.done).is_some() => {
                Ok(start::obstacle(&self.scope, check, &gate_worktree.place(repo).work, "").await?.is_some())
            }
            _ => Ok(false),
        }
    }

    /// Where the checks may be reading the user's checkout, breaks the changed files to see whether they notice.
    async fn prove_checks_see_work(
        &mut self,
        repo: &Repo,
        commit: &str,
        outcomes: Vec<Outcome>,
        changes: Vec<Change>,
        report: &mut GateReport,
    ) -> Result<()> {
        let Some(gate_worktree) = &mut self.gate_worktree else { return Ok(()) };
        let place = gate_worktree.place(repo);
        let evidence = unread_work::Evidence {
            place: place.clone(),
            checks: self.checks.clone(),
            outcomes: outcomes.clone(),
            changes,
            borrowed: gate_worktree.borrowed.clone(),
        };
        let caller = self.scope.caller.clone();
        let suspicion = spawn_blocking(move || unread_work::suspect(&caller.process.env, &evidence)).await?;
        let Some(unread_work::Suspicion { cause, sources }) = suspicion else { return Ok(()) };
        let files = one_line(&sources.join(", "), 160);
        let work = place.work.clone();
        let breaking = move || unread_work::break_sources(&work, &sources);
        gate_worktree.load(repo, &self.runner, commit).await?;
        gate_worktree.holds = None;
        spawn_blocking(breaking).await??;
        if gate_worktree.worktree_setup.set_up(&self.runner, &place.work).await?.is_some() {
            // Set-up failed on the broken files, which proves that it builds this work.
            return Ok(());
        }
        let mut unaffected = Vec::new();
        let mut has_seen = false;
        for (check, outcome) in self.checks.iter().zip(&outcomes).filter(|(check, _)| check.required) {
            let broken = check::run(&self.scope, &self.runner, check, &place).await?;
            if check::judge(&broken, Some(outcome)).is_good() {
                unaffected.push(format!("{}: it still passes with {files} broken on purpose; {cause}", check.name));
            } else {
                has_seen |= start::failure(&outcome.done).is_none();
            }
        }
        // A project may well have one check that is not about these files, as long as another is.
        let list = if has_seen { &mut report.added.notes } else { &mut report.added.unverified };
        list.extend(unaffected);
        report::conclude(report);
        Ok(())
    }

    /// Runs those of `wanted` that have not run on `commit`. Gives the set-up command's result if that failed.
    async fn run_missing_checks(&mut self, repo: &Repo, commit: &str, wanted: &[usize]) -> Result<Option<Executed>> {
        let missing: Vec<usize> =
            wanted.iter().copied().filter(|&at| !self.known.contains_key(&(commit.to_owned(), at))).collect();
        let Some(gate_worktree) = &mut self.gate_worktree else { return Ok(None) };
        if missing.is_empty() {
            return Ok(None);
        }
        if let Some(failed) = gate_worktree.load(repo, &self.runner, commit).await? {
            return Ok(Some(failed));
        }
        for at in missing {
            let outcome = check::run(&self.scope, &self.runner, &self.checks[at], &gate_worktree.place(repo)).await?;
            self.known.insert((commit.to_owned(), at), outcome);
        }
        Ok(None)
    }
}
