//! What a check's result says of the work, given its result without the work.

use std::{path::Path, sync::LazyLock, time::SystemTime};

use regex::Regex;
use tommy_proto::{ops::keeper::Executed, text::one_line};

use super::{
    Check,
    lines::{self, Failure},
    pattern,
    reports::{self, Tests},
    start,
};

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]|\r"));
/// From here on, exit codes are the shell's own or stand for signals.
const FIRST_SHELL_CODE: i32 = 126;

/// One run of a check.
#[derive(Clone)]
pub(crate) struct Outcome {
    /// Its output has no colours, and its paths start at the tree's top.
    pub done: Executed,
    pub(super) tests: Option<Tests>,
    /// Some Python that it started had its imports pointed at the work.
    pub(super) python_hook_ran: bool,
}

impl Outcome {
    /// It blocks, to read the reports that were written under `work` since `began`.
    pub(super) fn read(check: &Check, mut done: Executed, work: &Path, began: SystemTime) -> Self {
        let output = COLOUR.replace_all(&done.output, "").replace(&format!("{}/", work.display()), "");
        done.output = output.replace(&*work.to_string_lossy(), ".");
        let tests = reports::read(check, &done, work, began);
        Self { done, tests, python_hook_ran: false }
    }

    /// It passed, but its runner says that it had nothing to run.
    pub(crate) fn ran_no_tests(&self) -> bool {
        self.done.passed() && self.tests.as_ref().is_some_and(|tests| tests.passed == Some(0))
    }

    /// Whether it has to be compared with a run without the work. An exit code of 0 may come before any test has run.
    pub(crate) fn needs_baseline(&self, check: &Check) -> bool {
        let runs_tests = reports::runs_tests(&check.name) || check.command.split("&&").any(reports::runs_tests);
        !self.done.passed() || runs_tests && !self.has_whole_report()
    }

    /// It passed, without the report on its tests that it gave `before`.
    pub(crate) fn lost_test_report(&self, before: &Self) -> bool {
        self.done.passed() && !self.has_whole_report() && before.has_whole_report()
    }

    fn has_whole_report(&self) -> bool {
        self.tests.as_ref().is_some_and(|tests| tests.unfinished.is_none() && tests.passed != Some(0))
    }

    fn failed_tests(&self) -> Vec<Failure> {
        self.tests.iter().flat_map(|tests| &tests.failed).map(|name| Failure::of_test(name)).collect()
    }

    /// The lines of failure that the runner's report does not account for.
    fn other_failures(&self) -> Vec<Failure> {
        lines::in_text(&self.done.output[self.tests.as_ref().map_or(0, |tests| tests.end)..])
    }
}

/// With neither `new` nor `doubt`, the check passed or its failures are excused.
#[derive(Debug, Default)]
pub(crate) struct Judgement {
    /// Failures that the work brought.
    pub new: Vec<String>,
    pub old: Vec<String>,
    /// Why a run with no new failure still shows nothing.
    pub doubt: Option<String>,
}

impl Judgement {
    pub(crate) fn is_good(&self) -> bool {
        self.new.is_empty() && self.doubt.is_none()
    }
}

/// Only named tests that failed `before` are excused, and only in a run that otherwise finished.
pub(crate) fn judge(now: &Outcome, before: Option<&Outcome>) -> Judgement {
    // If it failed before, it may be a check that speaks only when it fails.
    if before.is_some_and(|before| before.done.passed() && now.lost_test_report(before)) {
        let failure = "it now exits 0 before all of its tests have reported".to_owned();
        return Judgement { new: vec![failure], ..Judgement::default() };
    } else if now.done.passed() {
        return Judgement::default();
    }
    if let Some(why) = start::failure(&now.done)
        && before.is_none_or(|before| start::failure(&before.done).is_some())
    {
        return Judgement { doubt: Some(format!("it cannot start: {why}")), ..Judgement::default() };
    }
    let earlier = |failures: fn(&Outcome) -> Vec<Failure>| before.map(failures).unwrap_or_default();
    let (mut new, mut old) = lines::split(now.failed_tests(), &earlier(Outcome::failed_tests));
    let doubt = doubt(now, before);
    if new.is_empty() && doubt.is_none() {
        new = lines::split(now.other_failures(), &earlier(Outcome::other_failures)).0;
    } else if new.is_empty() {
        (new, old) = lines::split(lines::of(&now.done), &earlier(|before| lines::of(&before.done)));
    }
    // Where tests cannot even load, the error says more than their names do.
    if !new.is_empty() && now.tests.as_ref().is_none_or(|tests| tests.unfinished.is_some() || tests.failed.is_empty()) {
        let errors = lines::split(lines::errors(&now.done), &earlier(|before| lines::errors(&before.done))).0;
        new.splice(..0, errors.into_iter().take(1));
    }
    let doubt = if new.is_empty() { doubt } else { None };
    Judgement { doubt, new: shown(new), old: shown(old) }
}

fn doubt(now: &Outcome, before: Option<&Outcome>) -> Option<String> {
    let last_line = one_line(now.done.output.trim_end().lines().last().unwrap_or("it printed nothing"), 160);
    let code = now.done.exit_code;
    if now.done.timed_out {
        return Some("it timed out".to_owned());
    }
    let Some(tests) = now.tests.as_ref().filter(|tests| !tests.failed.is_empty() || tests.unfinished.is_some()) else {
        return Some(format!("it fails with or without the work, and no test report says which tests ({last_line})"));
    };
    // Some runners exit with the number of failures.
    let ends_otherwise = |before: &Outcome| {
        before.done.exit_code != code && (code >= FIRST_SHELL_CODE || before.failed_tests().len() == tests.failed.len())
    };
    if let Some(why) = &tests.unfinished {
        Some(format!("it fails with or without the work, and {why}"))
    } else if tests.passed == Some(0) {
        Some("no test passes, with or without the work".to_owned())
    } else if before.is_some_and(ends_otherwise) {
        Some(format!("it now ends with exit code {code} ({last_line})"))
    } else {
        None
    }
}

/// Some runners list a failure twice.
fn shown(failures: Vec<Failure>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    failures.into_iter().map(|failure| failure.shown).filter(|line| seen.insert(line.clone())).collect()
}
