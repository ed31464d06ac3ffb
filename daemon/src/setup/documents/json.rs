//! JSON, with the comments and trailing commas that editors allow.

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;

use super::{Document, Problem, wrong_type};

/// The parser would accept much that no editor does, and a file that is broken for its owner must not be built on.
const AS_EDITORS_READ: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) struct Json(CstRootNode);

impl Json {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let root = CstRootNode::parse(text, &AS_EDITORS_READ).map_err(|error| error.to_string())?;
        match root.value().is_some() && root.object_value().is_none() {
            true => Err("it does not hold a JSON object".into()),
            false => Ok(Self(root)),
        }
    }

    fn find(&self, path: &[&str]) -> Option<CstObject> {
        path.iter().try_fold(self.0.object_value()?, |object, key| object.object_value(key))
    }

    fn make(&self, path: &[&str]) -> Result<CstObject, Problem> {
        let step =
            |object: CstObject, key: &&str| object.object_value_or_create(key).ok_or(wrong_type(key, "an object"));
        path.iter().try_fold(self.0.object_value_or_set(), step)
    }
}

impl Document for Json {
    fn value(&self) -> Value {
        self.0.to_serde_value().unwrap_or_default()
    }

    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), Problem> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        let object = self.make(parents)?;
        match object.get(key) {
            Some(member) => member.set_value(input(value)),
            None => drop(object.append(key, input(value))),
        }
        Ok(())
    }

    fn remove(&mut self, path: &[&str]) {
        let Some((key, parents)) = path.split_last() else { return };
        let Some(object) = self.find(parents) else { return };
        let Some(member) = object.get(key) else { return };
        member.remove();
        // An object that still holds a comment is the user's.
        if object.to_string().chars().all(|c| c.is_whitespace() || "{}".contains(c)) {
            self.remove(parents);
        }
    }

    fn push(&mut self, path: &[&str], item: &Value) -> Result<(), Problem> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        self.make(parents)?.array_value_or_create(key).ok_or(wrong_type(key, "a list"))?.append(input(item));
        Ok(())
    }

    fn remove_item(&mut self, path: &[&str], index: usize) {
        let Some((key, parents)) = path.split_last() else { return };
        let Some(list) = self.find(parents).and_then(|object| object.array_value(key)) else { return };
        if let Some(item) = list.elements().into_iter().nth(index) {
            item.remove();
        }
        if list.elements().is_empty() {
            self.remove(path);
        }
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
