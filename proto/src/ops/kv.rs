//! Key/value memory, which every host on this machine shares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::memory::Imported;
use crate::{Code, Error, OsText, Result, op};

/// Limit (memory): Characters in a key or task id. It is refused.
pub const MAX_NAME_CHARS: usize = 256;
/// Limit (memory): Bytes in a key's value, as JSON. It is refused.
pub const MAX_VALUE_BYTES: usize = 65_536;
/// serde_json reads 128 levels, and a value has to fit inside a call, a reply and a page of an export.
/// Limit (memory): Levels of nesting in a key's value or a line of an import. It is refused.
pub const MAX_DEPTH: usize = 120;
/// The `kind` of an export's line that holds a key.
pub const KEY_VALUE_KIND: &str = "key_value";

/// Whose keys are meant.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// global, project or task.
    pub scope: String,
    /// A folder of the project, such as ".". For project and task scope.
    #[serde(default)]
    pub project_id: Option<String>,
    /// For task scope.
    #[serde(default)]
    pub task_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetKey {
    #[serde(flatten)]
    pub place: Place,
    pub key: String,
    /// Any JSON, up to 64 KB.
    pub value: Value,
}
op!(SetKey, "kv.set" => KeyValue);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetKey {
    #[serde(flatten)]
    pub place: Place,
    pub key: String,
}
op!(GetKey, "kv.get" => KeyValue);

#[derive(Debug, Serialize, Deserialize)]
pub struct KeyValue {
    pub key: String,
    pub scope: String,
    /// The project's root.
    pub project_id: Option<String>,
    pub task_id: Option<String>,
    pub value: Value,
    pub value_type: String,
    /// In seconds since 1970.
    pub updated_at: f64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListKeys {
    #[serde(flatten)]
    pub place: Place,
}
op!(ListKeys, "kv.list" => Vec<ListedKey>);

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedKey {
    pub key: String,
    pub scope: String,
    pub updated_at: f64,
    pub value_type: String,
    pub value_size: i64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeleteKey {
    #[serde(flatten)]
    pub place: Place,
    pub key: String,
}
op!(DeleteKey, "kv.delete" => Deleted);

#[derive(Debug, Serialize, Deserialize)]
pub struct Deleted {
    pub deleted: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchKeys {
    /// Words or a question.
    pub query: String,
    /// global, project or task. All three if left out.
    #[serde(default)]
    pub scope: Option<String>,
    /// A folder of the project. This project if left out.
    #[serde(default)]
    pub project_id: Option<String>,
    /// 10 if left out, and 50 at most.
    #[serde(default)]
    pub limit: Option<i64>,
}
op!(SearchKeys, "kv.search" => KeyHits);

#[derive(Debug, Serialize, Deserialize)]
pub struct KeyHits {
    pub query: String,
    pub count: usize,
    pub hits: Vec<KeyHit>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeyHit {
    pub scope: String,
    pub project_id: Option<String>,
    pub task_id: Option<String>,
    pub key: String,
    pub snippet: String,
    /// Lower is better.
    pub rank: f64,
}

/// A project's or task's key as a line of an export.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeyRecord {
    /// For readers of the export. An import ignores it.
    #[serde(default)]
    pub text: String,
    pub kind: String,
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    pub value: Value,
    #[serde(default)]
    pub updated_at: Option<f64>,
}

impl KeyRecord {
    pub fn check(&self) -> Result<()> {
        self.task_id.iter().try_for_each(|task| check_name("task_id", task))?;
        check_name("key", &self.key).and_then(|()| check_value(&self.value))
    }
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS {
        return Err(invalid_request(format!("{what} must have 1 to {MAX_NAME_CHARS} characters")));
    }
    Ok(())
}

pub fn check_value(value: &Value) -> Result<()> {
    if depth(value) > MAX_DEPTH {
        return Err(invalid_request(format!("the value is nested more than {MAX_DEPTH} deep")));
    }
    match value.to_string().len() {
        ..=MAX_VALUE_BYTES => Ok(()),
        size => Err(invalid_request(format!("the value has {size} bytes as JSON, and may have {MAX_VALUE_BYTES}"))),
    }
}

/// How many lists and objects lie inside each other.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A usage error under the name that Threnody's clients know.
pub fn invalid_request(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message).detail("error", "invalid_request")
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ExportKeys {
    /// The previous page's `next`.
    pub after: i64,
}
op!(ExportKeys, "kv.export" => KeyPage);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct KeyPage {
    pub records: Vec<KeyRecord>,
    pub next: Option<i64>,
}

/// A key that is here already is overwritten only by a newer value.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportKeys {
    pub records: Vec<KeyRecord>,
}
op!(ImportKeys, "kv.import" => Imported);

/// Reads the keys of every project from a copy of Threnody's database.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportThrenody {
    pub path: OsText,
}
op!(ImportThrenody, "kv.import_threnody" => Imported);
