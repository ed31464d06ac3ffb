//! Turns the rows of memnos's replies into memories worth showing, best first and each once.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{HANDOFF_MARK, digest, piece};
use crate::base::words;

/// The kind of the "session started" and "session ended" facts, which are for memnos's own readers.
pub(super) const SESSION_FACT: &str = "session-event";
/// The reranker gives unrelated text less than a hundredth.
const RELEVANT_SCORE: f64 = 0.1;
/// tommy-orchestrator stores a note of these kinds as `[kind] text`.
const PREFIXED_KINDS: [&str; 3] = ["constraint", "decision", "learning"];
const FILLER: &str = "a about an and are as at be by can did do does for from how i in is it of on or our should \
                      that the this to was we what when where which who why with you";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Row {
    pub content: String,
    pub kind: String,
    #[serde(rename = "type")]
    pub memory_type: Option<String>,
    pub pinned: bool,
    pub superseded: bool,
    pub score: Value,
    pub author: Option<String>,
    pub namespace: Option<String>,
}

/// The rows that one namespace gave.
pub(super) struct Page {
    pub namespace: String,
    pub rows: Vec<Row>,
}

/// A memory that memnos has.
#[derive(Debug, Clone)]
pub struct Remote {
    /// From its tag, or else a digest of its text, until `records::recognise` gives it the id that users see.
    pub id: String,
    pub text: String,
    pub kind: String,
    pub author: Option<String>,
    pub namespace: String,
    pub is_journal: bool,
    /// This store sent it for this project, and `id` is its local id.
    pub is_ours: bool,
    /// False if it is merely the nearest thing that memnos has.
    pub is_match: bool,
}

/// Whether the row is a constraint in force. An episode is not: it stays pinned after its constraints are retired.
pub(super) fn is_in_force(row: &Row) -> bool {
    row.pinned && row.kind != "episode"
}

pub(super) fn constraints(pages: &[Page]) -> Vec<Remote> {
    let of_page = |page| rows_of(page).filter(|(_, row)| is_in_force(row));
    without_duplicates(pages.iter().flat_map(of_page).map(|(namespace, row)| read(namespace, row).0))
}

/// `projects` are the tags of the caller's project.
pub(super) fn hits(pages: &[Page], query: &str, projects: &[String]) -> Vec<Remote> {
    let wanted = stems(query);
    let mut ranked = Vec::new();
    for page in pages {
        let has_relevance = !page.rows.iter().any(is_scored_by_rank);
        for (namespace, row) in rows_of(page).filter(|(_, row)| is_in_force(row) || !(row.pinned || is_noise(row))) {
            let (mut memory, project) = read(namespace, row);
            if memory.kind == SESSION_FACT || (memory.is_journal && !project.is_some_and(|p| projects.contains(&p))) {
                continue;
            }
            let score = row.score.as_f64().unwrap_or_default();
            let shared = stems(&memory.text).intersection(&wanted).count() as f64 / wanted.len().max(1) as f64;
            // A constraint in force comes back for every query, and without a score.
            if row.pinned {
                if shared > 0.0 {
                    ranked.push((shared, memory));
                }
                continue;
            }
            memory.is_match = query.is_empty() || shared > 0.0 || (has_relevance && score >= RELEVANT_SCORE);
            // A rank says nothing across namespaces, so there it only breaks ties.
            ranked.push((if has_relevance { score } else { shared + score / 100.0 }, memory));
        }
    }
    ranked.sort_by(|(one, a), (other, b)| b.is_match.cmp(&a.is_match).then(other.total_cmp(one)));
    without_duplicates(ranked.into_iter().map(|(_, memory)| memory))
}

/// The same for texts that differ only in case and spacing.
pub(super) fn text_digest(text: &str) -> String {
    digest(&text.to_lowercase().split_whitespace().collect::<Vec<_>>())
}

fn rows_of(page: &Page) -> impl Iterator<Item = (&str, &Row)> {
    page.rows.iter().map(|row| (row.namespace.as_deref().unwrap_or(&page.namespace), row))
}

/// The row as a memory, and the project that its tag names.
fn read(namespace: &str, row: &Row) -> (Remote, Option<String>) {
    let (text, tag) = piece::untag(&row.content);
    let prefixed = |kind: &&'static str| Some((*kind, text.strip_prefix(&format!("[{kind}] "))?));
    let (kind, text) = match &tag {
        Some(tag) => (tag.kind.as_str(), text),
        None => {
            PREFIXED_KINDS.iter().find_map(prefixed).unwrap_or((row.memory_type.as_deref().unwrap_or("fact"), text))
        }
    };
    let memory = Remote {
        id: tag.as_ref().map_or_else(|| text_digest(text), |tag| tag.id.clone()),
        text: text.trim().to_owned(),
        kind: kind.to_owned(),
        author: row.author.clone(),
        namespace: namespace.to_owned(),
        is_journal: tag.as_ref().is_some_and(|tag| tag.is_journal),
        is_ours: false,
        is_match: true,
    };
    (memory, tag.map(|tag| tag.project))
}

/// Whether a row that is not pinned is retired, superseded, or a record of a lease or a handoff.
fn is_noise(row: &Row) -> bool {
    let content = row.content.as_str();
    let is_lease_event = || content.contains("{\"event\": \"") && content.contains("\"holder_id\": ");
    // An episode repeats its turns, and would bring back the ones that are dropped here or forgotten.
    let repeats_turns = || row.kind == "episode" && (content.contains("[tommy") || is_lease_event());
    matches!(row.memory_type.as_deref(), Some("constraint" | "handoff"))
        || row.superseded
        || content.starts_with(HANDOFF_MARK)
        || (content.starts_with('{') && is_lease_event())
        || repeats_turns()
}

/// Without its reranker, memnos scores by position: 1, 1/2, 1/3, less a penalty for length. It does not always say so.
fn is_scored_by_rank(row: &Row) -> bool {
    let Some(score) = row.score.as_f64().filter(|score| *score > 0.01) else { return false };
    let penalty = 1.0 + 0.15 * (row.content.chars().count() as f64 / 400.0).ln().max(0.0);
    [score, score * penalty].iter().any(|score| (score.recip() - score.recip().round()).abs() < 1e-9)
}

fn stems(text: &str) -> HashSet<String> {
    words::split(&text.to_lowercase()).filter(|word| !words::listed(FILLER, word)).map(words::without_suffix).collect()
}

fn without_duplicates(memories: impl Iterator<Item = Remote>) -> Vec<Remote> {
    let mut ids = HashSet::new();
    let mut texts = HashSet::new();
    memories.filter(|memory| ids.insert(memory.id.clone()) && texts.insert(text_digest(&memory.text))).collect()
}
