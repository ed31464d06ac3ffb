//! Import and export, a batch at a time.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use serde_json::{Map, Value};
use sqlx::{Row, types::Json};
use tommy_proto::{
    Code, Error, Result,
    ops::memory::{Export, Import, Imported, Page, Record},
};

use super::{
    collection::{Collection, Entry},
    key::Key,
    marks,
    notes::{label, misspelt_kind, retire_subject},
};
use crate::{
    base::{
        redact::Redactor,
        service::Context,
        store::{self, Transaction},
    },
    state::config::Scope,
    team::secret,
};

/// The field of a record that says that its owner pinned it.
const PINNED: &str = "pinned";
const PAGE_ROWS: i64 = 2000;
/// A page ends before the record that would take it past this, unless that is its first.
const PAGE_TEXT_BYTES: usize = 1 << 20;

pub(super) async fn import(cx: Context, op: Import) -> Result<Imported> {
    if op.records.iter().any(|record| record.text.trim().is_empty()) {
        return Err(Error::new(Code::Usage, "a record has no text, so none of this batch was imported"));
    }
    let scope = Scope::of(&cx).await?;
    let collection = Collection::for_notes(&scope, op.namespace.trim())?;
    let offered = op.records.len() as u64;
    let redactor = secret::redactor(&scope).await;
    let entries = op.records.into_iter().map(move |record| Entry::new(cleaned(record, &redactor)));
    let mut entries: Vec<Entry> = tokio::task::spawn_blocking(|| entries.collect()).await?;
    let mut pinned = BTreeSet::new();
    for entry in entries.iter_mut().filter(|entry| entry.record.extra.get(PINNED) == Some(&Value::Bool(true))) {
        entry.record.extra.remove(PINNED);
        pinned.insert(entry.id.clone());
    }

    collection.warn_if_misspelt(&cx, &scope).await?;
    let mut tx = cx.core.store.begin().await?;
    let added = collection.add(&mut tx, entries).await?;
    let number = collection.open(&mut tx).await?.number;
    let subjects: BTreeSet<&str> = added.iter().filter_map(|entry| entry.record.subject.as_deref()).collect();
    for subject in subjects {
        keep_newest(&mut tx, number, subject).await?;
    }
    for entry in added.iter().filter(|entry| pinned.contains(&entry.id)) {
        marks::set_pinned(&mut *tx, number, &entry.id, true).await?;
    }
    tx.commit().await?;
    let kinds: BTreeSet<&str> = added.iter().map(|entry| entry.kind.as_str()).collect();
    kinds.into_iter().filter_map(misspelt_kind).for_each(|warning| cx.warn(warning));
    Ok(Imported { imported: added.len() as u64, skipped: offered - added.len() as u64 })
}

fn cleaned(mut record: Record, redactor: &Redactor) -> Record {
    let Record { id, text, kind, session, speaker, source, subject, replaced_by, files, extra, .. } = &mut record;
    let optional = [id, kind, session, speaker, source, subject, replaced_by];
    let optional = optional.into_iter().filter_map(|field| {
        field.take_if(|given| given.trim().is_empty());
        field.as_mut()
    });
    for field in optional.chain([text]).chain(files.iter_mut().flatten()) {
        *field = redactor.redact(field).into_owned();
    }
    let mut fields = Value::Object(std::mem::take(extra));
    redactor.redact_json(&mut fields);
    if let Value::Object(fields) = fields {
        *extra = fields;
    }
    record.kind = record.kind.as_deref().and_then(label);
    record.subject = record.subject.as_deref().and_then(label);
    record
}

async fn keep_newest(tx: &mut Transaction, collection: i64, subject: &str) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT id FROM memories INDEXED BY memories_by_subject WHERE shelf = ? AND subject = ? AND replaced_by IS NULL
         ORDER BY created_at DESC, key DESC LIMIT 1",
    );
    let newest: Option<String> = query.bind(collection).bind(subject).fetch_optional(&mut **tx).await?;
    if let Some(newest) = newest {
        retire_subject(tx, collection, subject, &newest).await?;
    }
    Ok(())
}

pub(super) async fn export(cx: Context, op: Export) -> Result<Page> {
    let scope = Scope::of(&cx).await?;
    let reader = cx.core.store.reader();
    let mut page = Page::default();
    let Some(info) = Collection::named(&scope, op.namespace.trim()).info(reader).await? else { return Ok(page) };
    let range = Key::range(info.number);
    let pinned: BTreeSet<i64> =
        marks::pinned(reader, info.number, i64::MAX).await?.into_iter().map(|(key, _)| key).collect();
    let query = sqlx::query(
"SELECT key, id, text, kind, session, speaker, source, created_at, subject, replaced_by, files, accepted, extra,
                octet_length(text) + ifnull(octet_length(extra), 0) AS bytes
         FROM memories LEFT JOIN memory_threads ON number = thread WHERE key > ? AND key <= ? ORDER BY key LIMIT ?",
    );
    let mut rows = query.bind(op.after.max(*range.start())).bind(range.end()).bind(PAGE_ROWS).fetch(reader);
    let mut bytes = 0;
    while let Some(row) = rows.try_next().await? {
        bytes += row.try_get::<i64, _>("bytes")? as usize;
        if bytes > PAGE_TEXT_BYTES && !page.records.is_empty() {
            break;
        }
        page.next = row.try_get("key")?;
        let mut extra: Map<String, Value> =
            row.try_get::<Option<Json<_>>, _>("extra")?.map(|Json(it)| it).unwrap_or_default();
        if page.next.is_some_and(|key| pinned.contains(&key)) {
            extra.insert(PINNED.into(), true.into());
        }
        page.records.push(Record {
            id: row.try_get("id")?,
            text: row.try_get("text")?,
            kind: row.try_get("kind")?,
            session: row.try_get("session")?,
            speaker: row.try_get("speaker")?,
            source: row.try_get("source")?,
            created_at: Some(store::timestamp(row.try_get("created_at")?)),
            subject: row.try_get("subject")?,
            replaced_by: row.try_get("replaced_by")?,
            files: row.try_get::<Option<Json<_>>, _>("files")?.map(|Json(files)| files),
            accepted: row.try_get("accepted")?,
            extra,
        });
    }
    Ok(page)
}
