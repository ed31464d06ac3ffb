//! Key/value memory in global, project and task scope, as Threnody's memory tools have it.

mod place;
mod reindex;
mod search;
mod threnody;
mod transfer;

use serde_json::Value;
use sqlx::SqliteExecutor;
use tommy_proto::{
    Code, Error, Result,
    ops::kv::{
        DeleteKey, Deleted, GetKey, KeyValue, ListKeys, ListedKey, SetKey, check_name, check_value, invalid_request,
    },
};

use self::place::ResolvedPlace;
pub(crate) use self::reindex::reindex;
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Routes},
        store,
    },
    knowledge::memory::terms,
    team::secret,
};

pub fn routes(routes: &mut Routes) {
    routes.add(set).add(get).add(list).add(delete).add(search::search);
    routes.add(transfer::export).add(transfer::import).add(threnody::import);
}

async fn set(cx: Context, op: SetKey) -> Result<KeyValue> {
    check_name("key", &op.key)?;
    check_value(&op.value)?;
    let place = ResolvedPlace::of(&cx, &op.place).await?;
    let redactor = secret::redactor(&place.scope).await;
    if [&op.key, &place.task_id].into_iter().any(|name| redactor.redact(name) != **name) {
        return Err(invalid_request("the key or task_id looks like a secret, so nothing was stored"));
    }
    let value = without_secrets(&redactor, &op.key, op.value.clone());
    if value != op.value {
        cx.warn("something that looks like a secret was removed from the value");
    }
    let updated_at = store::now();
    let row = Row { owner: &place.owner, task_id: &place.task_id, key: &op.key, value: &value, updated_at };
    row.put(cx.core.store.writer(), i64::MAX).await?;
    Ok(place.describe(op.key, value, updated_at))
}

async fn get(cx: Context, op: GetKey) -> Result<KeyValue> {
    check_name("key", &op.key)?;
    let place = ResolvedPlace::of(&cx, &op.place).await?;
    let query = sqlx::query_as("SELECT value, updated_at FROM key_values WHERE owner = ? AND task_id = ? AND key = ?");
    let query = query.bind(&place.owner).bind(&place.task_id).bind(&op.key);
    let found: Option<(String, i64)> = query.fetch_optional(cx.core.store.reader()).await?;
    let (value, updated_at) = found.ok_or_else(|| not_found(&place, &op.key))?;
    Ok(place.describe(op.key, serde_json::from_str(&value)?, updated_at))
}

async fn list(cx: Context, op: ListKeys) -> Result<Vec<ListedKey>> {
    let place = ResolvedPlace::of(&cx, &op.place).await?;
    let query = sqlx::query_as(
        "SELECT key, updated_at, value_type, octet_length(value) FROM key_values WHERE owner = ? AND task_id = ? ORDER BY key",
    );
    let rows = query.bind(&place.owner).bind(&place.task_id).fetch_all(cx.core.store.reader()).await?;
    let scope = place::scope_name(&place.owner, &place.task_id);
    let listed = |(key, at, value_type, value_size)| ListedKey {
        key,
        scope: scope.into(),
        updated_at: seconds(at),
        value_type,
        value_size,
    };
    Ok(rows.into_iter().map(listed).collect())
}

async fn delete(cx: Context, op: DeleteKey) -> Result<Deleted> {
    check_name("key", &op.key)?;
    let place = ResolvedPlace::of(&cx, &op.place).await?;
    let delete = sqlx::query("DELETE FROM key_values WHERE owner = ? AND task_id = ? AND key = ?");
    let done = delete.bind(&place.owner).bind(&place.task_id).bind(&op.key).execute(cx.core.store.writer()).await?;
    if done.rows_affected() == 0 { Err(not_found(&place, &op.key)) } else { Ok(Deleted { deleted: true }) }
}

fn not_found(place: &ResolvedPlace, key: &str) -> Error {
    let scope = place::scope_name(&place.owner, &place.task_id);
    Error::new(Code::NotFound, format!("there is no key {key:?} in {scope} scope")).next("memory_list shows the keys")
}

/// The key counts as the value's label, since what is stored under `db_password` is a secret whatever it looks like.
fn without_secrets(redactor: &Redactor, key: &str, value: Value) -> Value {
    let mut labelled = Value::Object([(key.to_owned(), value)].into_iter().collect());
    redactor.redact_json(&mut labelled);
    labelled.as_object_mut().and_then(|fields| fields.values_mut().next()).map(Value::take).unwrap_or_default()
}

struct Row<'a> {
    owner: &'a str,
    task_id: &'a str,
    key: &'a str,
    value: &'a Value,
    updated_at: i64,
}

impl Row<'_> {
    /// Overwrites a value that is older than `unless_since`, and says whether it stored this one.
    async fn put(&self, db: impl SqliteExecutor<'_>, unless_since: i64) -> Result<bool> {
        let upsert = sqlx::query(
            "INSERT INTO key_values (owner, task_id, key, value_type, updated_at, terms, value) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT DO UPDATE SET value_type = ?4, updated_at = ?5, terms = ?6, value = ?7 WHERE updated_at < ?8",
        );
        let upsert = upsert.bind(self.owner).bind(self.task_id).bind(self.key).bind(value_type(self.value));
        let terms = terms_of(self.key, self.value);
        let upsert = upsert.bind(self.updated_at).bind(terms).bind(self.value.to_string()).bind(unless_since);
        Ok(upsert.execute(db).await?.rows_affected() > 0)
    }
}

fn terms_of(key: &str, value: &Value) -> String {
    terms::for_index(&format!("{key} {}", words_of(value)))
}

fn value_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A value as text without JSON's escapes, which would run into the words beside them.
fn words_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words_of).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", words_of(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

fn millis(seconds: f64) -> i64 {
    (seconds * 1000.0).round() as i64
}
