//! Import and export, a batch at a time.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;
use serde_json::{Map, Value};
use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::memory::{Export, Import, Imported, Page, Record},
};

use super::{
    key::Key,
    notes::{label, misspelt_kind, retire_subject},
    remote::Delivery,
    shelf::{Entry, Shelf},
};
use crate::{
    base::{
        redact::Redactor,
        service::Context,
        store::{self, Transaction, impl_from_row},
    },
    state::config::Scope,
    team::secret,
};

const PAGE_ROWS: i64 = 2000;
/// A page ends before the record that would take it past this, unless that is its first.
const PAGE_TEXT_BYTES: usize = 1 << 20;

pub(super) async fn import(cx: Context, op: Import) -> Result<Imported> {
    if op.records.iter().any(|record| record.text.trim().is_empty()) {
        return Err(Error::new(Code::Usage, "a record has no text, so none of this batch was imported"));
    }
    let scope = Scope::of(&cx).await?;
    let mut shelf = Shelf::named(&scope, op.namespace.trim());
    shelf.delivery = Delivery::of_notes(&scope, op.namespace.trim())?;
    let (offered, redactor) = (op.records.len() as u64, secret::redactor(&scope).await);
    let entries = op.records.into_iter().map(move |record| Entry::new(cleaned(record, &redactor)));
    let entries = tokio::task::spawn_blocking(|| entries.collect()).await?;

    shelf.warn_if_misspelt(&cx, &scope).await?;
    let mut tx = cx.core.store.begin().await?;
    let added = shelf.add(&mut tx, entries).await?;
    let number = shelf.open(&mut tx).await?.number;
    let subjects: BTreeSet<&str> = added.iter().filter_map(|entry| entry.record.subject.as_deref()).collect();
    for subject in subjects {
        keep_newest(&mut tx, number, subject).await?;
    }
    tx.commit().await?;
    let kinds: BTreeSet<&str> = added.iter().map(|entry| entry.kind.as_str()).collect();
    kinds.into_iter().filter_map(misspelt_kind).for_each(|slip| cx.warn(slip));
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
    Record {
        kind: record.kind.as_deref().and_then(label),
        subject: record.subject.as_deref().and_then(label),
        ..record
    }
}

async fn keep_newest(tx: &mut Transaction, shelf: i64, subject: &str) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT id FROM memories INDEXED BY memories_by_subject WHERE shelf = ? AND subject = ? AND replaced_by IS NULL
         ORDER BY created_at DESC, key DESC LIMIT 1",
    );
    let newest: Option<String> = query.bind(shelf).bind(subject).fetch_optional(&mut **tx).await?;
    if let Some(newest) = newest {
        retire_subject(tx, shelf, subject, &newest).await?;
    }
    Ok(())
}

struct Exported {
    key: i64,
    id: String,
    text: String,
    kind: String,
    session: Option<String>,
    speaker: Option<String>,
    source: String,
    created_at: i64,
    subject: Option<String>,
    replaced_by: Option<String>,
    files: Option<Json<Vec<String>>>,
    accepted: Option<bool>,
    extra: Option<Json<Map<String, Value>>>,
    bytes: i64,
}

impl_from_row!(Exported {
    key,
    id,
    text,
    kind,
    session,
    speaker,
    source,
    created_at,
    subject,
    replaced_by,
    files,
    accepted,
    extra,
    bytes
});

pub(super) async fn export(cx: Context, op: Export) -> Result<Page> {
    let (scope, reader, mut page) = (Scope::of(&cx).await?, cx.core.store.reader(), Page::default());
    let Some(stock) = Shelf::named(&scope, op.namespace.trim()).stock(reader).await? else { return Ok(page) };
    let range = Key::range(stock.number);
    let query = sqlx::query_as(
        "SELECT key, id, text, kind, session, speaker, source, created_at, subject, replaced_by, files, accepted, extra,
                octet_length(text) + ifnull(octet_length(extra), 0) AS bytes
         FROM memories LEFT JOIN memory_threads ON number = thread WHERE key > ? AND key <= ? ORDER BY key LIMIT ?",
    );
    let mut rows = query.bind(op.after.max(*range.start())).bind(range.end()).bind(PAGE_ROWS).fetch(reader);
    let mut bytes = 0;
    while let Some(row) = rows.try_next().await? {
        let row: Exported = row;
        bytes += row.bytes as usize;
        if bytes > PAGE_TEXT_BYTES && !page.records.is_empty() {
            break;
        }
        page.next = Some(row.key);
        page.records.push(Record {
            id: Some(row.id),
            text: row.text,
            kind: Some(row.kind),
            session: row.session,
            speaker: row.speaker,
            source: Some(row.source),
            created_at: Some(store::timestamp(row.created_at)),
            subject: row.subject,
            replaced_by: row.replaced_by,
            files: row.files.map(|files| files.0),
            accepted: row.accepted,
            extra: row.extra.map(|extra| extra.0).unwrap_or_default(),
        });
    }
    Ok(page)
}
