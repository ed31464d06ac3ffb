//! Notes and journals: storing, finding, forgetting and moving them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::op;

/// The most that one memory may take as JSON. It leaves room in a frame for everything else.
/// Limit (memory): Bytes in a note or a line of an import, as JSON. It is refused, and other lines are imported.
pub const MAX_RECORD_BYTES: usize = 8 << 20;

/// The kinds that Tommy treats specially. A note may have any other kind too.
pub mod kind {
    pub const FACT: &str = "fact";
    pub const DECISION: &str = "decision";
    /// Pinned in every briefing.
    pub const CONSTRAINT: &str = "constraint";
    /// Something said in a session.
    pub const TURN: &str = "turn";
    /// A session's one short record.
    pub const SUMMARY: &str = "summary";

    pub fn is_note(kind: &str) -> bool {
        kind != TURN && kind != SUMMARY
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Remember {
    /// One self-contained statement, with its reason.
    pub content: String,
    /// Leave empty for this project.
    #[serde(default)]
    pub namespace: String,
    /// fact, decision, learning, or constraint (pinned in every briefing).
    #[serde(default = "fact")]
    pub kind: String,
    /// A short topic. A later note with the same one supersedes this.
    #[serde(default)]
    pub subject: Option<String>,
    /// The id of a note that this supersedes.
    #[serde(default)]
    pub replaces: Option<String>,
}
op!(Remember, "memory.remember" => Remembered);

fn fact() -> String {
    kind::FACT.into()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Remembered {
    pub id: String,
    pub kind: String,
    pub namespace: String,
    /// The notes that it superseded.
    pub replaced: Vec<String>,
    /// The same note was there already, and `id` is that one's.
    pub already_known: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recall {
    /// A question, keywords, an identifier, a path or an error message.
    pub query: String,
    /// Leave empty for this project.
    #[serde(default)]
    pub namespace: String,
    #[serde(default = "ten")]
    pub limit: i64,
}
op!(Recall, "memory.recall" => Recalled);

fn ten() -> i64 {
    10
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recalled {
    /// Best first.
    pub hits: Vec<Hit>,
    /// The same for a model: bounded, framed as history, and marked so that it is never journalled again.
    pub context: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hit {
    pub id: String,
    pub text: String,
    pub kind: String,
    /// Who or what stored it.
    pub source: String,
    pub session: Option<String>,
    pub speaker: Option<String>,
    /// memnos gives no dates.
    pub created_at: Option<Timestamp>,
    /// Files that the note is about are gone.
    pub stale: bool,
    pub missing_files: Vec<String>,
    /// `text` is only a part, because the reply would have been too large.
    pub truncated: bool,
    /// Excerpts of what was said next in its session, and of later corrections.
    pub followed_by: Vec<Sequel>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sequel {
    pub id: String,
    pub text: String,
    pub speaker: Option<String>,
    /// It reads as taking something back.
    pub is_correction: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Forget {
    /// As tommy_recall shows it.
    pub id: String,
}
op!(Forget, "memory.forget" => Forgotten);

#[derive(Debug, Serialize, Deserialize)]
pub struct Forgotten {
    pub id: String,
    /// Says so if memnos keeps a copy that Tommy cannot delete.
    pub note: Option<String>,
    /// Other memories that hold the same words, and are still there.
    pub quoted_by: Vec<String>,
}

/// A memory as a line of an export. Only `text` is needed to import one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub text: String,
    /// Defaults to `turn` if there is a session, and otherwise to `fact`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The note that superseded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<String>,
    /// The project's files that it named, and that existed when it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// Whether its session's work was accepted, if anyone said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<bool>,
    /// Fields that Tommy does not know are kept, and exported again.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// Stores a batch in one transaction.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    pub namespace: String,
    pub records: Vec<Record>,
}
op!(Import, "memory.import" => Imported);

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Imported {
    pub imported: u64,
    /// Known or forgotten already.
    pub skipped: u64,
}

/// Reads one page, in the order of storing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Export {
    pub namespace: String,
    /// The previous page's `next`.
    pub after: i64,
}
op!(Export, "memory.export" => Page);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub records: Vec<Record>,
    pub next: Option<i64>,
}

/// What a launch would be told now.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub task: Option<String>,
}
op!(Brief, "memory.brief" => Briefing);

#[derive(Debug, Serialize, Deserialize)]
pub struct Briefing {
    pub briefing: String,
}
