//! Taking rules from text, and keeping them in the embedded store and on memnos.

pub(super) mod check;
mod decision_record;
pub(super) mod documents;
pub(super) mod extract;
pub(super) mod records;
pub(super) mod share;
pub(super) mod wording;
pub(super) mod words;

use tommy_proto::{Code, Error, Result, ops::corpus::Check};

use crate::{state::config::Scope, team::memnos};

/// For one source. All of its rules have to fit in one reply.
/// Limit (rules): Rules from one source. It is refused, and auto-ingest keeps its earlier rules.
const MOST_RULES: usize = 20_000;
/// Limit (rules): Bytes of rules from one source. It is refused, and auto-ingest keeps its earlier rules.
const MOST_RULE_BYTES: usize = 8 << 20;

/// A rule before it is stored.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Draft {
    pub content: String,
    pub line: Option<u32>,
    pub check: Option<Check>,
}

/// A rule repeats the lead-in or the conditions above it, so a small source can give a great deal of text.
pub(super) fn check_size(rules: usize, bytes: usize) -> Result<()> {
    if rules <= MOST_RULES && bytes <= MOST_RULE_BYTES {
        return Ok(());
    }
    let message = format!("one source may give at most {MOST_RULES} rules, of {} MiB in all", MOST_RULE_BYTES >> 20);
    Err(Error::new(Code::TooLarge, message).next("split it into several"))
}

/// The rules of one project, or of one named namespace. The database's word for it is "shelf".
#[derive(Clone)]
pub(super) struct RuleSet {
    /// Its place on memnos.
    pub namespace: String,
    /// Its place in the embedded store. A project's rules are filed under its id and not its namespace, because
    /// unrelated projects share the default namespace, and trusting a tommy.yaml can change it.
    key: String,
    pub is_projects_own: bool,
}

impl RuleSet {
    pub(super) fn own(scope: &Scope) -> Self {
        let namespace = scope.config.shared_namespace().to_owned();
        let key = format!("project:{}", scope.project.id);
        Self { namespace, key, is_projects_own: true }
    }

    /// An empty `namespace` means the project's.
    pub(super) fn named(scope: &Scope, namespace: &str) -> Result<Self> {
        if namespace.trim().is_empty() || namespace.trim() == scope.config.shared_namespace() {
            return Ok(Self::own(scope));
        }
        let namespace = memnos::check_namespace(namespace)?;
        Ok(Self { namespace: namespace.to_owned(), key: namespace_key(namespace), is_projects_own: false })
    }
}

fn namespace_key(namespace: &str) -> String {
    format!("namespace:{namespace}")
}
