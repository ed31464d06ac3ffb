//! Builds the gate's report, and says what it means for the work. No I/O happens here.

use tommy_proto::{
    Extended,
    ops::{
        keeper::Executed,
        swarm::{Caveats, Signal, Verdict, VerifyReport},
    },
    text::one_line,
};

use crate::{
    decide::plan::brief::last_part,
    state::check::{self, Check, Judgement},
};

/// Limit (checks): New or old failures that are listed for one check. The rest still count.
const MAX_FAILURES_PER_CHECK: usize = 25;
/// Limit (checks): Bytes of a check's output in a report or a message to an agent. It has the end.
const MAX_OUTPUT_BYTES: usize = 4000;

const SETUP_FAILURE: &str = "it fails on this tree";

pub(crate) type GateReport = Extended<VerifyReport, Caveats>;

/// What a report means for the work that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkStatus {
    Good,
    /// It brought failures.
    Broken,
    /// Nothing is known of it, through no fault of its own.
    Unverified,
    /// It broke nothing, and the plan's own check does not pass yet.
    Unfinished,
}

pub(crate) fn work_status(report: &GateReport) -> WorkStatus {
    if !first_blocker(report).is_empty() {
        WorkStatus::Broken
    } else if !report.added.unverified.is_empty() {
        WorkStatus::Unverified
    } else if !report.added.unmet.is_empty() {
        WorkStatus::Unfinished
    } else {
        WorkStatus::Good
    }
}

/// One line that tells people why the work is not accepted, or `None` if it is good.
pub(crate) fn failure_reason(report: &GateReport) -> Option<String> {
    Some(match work_status(report) {
        WorkStatus::Good => return None,
        WorkStatus::Broken => format!("the verify gate failed ({})", one_line(first_blocker(report), 160)),
        WorkStatus::Unverified => format!("the work is unverified ({})", one_line(&report.added.unverified[0], 500)),
        WorkStatus::Unfinished => {
            format!("the plan's verify does not pass ({})", one_line(&report.added.unmet[0], 200))
        }
    })
}

/// The first new failure that rejects the work.
pub(super) fn first_blocker(report: &GateReport) -> &str {
    report.new_failures.iter().find(|failure| blocks(report, failure)).map_or("", String::as_str)
}

/// The new failures that reject the work, for people. They name their check only if there are several.
pub(crate) fn blockers(report: &GateReport) -> Vec<String> {
    let only_check = report.signals.keys().next().filter(|_| report.signals.len() == 1);
    let label = only_check.map(|name| format!("{name}: ")).unwrap_or_default();
    let blocking = report.new_failures.iter().filter(|failure| blocks(report, failure));
    blocking.map(|failure| failure.strip_prefix(&label).unwrap_or(failure).to_owned()).collect()
}

fn blocks(report: &GateReport, failure: &str) -> bool {
    report.signals.iter().any(|(name, signal)| signal.required && failure.starts_with(&format!("{name}: ")))
}

/// What an agent needs to know to repair the failures.
pub(crate) fn evidence(report: &GateReport) -> String {
    let mut sections = Vec::new();
    for (title, failures) in [("New failures", &report.new_failures), ("These have to pass too", &report.added.unmet)] {
        let listed: Vec<&str> = failures.iter().take(MAX_FAILURES_PER_CHECK).map(String::as_str).collect();
        if !listed.is_empty() {
            sections.push(format!("{title}:\n- {}", listed.join("\n- ")));
        }
    }
    let failing = report.signals.values().filter(|signal| !signal.output.is_empty());
    sections.extend(failing.map(|signal| format!("$ {}\n{}", signal.command, signal.output)));
    sections.join("\n\n")
}

pub(crate) fn output_tail(done: &Executed) -> String {
    last_part(&done.output, MAX_OUTPUT_BYTES)
}

pub(crate) fn is_of_failed_setup(report: &GateReport) -> bool {
    report.new_failures == [format!("setup: {SETUP_FAILURE}")]
}

pub(super) fn of_failed_setup(command: &str, done: &Executed) -> GateReport {
    let mut report = GateReport::default();
    let judgement = Judgement { new: vec![SETUP_FAILURE.to_owned()], ..Judgement::default() };
    add(&mut report, &Check::new("setup", command), done, judgement, false);
    report
}

/// `awaits_a_file` is for a check that cannot start until the plan has written its script.
pub(super) fn add(report: &mut GateReport, check: &Check, done: &Executed, found: Judgement, awaits_a_file: bool) {
    let named = |line: &String| format!("{}: {line}", check.name);
    let listed = |failures: &[String]| failures.iter().take(MAX_FAILURES_PER_CHECK).map(named).collect::<Vec<_>>();
    let cannot_start = found.doubt.is_some() && check::start::failure(done).is_some();
    if cannot_start && check.required && !awaits_a_file {
        report.degraded_signals.push(check.name.clone());
    }
    let counts = check.required && !(cannot_start && check.may_be_missing);
    if counts && !done.passed() && found.new.is_empty() {
        if check.must_pass && (awaits_a_file || !cannot_start) {
            report.added.unmet.extend(listed(if found.old.is_empty() { found.doubt.as_slice() } else { &found.old }));
        } else {
            report.added.unverified.extend(found.doubt.iter().map(named));
        }
    }
    report.new_failures.extend(listed(&found.new));
    if !check.must_pass && (found.doubt.is_none() || !check.required) {
        report.preexisting_failures.extend(listed(&found.old));
    }
    let passed = done.passed() && found.new.is_empty();
    let is_quiet = passed || found.new.is_empty() && !(counts && (check.must_pass || found.doubt.is_some()));
    let signal = Signal {
        command: check.command.clone(),
        required: check.required,
        passed,
        exit_code: done.exit_code,
        output: if is_quiet { String::new() } else { output_tail(done) },
    };
    report.signals.insert(check.name.clone(), signal);
    conclude(report);
}

pub(super) fn conclude(report: &mut GateReport) {
    report.verdict = match work_status(report) {
        WorkStatus::Good if report.signals.values().all(|signal| signal.passed) => Verdict::Pass,
        WorkStatus::Good => Verdict::Warn,
        _ => Verdict::Rejected,
    };
}
