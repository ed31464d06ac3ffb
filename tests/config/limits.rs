//! Settings that are very large or very deep. Read in quadratic time, each of these would outlast the test's patience.

use super::{setting, write_yaml};
use crate::support::{Sandbox, assert_has};

#[test]
fn a_value_may_run_over_very_many_lines() {
    let entries: String = (0..30_000).map(|n| format!("“h{n}, # it's here\n")).collect();
    let user = Sandbox::new().conf(&format!("FAILOVER=first,\n{entries}last"));
    let (list, _) = setting(&user, "FAILOVER");
    assert_eq!((&list[30_000], &list[30_001]), (&"“h29999".into(), &"last".into()));
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let user = Sandbox::new().conf(&"#".repeat(16 << 20));
    assert_has(user.tommy(&["config", "show"]).fails(1), "larger than 16 MiB");
}

#[test]
fn yaml_that_is_too_deep_or_expands_without_end_is_refused() {
    let user = Sandbox::new();
    let doubling: String = (0..40).map(|n| format!("  a{}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    for lines in [
        format!("  a0: &a0 x\n{doubling}"),
        format!("  a: &a {}\n  b: [{}]", "x".repeat(1 << 20), "*a,".repeat(100)),
        format!("  a: {}", "[".repeat(100_000)),
        format!("  a:\n  {}", "- ".repeat(100_000)),
    ] {
        write_yaml(&user, &lines);
        assert_has(user.tommy(&["config", "show"]).fails(1), "too large or too deep");
    }
}

#[test]
fn only_the_first_unknown_keys_are_named() {
    let user = Sandbox::new();
    write_yaml(&user, &(0..20_000).map(|n| format!("  k{n}: 1\n")).collect::<String>());
    let warnings = user.tommy(&["config", "show"]).stderr;
    assert_has(&warnings, "tommy.yaml:12: tommy.k9 is not a setting");
    assert_has(&warnings, "19990 more keys");
}
