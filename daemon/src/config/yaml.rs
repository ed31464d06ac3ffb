//! A YAML file whose errors name a line and never quote it, since a line may hold a secret.

use std::{
    cell::RefCell,
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tommy_proto::{Error, Result};

use super::{ConfValue, file::problem_at};

pub struct Document {
    pub path: PathBuf,
    pub root: Map<String, Value>,
    text: String,
    asked: RefCell<Vec<String>>,
}

impl Document {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        // `get` takes yes, no, on and off as booleans where one is wanted, so that a project may be called NO.
        let options = serde_saphyr::options! { strict_booleans: true };
        let root = match serde_saphyr::from_str_with_options::<Option<Value>>(text, options) {
            Ok(Some(Value::Object(root))) => root,
            Ok(None | Some(Value::Null)) => Map::new(),
            Ok(Some(_)) => return Err(problem_at(path, 1, "the file must hold `key: value` pairs")),
            Err(error) => {
                let line = error.location().map_or(1, |location| location.line() as usize);
                return Err(problem_at(path, line, format!("invalid YAML: {}", error.without_snippet())));
            }
        };
        Ok(Self { path: path.to_owned(), root, text: text.to_owned(), asked: RefCell::default() })
    }

    /// The value at a dotted key. Letter case does not matter, and null counts as absent.
    pub fn find(&self, key: &str) -> Result<Option<&Value>> {
        let (map, name) = match key.rsplit_once('.') {
            None => (&self.root, key),
            Some((parent, name)) => match self.find(parent)? {
                None => return Ok(None),
                Some(Value::Object(map)) => (map, name),
                Some(_) => return Err(self.problem(parent, format!("{parent} must hold `key: value` pairs"))),
            },
        };
        self.asked.borrow_mut().push(key.to_owned());
        let in_any_case = || map.iter().find(|(written, _)| written.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        Ok(map.get(name).or_else(in_any_case).filter(|value| !value.is_null()))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let typed = self.find(key)?.map(|value| {
            let switch = || T::deserialize(Value::from(bool::parse(value.as_str()?)?)).ok();
            T::deserialize(value).or_else(|error| switch().ok_or(error))
        });
        let typed = typed.transpose();
        typed.map_err(|error| self.problem(key, format!("{key}: {error}")))
    }

    /// A remark on each key that nothing asked for, in the sections where something else was.
    pub fn unused_keys(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let is_section = |name: &str| {
            asked.iter().filter_map(|key| key.split_once('.')).any(|(it, _)| it.eq_ignore_ascii_case(name))
        };
        let sections = self.root.iter().filter(|(name, _)| is_section(name));
        let keys = sections.flat_map(|(section, value)| {
            value.as_object().into_iter().flat_map(Map::keys).map(move |name| format!("{section}.{name}"))
        });
        let unused = keys.filter(|key| !asked.iter().any(|known| known.eq_ignore_ascii_case(key)));
        unused.map(|key| self.problem(&key, format!("{key} is not a setting, and was ignored")).message).collect()
    }

    pub fn problem(&self, key: &str, problem: impl Display) -> Error {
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
