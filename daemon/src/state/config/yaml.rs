//! A YAML file whose errors name a line and never quote it, since a line may hold a secret.

use std::{
    cell::RefCell,
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tommy_proto::{Error, Result, text::one_line};

use super::{ConfValue, file::problem_at};

/// Each costs a search of the file for its line.
/// Limit (settings): Unknown keys of tommy.yaml that warnings name. The rest are counted.
const MOST_REMARKS: usize = 10;
const OVER_LIMIT: &str =
    "it is too large or too deep (with aliases expanded, the most is 64 levels, 250,000 values and 64 MiB)";

/// Any YAML text. Its depth, and its size once aliases are expanded, are bounded. An error is a line and a cause.
pub(crate) fn yaml_value(text: &str) -> Result<Value, (usize, String)> {
    // Every subtask of a plan may well refer to one anchor.
    let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
    // `y`, `no` and `on` stay text, so that a project or a subtask may be called that.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget };
    serde_saphyr::from_str_with_options::<Option<Value>>(text, options).map(Option::unwrap_or_default).map_err(
        |error| {
            let line = error.location().map_or(1, |location| location.line() as usize);
            let cause = error.to_string();
            // Inside an alias, the library keeps only the text of the cause.
            let is_over_limit = ["budget breached", "recursion limit"].iter().any(|start| cause.starts_with(start));
            (line, if is_over_limit { OVER_LIMIT.to_owned() } else { cause })
        },
    )
}

pub(super) struct Document {
    pub path: PathBuf,
    pub root: Map<String, Value>,
    text: String,
    asked: RefCell<Vec<String>>,
}

impl Document {
    pub(super) fn parse(path: &Path, text: &str) -> Result<Self> {
        let root = match yaml_value(text) {
            Ok(Value::Object(root)) => root,
            Ok(Value::Null) => Map::new(),
            Ok(_) => return Err(problem_at(path, 1, "the file must hold `key: value` pairs")),
            Err((line, cause)) => return Err(problem_at(path, line, format!("invalid YAML: {cause}"))),
        };
        Ok(Self { path: path.to_owned(), root, text: text.to_owned(), asked: RefCell::default() })
    }

    /// The value at a dotted key. Letter case does not matter, and null counts as absent.
    pub(super) fn find(&self, key: &str) -> Result<Option<&Value>> {
        let (map, name) = match key.rsplit_once('.') {
            None => (&self.root, key),
            Some((parent, name)) => match self.find(parent)? {
                None => return Ok(None),
                Some(Value::Object(map)) => (map, name),
                Some(_) => return Err(self.problem(parent, format!("{parent} must hold `key: value` pairs"))),
            },
        };
        self.asked.borrow_mut().push(key.to_owned());
        let mut values = map.iter().filter(|(written, _)| written.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        let first = values.next();
        if values.next().is_some() {
            return Err(self.problem(key, format!("{key} is written twice, in different letter case")));
        }
        Ok(first.filter(|value| !value.is_null()))
    }

    /// It takes yes, no, on and off as booleans where one is wanted.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let typed = self.find(key)?.map(|value| {
            let switch = || T::deserialize(Value::from(bool::parse(value.as_str()?)?)).ok();
            T::deserialize(value).or_else(|error| switch().ok_or(error))
        });
        typed.transpose().map_err(|error| self.problem(key, format!("{key}: {error}")))
    }

    /// The keys that nothing asked for: at the top, and in the sections where something else was.
    pub(super) fn unread_keys(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let is_section = |name: &str| {
            asked.iter().filter_map(|key| key.split_once('.')).any(|(it, _)| it.eq_ignore_ascii_case(name))
        };
        let sections = self.root.iter().filter(|(name, _)| is_section(name));
        let inner = sections.flat_map(|(section, value)| {
            value.as_object().into_iter().flat_map(Map::keys).map(move |name| format!("{section}.{name}"))
        });
        let is_asked = |key: &str| asked.iter().any(|known| known.eq_ignore_ascii_case(key));
        // A dot in a key does not nest it.
        let at_top = self.root.keys().filter(|key| key.contains('.') || !is_asked(key)).cloned();
        at_top.chain(inner.filter(|key| !is_asked(key))).collect()
    }

    pub(super) fn unread_key_warnings(&self) -> Vec<String> {
        let mut unused = self.unread_keys().into_iter();
        let remark = |key: String| {
            self.problem(&key, format!("{} is not a setting, and was ignored", one_line(&key, 60))).message
        };
        let mut remarks: Vec<String> = unused.by_ref().take(MOST_REMARKS).map(remark).collect();
        if let more @ 1.. = unused.count() {
            remarks.push(format!("{}: {more} more keys are not settings", self.path.display()));
        }
        remarks
    }

    pub(super) fn problem(&self, key: &str, problem: impl Display) -> Error {
        problem_at(&self.path, self.line_of(key), problem)
    }

    /// The line of the key, or of the nearest parent that is written out.
    fn line_of(&self, key: &str) -> usize {
        let lines: Vec<&str> = self.text.lines().collect();
        key.split('.').enumerate().fold(0, |from, (depth, name)| {
            let declares = |line: &&str| {
                let line = if depth == 0 { line } else { line.trim_start() };
                line.split_once(':')
                    .is_some_and(|(written, _)| written.trim_end().trim_matches(['"', '\'']).eq_ignore_ascii_case(name))
            };
            from + lines[from..].iter().position(declares).unwrap_or(0)
        }) + 1
    }
}
