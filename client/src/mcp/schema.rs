//! Tools' input schemas: small, and in the subset of JSON Schema that every model provider accepts.

use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

pub(super) fn of<A: JsonSchema>() -> JsonObject {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<A>().ensure_object().clone();
    // The tool has a name and a description of its own.
    schema.retain(|keyword, _| keyword != "title" && keyword != "description");
    schema.entry("properties").or_insert(json!({}));
    schema
}

/// Takes out `null` as a type, since an optional field is simply left out, and the keywords that tell a model nothing.
fn simplify(schema: &mut Schema) {
    if schema.as_bool() == Some(true) {
        schema.ensure_object();
    }
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = &choices.clone()[..] {
            schema.remove("anyOf");
            schema.extend(only.clone());
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types.clone()[..] {
            schema["type"] = only.clone();
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    schema.retain(|keyword, value| match keyword.as_str() {
        "format" => false,
        "default" => !value.is_null(),
        "minimum" => *value != 0,
        _ => true,
    });
}

/// Refuses unknown arguments where the schema does, and reads `"3"` as 3 where a number is wanted, as models write it.
pub(super) fn coerce(schema: &JsonObject, args: &mut JsonObject) -> Result<(), String> {
    let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
    if !is_closed {
        args.retain(|name, value| !value.is_null() || schema["properties"][name]["type"].is_null());
    }
    for (name, value) in args {
        let wanted = &schema["properties"][name];
        if is_closed && wanted.is_null() {
            return Err(format!("unknown argument `{name}`"));
        }
        if let (Some("integer" | "number" | "boolean"), Some(text)) = (wanted["type"].as_str(), value.as_str()) {
            *value = serde_json::from_str(text).map_err(|_| format!("`{name}` must be of type {}", wanted["type"]))?;
        }
    }
    Ok(())
}
