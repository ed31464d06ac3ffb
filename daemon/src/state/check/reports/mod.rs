//! Reads which tests failed, and whether the run got to its end, from a test runner's report.

mod junit;
mod printed;

use std::{path::Path, sync::LazyLock, time::SystemTime};

use regex::Regex;
use serde_json::Value;
use tommy_proto::{ops::keeper::Executed, text::one_line};

use super::{Check, below, files, pattern, shell};

/// For runners that do not say when they have stopped early.
static STOPS_EARLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:\s--?(?:bail|failfast|fail-fast)|mocha\s(?:.*\s)?-b|unittest\s(?:.*\s)?-f)(?:[\s=]|$)")
});
static RUNS_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)(?:pytest|unittest|jest|vitest|mocha|tape?|nextest|tests?)(?-u:\b)"));
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^(?:Traceback \(most|Node\.js v|Segmentation fault|Killed|Aborted|\S*sh: .*(?:not found|cannot open)).*",
    )
});

#[derive(Debug, Clone, Default)]
pub(super) struct Tests {
    pub failed: Vec<String>,
    /// `None` if the runner does not say.
    pub passed: Option<usize>,
    /// Why some tests may not have run, or may have failed unnamed.
    pub unfinished: Option<String>,
    /// Where the report ends in the output. It is 0 for a report in a file.
    pub end: usize,
}

/// `None` if there is no report. It blocks.
pub(super) fn read(check: &Check, done: &Executed, work: &Path, began: SystemTime) -> Option<Tests> {
    let mut tests = printed::read(&done.output);
    if done.passed() {
        return tests;
    }
    if tests.as_ref().is_none_or(|tests| tests.failed.is_empty())
        && let Some(in_files) = junit::read(work, began)
    {
        tests = Some(Tests { unfinished: in_files.unfinished.or(printed::interruption(&done.output)), ..in_files });
    }
    let mut tests = tests?;
    // Package managers print the script that they run, which may be another folder's.
    let scripts = done.output.lines().take(8).filter_map(|line| line.strip_prefix("> ").or(line.strip_prefix("$ ")));
    let package = files::package_json(&below(work, &check.folder));
    let cut_short = [check.command.as_str()].into_iter().chain(scripts).find_map(cuts_short);
    let cut_short = cut_short.or_else(|| script_cuts_short(&check.command, &package, shell::DEEPEST_SCRIPT));
    // Only after a printed report, since a failing test's own output may hold a crash.
    let crash = if tests.end > 0 { CRASH.find(&done.output[tests.end..]) } else { None };
    let crash = crash.map(|line| format!("crashes after its tests ({})", one_line(line.as_str(), 160)));
    tests.unfinished = tests.unfinished.or(cut_short).or(crash);
    Some(tests)
}

/// Whether a step of a command looks as if it runs tests.
pub(super) fn runs_tests(step: &str) -> bool {
    let step = step.trim_start_matches([' ', '!']);
    RUNS_TESTS.is_match(step) && !step.starts_with("cd ") && !step.starts_with("test ")
}

/// How a failing test keeps the rest of this command from running, if it does.
fn cuts_short(command: &str) -> Option<String> {
    if let Some(flag) = STOPS_EARLY.find(command) {
        return Some(format!("stops at the first failure ({})", flag.as_str().trim()));
    }
    let steps: Vec<&str> = command.split("&&").map(str::trim).collect();
    let skipped = steps.get(steps.iter().position(|step| runs_tests(step))? + 1)?;
    Some(format!("so may never reach `{}`", one_line(skipped, 80)))
}

/// The same, for the scripts of `package` that this command runs.
fn script_cuts_short(command: &str, package: &Value, depth: u8) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    shell::commands(command).find_map(|words| {
        let name = shell::package_script(&words)?;
        let script = package["scripts"][name].as_str()?;
        if package["scripts"][format!("post{name}")].is_string() && RUNS_TESTS.is_match(name) {
            return Some(format!("so never reaches the script post{name}"));
        }
        cuts_short(script).or_else(|| script_cuts_short(script, package, depth))
    })
}
