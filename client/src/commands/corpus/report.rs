//! Rules and verdicts as a person reads them.

use tommy_proto::{
    ops::corpus::{Entry, Finding, Rule, Verdict},
    text::one_line,
};

use crate::cli::counted;

pub(super) fn source(name: &str, rules: &[Rule]) -> String {
    let line = |rule: &Rule| {
        let check = rule.check.as_ref().map(|check| format!("      check: {check}\n")).unwrap_or_default();
        format!("  - {}\n{check}", rule.content)
    };
    format!("{name}: {}\n{}", counted(rules.len(), "rule"), rules.iter().map(line).collect::<String>())
}

pub(super) fn rule(rule: &Rule) -> String {
    format!("{}  [{}]", one_line(&rule.content, 2000), place(&rule.source, rule.line))
}

pub(super) fn verdict(verdict: &Verdict) -> String {
    let (broken, suspected): (Vec<Entry>, Vec<Entry>) =
        verdict.violated.iter().cloned().partition(|entry| entry.checked);
    let related = verdict.uncovered.iter().filter(|entry| !entry.checked).count();
    let mut text = [
        section("Violated (checked)", &broken),
        section("Suspected (words match, which proves nothing)", &suspected),
        section("Suspected, but waived or expired on memnos", &verdict.deviated),
        section("Could not be checked", &verdict.unverified),
        section("Satisfied (checked)", &verdict.satisfied),
    ]
    .concat();
    if verdict.files_changed > 0 {
        text += &format!(
            "{} changed. Checks: {} passed, {} failed. Word matches: {} suspected, {related} merely related.\n",
            counted(verdict.files_changed, "file"),
            verdict.satisfied.len(),
            broken.len(),
            suspected.len(),
        );
    }
    text.extend(verdict.error.iter().map(|error| format!("Unverified: {error}\n")));
    text.extend(verdict.note.iter().map(|note| format!("{note}\n")));
    text
}

/// The entries under a title, or nothing if there are none.
pub(super) fn section(title: &str, entries: &[Entry]) -> String {
    if entries.is_empty() {
        String::new()
    } else {
        format!("{title}\n{}\n", entries.iter().map(entry).collect::<String>())
    }
}

fn entry(entry: &Entry) -> String {
    let why = if entry.matched_terms.is_empty() {
        entry.explanation.clone()
    } else {
        let side = if entry.added_hits >= entry.removed_hits { "added" } else { "removed" };
        format!("{side} lines have: {}", entry.matched_terms.join(", "))
    };
    let finding = |finding: &Finding| format!("      {}: {}\n", place(&finding.file, finding.line), finding.text);
    let evidence: String = match &entry.output {
        Some(output) => output.lines().map(|line| format!("      {line}\n")).collect(),
        None => entry.findings.iter().map(finding).collect(),
    };
    format!("  {}\n    {why}\n{evidence}", rule(&entry.rule))
}

fn place(file: &str, line: Option<u32>) -> String {
    one_line(file, 400) + &line.map(|line| format!(":{line}")).unwrap_or_default()
}
