//! Picks the lines that speak of a failure out of any output. They can show that a failure is new, but never excuse one.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use tommy_proto::{ops::keeper::Executed, text::one_line};

use super::pattern;

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u:\bfail|error\b|\bpanic|exception\b|^not ok|^\s*-->|^[\w./-]+\.\w+[:(]\d+)|^\s*[✕✖×●]")
});
/// Totals change whenever a test is added, and a passing test may have "error" in its name.
static NO_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u:\b\d+ (failed|failing|failures?|errors?|passed|problems?|previous|targets?)\b|^test result:|^# fail \d+$",
        r"|^failed \(|\btests run: |^ok\b|\.\.\. (ok|ignored)|\bpassed\b|^[-\s]*pass\b|^=== run|^# subtest|^\s*(compiling|checking) |complete log)|^\s*[✓✔ℹ]",
    ))
});
static ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[E#] )?\s*(?:[A-Za-z]+Error|error\[[A-Z0-9]+\]): |^\S+:\d+: error[:\[]"));
/// Line numbers, times, addresses and counters.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u::\d+(:\d+)?\b|\(\d+(,\d+)?\)|\bline \d+|\b\d+(\.\d+)? ?(ms|s)\b|\b0x[0-9a-f]+|^\s*\d+(:\d+|\)|\s+\|)|^not ok \d+)",
    )
});

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Failure {
    pub shown: String,
    /// The same when the failure has only moved or taken another time.
    key: String,
}

impl Failure {
    pub(super) fn of_test(name: &str) -> Self {
        Self { shown: format!("FAILED {}", one_line(name, 300)), key: name.to_owned() }
    }

    fn of_line(line: &str) -> Self {
        Self { shown: one_line(line, 300), key: one_line(&VOLATILE.replace_all(line, ""), 300) }
    }
}

/// The failures of a run. There is at least one unless it passed.
pub(super) fn of(done: &Executed) -> Vec<Failure> {
    if done.passed() {
        return Vec::new();
    }
    let status = if done.timed_out { "timed out".to_owned() } else { format!("exit code {}", done.exit_code) };
    let mut found = in_text(&done.output);
    if found.is_empty() {
        // In a form that is not known, any difference counts.
        let lines = done.output.lines().filter(|line| !line.trim().is_empty());
        found = lines.chain([&*status]).map(Failure::of_line).collect();
    } else if done.timed_out {
        found.push(Failure::of_line(&status));
    }
    found
}

/// The lines in which a compiler or an interpreter names an error.
pub(super) fn errors(done: &Executed) -> Vec<Failure> {
    done.output.lines().filter(|line| ERROR.is_match(line)).map(Failure::of_line).collect()
}

pub(super) fn in_text(text: &str) -> Vec<Failure> {
    text.lines().filter(|line| FAILURE.is_match(line) && !NO_FAILURE.is_match(line)).map(Failure::of_line).collect()
}

/// The failures that are new, and those that were there `before`.
pub(super) fn split(now: Vec<Failure>, before: &[Failure]) -> (Vec<Failure>, Vec<Failure>) {
    new_and_old(now, before, |failure| failure.key.as_str())
}

/// The items whose key `before` lacks, and the others. A second one of a kind is new.
pub(super) fn new_and_old<T>(now: Vec<T>, before: &[T], key: fn(&T) -> &str) -> (Vec<T>, Vec<T>) {
    let mut allowance: HashMap<&str, usize> = HashMap::new();
    before.iter().for_each(|item| *allowance.entry(key(item)).or_default() += 1);
    now.into_iter().partition(|item| match allowance.get_mut(key(item)) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn failed(output: &str) -> Vec<Failure> {
        of(&Executed { exit_code: 1, timed_out: false, output: output.into() })
    }

    #[track_caller]
    fn check(before: &str, now: &str, new: &[&str]) {
        let (found, _) = split(failed(now), &failed(before));
        assert_eq!(found.iter().map(|failure| &failure.shown).collect::<Vec<_>>(), new);
    }

    #[test]
    fn a_failure_that_only_moved_is_not_new() {
        check(
            "test old ... FAILED\nthread 'old' (71) panicked at src/lib.rs:4:5:\ntest result: FAILED. 0 passed; 1 failed",
            "test error_path ... ok\ntest old ... FAILED\ntest new ... FAILED\nthread 'old' (98) panicked at src/lib.rs:9:5:\n\
             test result: FAILED. 1 passed; 2 failed",
            &["test new ... FAILED"],
        );
        check(
            "FAILED tests/test_a.py::test_1 - assert 0\n1 failed in 0.02s",
            "FAILED tests/test_a.py::test_1 - assert 0\nFAILED tests/test_a.py::test_2 - assert 0\n2 failed in 0.31s",
            &["FAILED tests/test_a.py::test_2 - assert 0"],
        );
        check("--- FAIL: TestA (0.00s)\nFAIL\tapp\t0.004s", "--- FAIL: TestA (0.12s)\nFAIL\tapp\t0.2s", &[]);
        check("not ok 1 - adds\n# fail 1", "ok 1 - error is shown\nnot ok 2 - adds\n# fail 1", &[]);
        check(
            "a.ts(3,1): error TS2304: x",
            "a.ts(7,1): error TS2304: x\na.ts(9,1): error TS2304: x",
            &["a.ts(9,1): error TS2304: x"],
        );
    }

    #[test]
    fn output_in_an_unknown_form_is_compared_whole() {
        check("a.txt is short", "a.txt is short", &[]);
        check("a.txt is short", "a.txt is short\nb.txt is short", &["b.txt is short"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_failed_check_always_has_failures_and_none_is_new_against_itself(output in "(\\PC{0,20}(FAIL|error|\n)){0,6}") {
            let found = failed(&output);
            prop_assert!(!found.is_empty());
            prop_assert_eq!(split(found.clone(), &found), (Vec::new(), found));
        }
    }
}
