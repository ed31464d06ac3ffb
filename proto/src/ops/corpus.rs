//! A project's rules: keeping them, and checking work against them.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::State;
use crate::{OsText, SessionId, op};

/// The fields up to `until` are memnos's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rule {
    /// Numbered separately by each store.
    pub id: i64,
    pub content: String,
    pub source: String,
    pub namespace: String,
    /// How well its words match, where that was asked.
    pub score: f64,
    /// `active`, or for a rule from memnos also `expired` or `approved_deviation`.
    pub status: String,
    pub since: Option<String>,
    pub until: Option<String>,
    pub store: RuleStore,
    /// Where it starts in its source.
    pub line: Option<u32>,
    pub check: Option<Check>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleStore {
    Local,
    #[default]
    Memnos,
}

/// What makes a rule's result definite. Empty `paths` means every file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Check {
    /// No added line may match.
    Forbid { pattern: String, paths: Vec<String> },
    /// Every changed file must have a line that matches.
    Require { pattern: String, paths: Vec<String> },
    /// This check from a trusted `tommy.verify` must exit 0.
    Run { name: String, paths: Vec<String> },
    /// A document's check that cannot be understood. It is kept, so that it fails rather than vanishes.
    Invalid { problem: String },
}

/// As a document writes it.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (test, paths) = match self {
            Self::Forbid { pattern, paths } => (format!("forbid `{pattern}`"), paths),
            Self::Require { pattern, paths } => (format!("require `{pattern}`"), paths),
            Self::Run { name, paths } => (format!("run {name}"), paths),
            Self::Invalid { problem } => return write!(f, "invalid: {problem}"),
        };
        if paths.is_empty() { f.write_str(&test) } else { write!(f, "{test} in {}", paths.join(" ")) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Add {
    /// A document, by its absolute path. Without one, `text` holds the rules.
    pub file: Option<OsText>,
    pub text: String,
    pub name: String,
    pub namespace: String,
    /// Makes all of `text` one rule, with this check.
    pub check: Option<Check>,
}
op!(Add, "corpus.add" => Added);

#[derive(Debug, Serialize, Deserialize)]
pub struct Added {
    pub source: String,
    pub constraints: usize,
    pub ids: Vec<i64>,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct List {
    pub namespace: String,
}
op!(List, "corpus.list" => Listed);

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub sources: Vec<Source>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub kind: String,
    pub store: RuleStore,
    pub constraint_count: usize,
    pub git_sha: Option<String>,
    pub ingested_at: Option<Timestamp>,
    /// Empty for a source that only memnos has, since it cannot list rules.
    pub rules: Vec<Rule>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remove {
    pub name: String,
    pub namespace: String,
}
op!(Remove, "corpus.remove" => Removed);

#[derive(Debug, Serialize, Deserialize)]
pub struct Removed {
    pub source: String,
    pub constraints: usize,
}

/// The rules that share words with a text.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Match {
    pub snippet: String,
    pub namespace: String,
}
op!(Match, "corpus.match" => Matched);

#[derive(Debug, Serialize, Deserialize)]
pub struct Matched {
    pub ok: bool,
    pub constraints: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Judges the working tree.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckTree {
    /// Count what has changed since the branch left this revision. The default is HEAD.
    pub base: Option<String>,
    /// Count every file as new.
    pub all: bool,
    pub namespace: String,
    pub name: String,
}
op!(CheckTree, "corpus.check_tree" => Verdict);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Judge {
    pub task_id: String,
    #[serde(default)]
    pub namespace: String,
    /// Use only this source's rules
    #[serde(default)]
    pub name: String,
}
op!(Judge, "corpus.verdict" => TaskVerdict);

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskVerdict {
    pub task_id: SessionId,
    pub task_status: String,
    pub state: State,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Sessions that ran in the same checkout meanwhile, whose changes cannot be told from this one's.
    pub overlapping_tasks: Vec<SessionId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    /// Everything that should be checked was. It does not mean that nothing was found.
    pub ok: bool,
    /// Failed checks, then rules whose words suggest a breach.
    pub violated: Vec<Entry>,
    /// Only ever machine checks that passed.
    pub satisfied: Vec<Entry>,
    /// Rules that share words with the change, or whose check covers none of its files.
    pub uncovered: Vec<Entry>,
    /// Machine checks that could not run.
    pub unverified: Vec<Entry>,
    /// Suspected breaches of rules that memnos has as expired or waived.
    pub deviated: Vec<Entry>,
    /// `satisfied` over `evaluated`, or null if that is 0.
    pub score: Option<f64>,
    pub evaluated: usize,
    pub files_changed: usize,
    /// Null if tommy.yaml is broken.
    pub merge_gate: Option<bool>,
    pub merge_blocked: bool,
    pub merge_blocked_reason: Reason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Violations,
    Clean,
    NoDiff,
    GateOff,
    #[default]
    #[serde(other)]
    Unverified,
}

/// What was found about one rule.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    #[serde(flatten)]
    pub rule: Rule,
    /// A machine check gave this result. If not, it proves nothing.
    pub checked: bool,
    pub method: Method,
    pub explanation: String,
    pub findings: Vec<Finding>,
    pub matched_terms: Vec<String>,
    pub added_hits: usize,
    pub removed_hits: usize,
    /// The end of what a failed command printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Pattern,
    Command,
    #[default]
    #[serde(other)]
    Words,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub file: String,
    /// Null if the finding is about the whole file.
    pub line: Option<u32>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    #[serde(default = "Drift::usual_commits")]
    pub commits: i64,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub workspace: String,
}
op!(Drift, "corpus.drift" => Drifted);

impl Drift {
    pub fn usual_commits() -> i64 {
        20
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Drifted {
    pub ok: bool,
    pub mode: String,
    pub note: String,
    #[serde(flatten)]
    pub span: CommitSpan,
    pub diff_chars: u64,
    /// In pieces of 4000 characters. The whole change is read, so this equals `chunks_available`.
    pub chunks_checked: u64,
    pub chunks_available: u64,
    pub chunks_truncated: bool,
    /// Failed checks first, then matches of words.
    pub possibly_relevant_constraints: Vec<Entry>,
    /// The failed checks alone.
    pub violations: Vec<Entry>,
    pub check_failures: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct CommitSpan {
    pub commits_requested: i64,
    pub commits_used: i64,
    pub commits_available: i64,
    pub clamped: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sketch {
    /// Reusing a name replaces its rules
    pub flow_name: String,
    #[serde(default)]
    pub mermaid_text: String,
    #[serde(default)]
    pub mermaid_file: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub workspace: String,
}
op!(Sketch, "corpus.sketch" => Sketched);

#[derive(Debug, Serialize, Deserialize)]
pub struct Sketched {
    pub ok: bool,
    pub constraints: usize,
    pub ids: Vec<i64>,
    pub warnings: Vec<String>,
    pub cfc_text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generate {
    pub root: Option<OsText>,
    pub tommy_yaml: Option<OsText>,
    pub create_missing: bool,
    pub dry_run: bool,
}
op!(Generate, "corpus.generate" => Generated);

#[derive(Debug, Serialize, Deserialize)]
pub struct Generated {
    pub root: String,
    pub dry_run: bool,
    pub block: String,
    pub targets: Vec<Target>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// From the root.
    pub path: String,
    pub action: TargetAction,
    /// Why it was skipped, or failed.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetAction {
    Created,
    Updated,
    UpToDate,
    Skipped,
    Failed,
}
