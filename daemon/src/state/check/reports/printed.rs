//! The reports that the common test runners print.

use std::sync::LazyLock;

use regex::Regex;
use tommy_proto::text::one_line;

use super::Tests;
use crate::state::check::pattern;

/// One runner's report. Each pattern is matched line by line.
struct Format {
    /// The totals that it ends with.
    summary: Regex,
    /// Its group is the name of a test that failed.
    name: Regex,
    /// Their groups are numbers in the summary.
    failed: Regex,
    passed: Regex,
    /// `passed` counts the failed tests too.
    counts_all: bool,
}

static PYTEST: LazyLock<Format> = LazyLock::new(|| {
    let summary = r"^=* ?(?:\d+ (?:failed|passed|errors?|skipped)[a-z0-9, ]*|no tests ran) in [\d.]+s.*";
    Format::new(summary, r"^(?:FAILED|ERROR) ([^(\s].*?)(?: - .*)?$", r"(\d+) (?:failed|error)", r"(\d+) passed")
});
static UNITTEST: LazyLock<Format> = LazyLock::new(|| {
    let summary = r"^Ran \d+ tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN).*";
    let failed = r"(?:\(|, )(?:failures|errors|unexpected successes)=(\d+)";
    Format { counts_all: true, ..Format::new(summary, r"^(?:FAIL|ERROR): (\S+ \(.*)", failed, r"Ran (\d+)") }
});
static CARGO: LazyLock<Format> = LazyLock::new(|| {
    let name = r"^(?:test )?(.+?)(?: \(line \d+\))?(?: - should panic| - compile(?: fail)?)? (?:\.\.\.|---) FAILED$";
    Format::new(r"^test result: .*", name, r"(\d+) failed", r"(\d+) passed")
});
static NEXTEST: LazyLock<Format> = LazyLock::new(|| {
    let name = r"^ +(?:TRY \d+ )?(?:FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[.*?\] (?:\(.*?\) )?(.+)";
    Format::new(r"^ +Summary \[.*tests? run: .*", name, r"(\d+) (?:failed|timed out)", r"(\d+) passed")
});
static JEST: LazyLock<Format> =
    LazyLock::new(|| Format::new(r"^Tests: +.*\d+ total", r"^  ● (.+)", r"(\d+) failed", r"(\d+) passed"));
static VITEST: LazyLock<Format> =
    LazyLock::new(|| Format::new(r"^ +Tests  .*\(\d+\)", r"^ FAIL  (.+ > .+)", r"(\d+) failed", r"(\d+) passed"));
static MOCHA: LazyLock<Format> = LazyLock::new(|| {
    let name = r"^  \d+\) (.+(?:\n {7,}\S.*)*?):$";
    Format::new(r"^  \d+ (?:passing \(.*|failing)$", name, r"(\d+) failing", r"(\d+) passing")
});
static NODE: LazyLock<Format> =
    LazyLock::new(|| Format::new(r"^ℹ (?:pass|fail) \d+", r"^ *✖ (.+) \([\d.]+ms\)$", r"fail (\d+)", r"pass (\d+)"));

/// What runners print when tests could not be loaded, or when they stop early.
static INTERRUPTION: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"!+ (?:stopping after|Interrupted|KeyboardInterrupt|xdist).*",
        r"ERROR [^\s:]+\.py(?: - .*)?",
        r"ERROR: (?:.*unittest\.loader\._FailedTest|setUp(?:Class|Module) ).*",
        r"error: could not compile .*",
        r" +process didn't exit successfully: .*",
        r"warning: \d+/\d+ tests? w\w+ not run .*",
        r"(?:panic|fatal error): .*",
        r"FAIL\t.* \[(?:build|setup) failed\]",
        r"  ● Test suite failed to run",
        r"Test Suites: .*\d+ of \d+ total",
        r"⎯+ (?:Failed Suites|Unhandled Errors) .*",
        r#" +(?:\d+\) )?"before (?:all|each)" hook.*"#,
        r"(?:ℹ|#) cancelled [1-9].*",
        r"  (?:'test failed'|exitCode: .*)",
        r"Bail out!.*",
    ];
    lines(&format!("^(?:{})$", signs.join("|")))
});
static CARGO_START: LazyLock<Regex> = LazyLock::new(|| lines(r"^running \d+ tests?$"));
static CARGO_WENT_ON: LazyLock<Regex> = LazyLock::new(|| lines(r"^error: \d+ targets? failed:"));
static GO_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| lines(r"^(FAIL\n(?:(?:exit status|coverage:) .*\n)*)?(FAIL|ok  )\t.*"));
static GO_NAME: LazyLock<Regex> = LazyLock::new(|| lines(r"^ *--- FAIL: (\S+)"));
static TAP_PLAN: LazyLock<Regex> = LazyLock::new(|| lines(r"^1\.\.(\d+)"));
static TAP_RESULT: LazyLock<Regex> =
    LazyLock::new(|| lines(r"^( *)(not )?ok(?: \d+)?(?: -)?(?: ([^ \t\n].*?))??( # .*)?$"));

/// All the reports in the output, as one.
pub(super) fn read(output: &str) -> Option<Tests> {
    // Nextest repeats the report that each failing test's own process printed.
    let rust = NEXTEST.read(output).or_else(|| cargo(output));
    let plain = [&PYTEST, &UNITTEST, &JEST, &VITEST, &MOCHA, &NODE].map(|format| format.read(output));
    let found = plain.into_iter().chain([rust, go(output), tap(output)]).flatten();
    let all = found.reduce(|all, more| Tests {
        failed: [all.failed, more.failed].concat(),
        passed: all.passed.zip(more.passed).map(|(some, more)| some + more),
        unfinished: all.unfinished.or(more.unfinished),
        end: all.end.max(more.end),
    })?;
    Some(Tests { unfinished: interruption(output).or(all.unfinished), ..all })
}

pub(super) fn interruption(output: &str) -> Option<String> {
    let sign = INTERRUPTION.find(output)?.as_str().trim_matches(['!', '⎯', ' ']);
    Some(format!("does not run all of its tests ({})", one_line(sign, 160)))
}

impl Format {
    fn new(summary: &str, name: &str, failed: &str, passed: &str) -> Self {
        Self {
            summary: lines(summary),
            name: lines(name),
            failed: lines(failed),
            passed: lines(passed),
            counts_all: false,
        }
    }

    fn read(&self, output: &str) -> Option<Tests> {
        let summaries: Vec<_> = self.summary.find_iter(output).collect();
        let end = summaries.last()?.end();
        let total = |count: &Regex| summaries.iter().map(|summary| sum(count, summary.as_str())).sum::<usize>();
        let mut failed = names(&self.name, output);
        // Jest heads a test's console output as it does a failure.
        failed.retain(|name| name != "Console");
        let counted = total(&self.failed);
        let passed = total(&self.passed).saturating_sub(if self.counts_all { counted } else { 0 });
        let unfinished = (failed.len() < counted).then(|| format!("names only {} of {counted} failures", failed.len()));
        Some(Tests { failed, passed: Some(passed), unfinished, end })
    }
}

fn cargo(output: &str) -> Option<Tests> {
    let mut tests = CARGO.read(output)?;
    if CARGO_START.find_iter(output).count() > CARGO.summary.find_iter(output).count() {
        tests.unfinished = Some("one of its test programs dies".to_owned());
    } else if output.contains("error: test failed, to rerun") && !CARGO_WENT_ON.is_match(output) {
        tests.unfinished = Some("cargo stops at the first target that fails, unless it has --no-fail-fast".to_owned());
    }
    Some(tests)
}

fn go(output: &str) -> Option<Tests> {
    let packages: Vec<_> = GO_PACKAGE.captures_iter(output).collect();
    let end = packages.last()?.get_match().end();
    // A package's tests print a bare FAIL when they have all run.
    let has_died = packages.iter().any(|package| &package[2] == "FAIL" && package.get(1).is_none());
    let unfinished = has_died.then(|| "the tests of a package exit before their end".to_owned());
    Some(Tests { failed: names(&GO_NAME, output), passed: None, unfinished, end })
}

fn tap(output: &str) -> Option<Tests> {
    let mut tests = Tests { end: TAP_PLAN.find_iter(output).last()?.end(), ..Tests::default() };
    let mut reported = 0;
    let mut passed = 0;
    // Tape reports on assertions, which mostly share a few names, under a comment that names their test.
    let is_tape = output.contains("\n# pass  ");
    for result in TAP_RESULT.captures_iter(output) {
        let is_excused = result.get(4).is_some_and(|remark| remark.as_str().to_uppercase().starts_with(" # TODO"));
        reported += usize::from(result[1].is_empty());
        tests.end = tests.end.max(result.get_match().end());
        match (result.get(2), result.get(3)) {
            (None, _) => passed += 1,
            _ if is_excused => {}
            (_, Some(name)) if is_tape => {
                let test = output[..name.start()].lines().rev().find_map(|line| line.strip_prefix("# "));
                tests.failed.push(one_line(&format!("{}: {}", test.unwrap_or_default(), name.as_str()), 300));
            }
            (_, Some(name)) => tests.failed.push(one_line(name.as_str(), 300)),
            (_, None) => tests.unfinished = Some("a failing test has no name".to_owned()),
        }
    }
    let planned = sum(&TAP_PLAN, output);
    if reported != planned {
        tests.unfinished = Some(format!("reports on {reported} of its {planned} tests"));
    }
    Some(Tests { passed: Some(passed), ..tests })
}

fn names(name: &Regex, output: &str) -> Vec<String> {
    name.captures_iter(output).map(|found| one_line(&found[1], 300)).collect()
}

fn sum(number: &Regex, text: &str) -> usize {
    number.captures_iter(text).filter_map(|found| found[1].parse::<u32>().ok()).map(|number| number as usize).sum()
}

fn lines(source: &str) -> Regex {
    pattern(&format!("(?m){source}"))
}
