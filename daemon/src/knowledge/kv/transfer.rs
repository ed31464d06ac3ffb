//! A project's keys in `tommy export` and `tommy import`.

use tommy_proto::{
    Result,
    ops::{
        kv::{ExportKeys, ImportKeys, KEY_VALUE_KIND, KeyPage, KeyRecord},
        memory::Imported,
    },
    text,
};

use super::{Row, millis, place, seconds, without_secrets, words_of};
use crate::{
    base::{
        redact::Redactor,
        service::Context,
        store::{self, Transaction},
    },
    team::secret,
};

/// Even at the largest size, so many values fit in a frame.
const PAGE_ROWS: i64 = 100;

pub(super) async fn export(cx: Context, op: ExportKeys) -> Result<KeyPage> {
    let project = place::project_scope(&cx, "").await?.project;
    let query = sqlx::query_as(
        "SELECT number, task_id, key, value, updated_at FROM key_values WHERE owner = ? AND number > ? ORDER BY number LIMIT ?",
    );
    let query = query.bind(&project.id).bind(op.after).bind(PAGE_ROWS);
    let rows: Vec<(i64, String, String, String, i64)> = query.fetch_all(cx.core.store.reader()).await?;
    let mut page = KeyPage::default();
    for (number, task_id, key, value, updated_at) in rows {
        let value = serde_json::from_str(&value)?;
        page.next = Some(number);
        page.records.push(KeyRecord {
            text: text::clip(&format!("{key}: {}", words_of(&value)), 400),
            kind: KEY_VALUE_KIND.into(),
            task_id: Some(task_id).filter(|id| !id.is_empty()),
            updated_at: Some(seconds(updated_at)),
            key,
            value,
        });
    }
    Ok(page)
}

pub(super) async fn import(cx: Context, op: ImportKeys) -> Result<Imported> {
    op.records.iter().try_for_each(KeyRecord::check)?;
    let scope = place::project_scope(&cx, "").await?;
    let redactor = secret::redactor(&scope).await;
    let mut counts = Imported::default();
    let mut tx = cx.core.store.begin().await?;
    for record in op.records {
        keep_if_newer(&mut tx, &redactor, &scope.project.id, record, &mut counts).await?;
    }
    tx.commit().await?;
    Ok(counts)
}

pub(super) async fn keep_if_newer(
    tx: &mut Transaction,
    redactor: &Redactor,
    owner: &str,
    record: KeyRecord,
    counts: &mut Imported,
) -> Result<()> {
    let row = Row {
        owner,
        task_id: &redactor.redact(record.task_id.as_deref().unwrap_or_default()),
        key: &redactor.redact(&record.key),
        value: &without_secrets(redactor, &record.key, record.value),
        updated_at: record.updated_at.map_or_else(store::now, millis),
    };
    match row.put(&mut **tx, row.updated_at).await? {
        true => counts.imported += 1,
        false => counts.skipped += 1,
    }
    Ok(())
}
