//! Forbidden and required patterns, which give a definite result.

use regex::Regex;
use tommy_proto::{
    ops::corpus::{Check, Entry, Finding, Method, Rule},
    text::one_line,
};

use super::Outcome;
use crate::{
    base::redact::Redactor,
    knowledge::corpus::{
        rules::check::Paths,
        tree::{Changed, lines::Line},
    },
};

/// Limit (rules): Findings for one rule. A pattern's explanation gives the full count.
pub(super) const MOST_FINDINGS: usize = 20;
const WHY_UNREAD: &str = "it is unreadable, too large for a snapshot, encrypted, or missing from Git LFS";

/// One rule's pattern, and what it has found in the files so far.
pub(super) struct PatternCheck {
    rule: Rule,
    regex: Regex,
    paths: Paths,
    is_required: bool,
    files: usize,
    findings: Vec<Finding>,
    breaches: usize,
    /// The present file was moved in from a path that the rule does not cover, so all of it is new to the rule.
    is_moved_in: bool,
    /// The last line of the present file that matched.
    matched_at: Option<u32>,
}

impl PatternCheck {
    pub(super) fn new(rule: Rule, regex: Regex, paths: Paths, is_required: bool) -> Self {
        Self {
            rule,
            regex,
            paths,
            is_required,
            files: 0,
            findings: Vec::new(),
            breaches: 0,
            is_moved_in: false,
            matched_at: None,
        }
    }

    /// Begins a file, and gives `self` if the rule covers it.
    pub(super) fn enter(&mut self, file: &Changed) -> Option<&mut Self> {
        let is_gone = file.new.is_none() && !file.is_submodule || file.path != file.old_path;
        if let Some(Check::Require { paths, .. }) = &self.rule.check
            && is_gone
            && paths.contains(&file.old_path)
        {
            self.breach(&file.old_path, None, || "the file is gone".into());
        }
        // The document that forbids a pattern is exempt from it, since it has to contain the pattern.
        if file.new.is_none() || !self.paths.cover(&file.path) || !self.is_required && file.path == self.rule.source {
            return None;
        }
        self.files += 1;
        self.matched_at = None;
        self.is_moved_in = !self.paths.cover(&file.old_path);
        Some(self)
    }

    pub(super) fn see(&mut self, file: &Changed, line: &Line, redactor: &Redactor) {
        let matters = match self.is_required {
            true => self.matched_at.is_none(),
            false => (line.is_changed || self.is_moved_in) && self.matched_at != Some(line.number),
        };
        if matters && let Some(found) = self.regex.find(line.text) {
            self.matched_at = Some(line.number);
            if !self.is_required {
                self.breach(&file.path, Some(line.number), || excerpt(line.text, found.start(), redactor));
            }
        }
    }

    pub(super) fn leave(&mut self, file: &Changed) {
        if self.is_required && self.matched_at.is_none() {
            self.breach(&file.path, None, || "no line matches".into());
        }
    }

    /// `unseen` names changed files whose content could not be read.
    pub(super) fn conclude(self, unseen: &[String]) -> (Outcome, Entry) {
        let missed = unseen.iter().find(|path| !path.ends_with('/') && self.paths.cover(path));
        let Self { rule, findings, files, breaches, is_required, .. } = self;
        let (outcome, explanation) = match (breaches, missed) {
            (0, Some(path)) => (Outcome::Unknown, format!("{path} was not read: {WHY_UNREAD}")),
            (0, _) if files == 0 => (Outcome::Untouched, "no added or edited file is in its paths".into()),
            (0, _) if is_required => (Outcome::Held, format!("the pattern is in every changed file ({files} read)")),
            (0, _) => (Outcome::Held, format!("no added line matches ({} read)", counted(files, "file"))),
            _ if is_required => (Outcome::Broken, format!("the pattern is missing from {}", counted(breaches, "file"))),
            _ => (Outcome::Broken, format!("the pattern is in {}", counted(breaches, "added line"))),
        };
        let checked = outcome != Outcome::Unknown;
        (outcome, Entry { rule, checked, method: Method::Pattern, explanation, findings, ..Entry::default() })
    }

    fn breach(&mut self, path: &str, line: Option<u32>, text: impl FnOnce() -> String) {
        self.breaches += 1;
        if self.findings.len() < MOST_FINDINGS {
            self.findings.push(Finding { file: path.to_owned(), line, text: text() });
        }
    }
}

pub(super) fn unusable(rule: Rule, problem: &str) -> (Outcome, Entry) {
    let explanation = format!("its check is invalid: {problem}");
    (Outcome::Unknown, Entry { rule, method: Method::Pattern, explanation, ..Entry::default() })
}

/// Secrets go before the line is cut, since half of one would not be recognised.
pub(super) fn excerpt(line: &str, at: usize, redactor: &Redactor) -> String {
    let clean = redactor.redact(line);
    one_line(&clean[clean.floor_char_boundary(at.min(clean.len()).saturating_sub(100))..], 200)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
