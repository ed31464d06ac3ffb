//! TOML, whether its tables are written as sections, with dots or inline.

use serde_json::Value;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Document, Problem, wrong_type};

pub(super) struct Toml {
    document: DocumentMut,
    /// The parser does not keep line ends, so they are put back on writing.
    has_crlf: bool,
}

impl Toml {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let line = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default().split('\n').count();
            format!("{} on line {line}", error.message())
        })?;
        Ok(Self { document, has_crlf: text.contains("\r\n") })
    }

    fn find(&mut self, path: &[&str]) -> Option<&mut Item> {
        path.iter().try_fold(self.document.as_item_mut(), |item, key| item.as_table_like_mut()?.get_mut(key))
    }

    fn make(&mut self, path: &[&str]) -> Result<&mut dyn TableLike, Problem> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for key in path {
            if !table.contains_key(key) {
                let mut section = Table::new();
                section.set_implicit(true);
                table.insert(key, section.into());
            }
            table = table.get_mut(key).and_then(Item::as_table_like_mut).ok_or(wrong_type(key, "a table"))?;
        }
        Ok(table)
    }
}

impl Document for Toml {
    fn value(&self) -> Value {
        let table = self.document.to_string().parse::<toml::Table>().ok();
        table.and_then(|table| serde_json::to_value(table).ok()).unwrap_or_default()
    }

    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), Problem> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        let table = self.make(parents)?;
        let mut new = input(value);
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            None => drop(table.insert(key, new.into())),
        }
        Ok(())
    }

    fn remove(&mut self, path: &[&str]) {
        let Some((key, parents)) = path.split_last() else { return };
        let Some(table) = self.find(parents).and_then(Item::as_table_like_mut) else { return };
        let Some(removed) = table.remove(key) else { return };
        let is_left_empty = table.is_empty();
        // A comment above a section belongs to it for the parser, but may well be about what came before.
        let above = removed.as_table().and_then(|section| section.decor().prefix()?.as_str());
        if let Some(comment) = above.filter(|above| above.contains('#')) {
            self.document.set_trailing(format!("{comment}{}", self.document.trailing().as_str().unwrap_or_default()));
        }
        if is_left_empty {
            self.remove(parents);
        }
    }

    fn push(&mut self, path: &[&str], item: &Value) -> Result<(), Problem> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        let table = self.make(parents)?;
        if !table.contains_key(key) {
            table.insert(key, ArrayOfTables::new().into());
        }
        match (table.get_mut(key), input(item)) {
            (Some(Item::ArrayOfTables(list)), toml_edit::Value::InlineTable(item)) => list.push(item.into_table()),
            (Some(Item::Value(toml_edit::Value::Array(list))), item) => list.push(item),
            _ => return Err(wrong_type(key, "a list")),
        }
        Ok(())
    }

    fn remove_item(&mut self, path: &[&str], index: usize) {
        match self.find(path) {
            Some(Item::ArrayOfTables(list)) if list.len() > 1 => _ = list.remove(index),
            Some(Item::Value(toml_edit::Value::Array(list))) if list.len() > 1 => _ = list.remove(index),
            _ => self.remove(path),
        }
    }

    fn text(&self) -> String {
        let text = self.document.to_string();
        if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }
}

fn input(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        Value::Array(items) => items.iter().map(input).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key, input(value))).collect::<InlineTable>().into()
        }
        Value::String(_) | Value::Null => value.as_str().unwrap_or_default().into(),
    }
}
