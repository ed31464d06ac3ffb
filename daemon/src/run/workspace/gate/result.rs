//! The gate's report in brief, as a session's row or a landing shows it.

use tommy_proto::ops::check::{CheckResult, CheckState};

use super::{Gate, GateReport, WorkStatus, report, work_status};
use crate::state::check::{self, Outcome, start};

impl Gate {
    /// `report` is what `judge_commit` has just said of `commit`, compared with `tip`.
    pub(crate) fn result(&self, report: &GateReport, commit: &str, tip: &str) -> CheckResult {
        let state = self.state(report, commit, tip);
        let mut notes = if state == CheckState::Unverified { report.added.unverified.clone() } else { Vec::new() };
        notes.extend_from_slice(&report.added.notes);
        if report::first_blocker(report).is_empty() {
            notes.extend(report.new_failures.first().map(|failure| format!("an optional check fails, {failure}")));
        }
        let command = self.scope.redactor().redact(&check::summary(&self.checks)).into_owned();
        CheckResult { command, state, notes }
    }

    fn state(&self, report: &GateReport, commit: &str, tip: &str) -> CheckState {
        let outcome = |commit: &str, at: usize| self.known.get(&(commit.to_owned(), at));
        let ran_and_failed =
            |run: &Outcome| !run.done.passed() && !run.done.timed_out && start::failure(&run.done).is_none();
        let mut required = (0..self.checks.len()).filter(|&at| self.checks[at].required);
        let fails_either_way = |at: usize| [commit, tip].iter().all(|it| outcome(it, at).is_some_and(ran_and_failed));
        let has_pass = report.signals.values().any(|signal| signal.required && signal.passed);
        match work_status(report) {
            WorkStatus::Broken => CheckState::Failed,
            _ if required.any(fails_either_way) => CheckState::FailedBefore,
            WorkStatus::Good if has_pass => CheckState::Passed,
            _ => CheckState::Unverified,
        }
    }
}
