//! Writes for memnos, committed with the local change that they copy and delivered at least once.

pub(super) mod deliver;
mod parked;

pub use parked::warn_if_parked;
pub(super) use parked::{for_other_servers, summary, warn_of_parked};
use serde_json::{Value, json};
use sqlx::types::Json;
use tommy_proto::Result;

use super::{
    Destination, UrlAndNamespace, digest,
    piece::{self, Tag},
    rows::{SESSION_FACT, text_digest},
};
use crate::base::{
    service::{Core, Routes, lock},
    store::{self, Transaction},
};

const CONSOLIDATE: &str = "/consolidate";
/// memnos refuses any other type, so other kinds are only named in the tag.
const TYPES: [&str; 5] = ["decision", "incident", "constraint", "skill", "fact"];

pub struct Record<'a> {
    /// Its id in the local store.
    pub id: &'a str,
    pub kind: &'a str,
    /// Of any length, with secrets already removed.
    pub text: &'a str,
    pub session: Option<&'a str>,
    pub speaker: Option<&'a str>,
    /// A constraint retires the earlier one with its subject.
    pub subject: Option<&'a str>,
}

pub(super) fn routes(routes: &mut Routes) {
    routes.add(parked::get).add(parked::list).add(parked::retry).add(parked::discard).on_start(deliver::run);
}

/// Delivery starts when `tx` commits. A record that was queued before with the same text is skipped.
pub async fn enqueue(core: &Core, tx: &mut Transaction, to: &Destination, record: Record<'_>) -> Result<()> {
    let tag = Tag {
        is_journal: to.is_journal,
        kind: piece::word(record.kind),
        id: piece::word(record.id),
        project: to.project_tag.clone(),
    };
    let pieces = piece::pieces(record.text, &tag);
    let sql = "INSERT OR IGNORE INTO memnos_records (id, digest, local_id, project_id, pieces) VALUES (?, ?, ?, ?, ?)";
    let query = sqlx::query(sql).bind(&tag.id).bind(digest(&[&to.credential.url, &to.namespace, record.text]));
    let query = query.bind(record.id).bind(&to.project_id).bind(pieces.len() as i64);
    if query.execute(&mut **tx).await?.rows_affected() == 0 {
        return Ok(());
    }
    let memory_type = Some(record.kind).filter(|kind| !to.is_journal && TYPES.contains(kind));
    for (number, text) in pieces.iter().enumerate() {
        let subject = match (memory_type, record.subject) {
            (Some("constraint"), Some(given)) if number == 0 => Some(given.to_owned()),
            // memnos would derive the subject from the tagged text, and so pin a rule twice that was said twice.
            (Some("constraint"), _) => Some(implied_subject(piece::untag(text).0)),
            _ => None,
        };
        let body = json!({
            "text": text,
            "type": memory_type,
            "constraint_subject": subject,
            "speaker": record.speaker,
            "session_id": record.session,
            "extract": (record.kind == SESSION_FACT).then_some(false),
            "async": true,
        });
        insert(tx, to, "/remember", &body, Some(&tag.id), record.kind).await?;
    }
    lock(&core.in_memory.memnos.unconsolidated).insert(queue_of(to));
    deliver::wake(core);
    Ok(())
}

/// Queues a record's new wording in place of any that still waits. Says whether memnos may have an earlier one.
pub(crate) async fn revise(core: &Core, tx: &mut Transaction, to: &Destination, record: Record<'_>) -> Result<bool> {
    let id = piece::word(record.id);
    sqlx::query("DELETE FROM memnos_outbox WHERE record_id = ?").bind(&id).execute(&mut **tx).await?;
    // Otherwise a return to an earlier wording would count as sent already.
    let earlier = sqlx::query("DELETE FROM memnos_records WHERE id = ?").bind(&id).execute(&mut **tx).await?;
    enqueue(core, tx, to, record).await?;
    Ok(earlier.rows_affected() > 0)
}

/// The subject that a constraint without one has on memnos.
pub(crate) fn implied_subject(text: &str) -> String {
    format!("tommy:{}", text_digest(text))
}

/// Queues a consolidation behind everything queued so far, in place of any earlier one.
pub(super) async fn consolidate(core: &Core, tx: &mut Transaction, to: &Destination) -> Result<()> {
    let earlier = sqlx::query("DELETE FROM memnos_outbox WHERE record_id IS NULL AND url = ? AND namespace = ?");
    earlier.bind(&to.credential.url).bind(&to.namespace).execute(&mut **tx).await?;
    insert(tx, to, CONSOLIDATE, &json!({}), None, "consolidation").await?;
    lock(&core.in_memory.memnos.unconsolidated).remove(&queue_of(to));
    deliver::wake(core);
    Ok(())
}

pub(super) fn has_unconsolidated(core: &Core, to: &Destination) -> bool {
    lock(&core.in_memory.memnos.unconsolidated).contains(&queue_of(to))
}

fn queue_of(to: &Destination) -> UrlAndNamespace {
    (to.credential.url.clone(), to.namespace.clone())
}

async fn insert(
    tx: &mut Transaction,
    to: &Destination,
    route: &str,
    body: &Value,
    record_id: Option<&str>,
    kind: &str,
) -> Result<()> {
    let sql = "INSERT INTO memnos_outbox (url, namespace, credential, route, body, record_id, kind, created_at) \
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    let query = sqlx::query(sql).bind(&to.credential.url).bind(&to.namespace).bind(Json(&to.credential));
    query.bind(route).bind(Json(body)).bind(record_id).bind(kind).bind(store::now()).execute(&mut **tx).await?;
    Ok(())
}
