//! Documents and diagrams that are very large, and text that looks like an option, SQL or an escape code.

use super::{all_rules, gated_project, trust_yaml};
use crate::support::{Sandbox, assert_has, assert_lacks};

const TOO_MANY: &str = "at most 20000 rules, of 8 MiB in all";

#[test]
fn a_source_that_would_give_too_many_rules_is_refused_whole() {
    let user = Sandbox::new();
    let conditions = format!("alt {}\n", "x".repeat(1000)).repeat(32);
    for diagram in [conditions + &"A->B: x\n".repeat(100_000), "A->B: x\n".repeat(20_001)] {
        user.write("flow.mmd", diagram);
        assert_has(user.tommy(&["sketch", "flow", "flow.mmd"]).fails(1), TOO_MANY);
    }
    user.write("rules.md", (0..20_001).map(|n| format!("Always {n}\n\n")).collect::<String>());
    assert_has(user.tommy(&["corpus", "add", "rules.md"]).fails(1), TOO_MANY);
    assert_eq!(all_rules(&user), [""; 0]);
}

#[test]
fn a_design_document_that_outgrows_the_limit_keeps_its_old_rules() {
    let user = Sandbox::new();
    user.write("design.md", "Jobs must log.");
    trust_yaml(&user, "design_docs: [design.md]\ncorpus: {auto_ingest: true}");
    assert_eq!(all_rules(&user), ["Jobs must log."]);
    user.write("design.md", format!("Jobs of {} must:\n{}", "x".repeat(1900), "- a\n".repeat(1_000_000)));
    let listed = user.tommy(&["corpus", "list"]);
    assert_has(&listed.stderr, TOO_MANY);
    assert_has(listed.ok(), "Jobs must log.");
}

#[test]
fn a_rule_is_found_after_a_very_long_line() {
    let user = Sandbox::new();
    user.write("rules.md", format!("{}\n\n{}\n\nJobs must log.", "a.".repeat(300_000), "`<!--` ".repeat(100_000)));
    user.tommy(&["corpus", "add", "rules.md"]).ok();
    assert_eq!(all_rules(&user), ["Jobs must log."]);
}

#[test]
fn names_rules_and_revisions_stay_text() {
    let user = gated_project(Sandbox::new());
    let name = "x'); DELETE FROM corpus_rules; --";
    user.tommy(&["corpus", "add", "Never \x1b[2J clear", "--name", name, "--forbid", "\x1b]0;"]).ok();
    let listed = user.tommy(&["corpus", "list"]);
    assert_has(listed.ok(), name);
    assert_lacks(listed.ok(), "\x1b");
    user.tommy(&["corpus", "remove", name]).ok();
    assert_eq!(all_rules(&user), [super::NO_UNWRAP]);
    assert_has(user.tommy(&["corpus", "check", "--base=--octopus"]).fails(1), "Not a valid object name --octopus");
}
