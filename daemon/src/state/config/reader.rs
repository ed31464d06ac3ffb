//! Looks settings up in their layers, and notes each one's value and source for `tommy config show`.

use std::{fmt::Display, str::FromStr};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tommy_proto::{
    Code, Env, Error, Result,
    ops::config::{Change, Field, Source},
    text::one_line,
};

use super::{conf::Line, value::ConfValue, yaml::Document};

pub struct Reader<'a> {
    conf: &'a [Line],
    config_yaml: Option<&'a Document>,
    tommy_yaml: Option<&'a Document>,
    pub(super) is_trusted: bool,
    env: &'a Env,
    pub(super) notes: Notes,
    /// The last error was tommy.yaml's, so the settings can still be read without that file.
    pub(super) tommy_yaml_failed: bool,
}

/// What is collected while the settings are read: each one's value and source, and any problems.
#[derive(Clone, Default)]
pub(super) struct Notes {
    pub fields: Vec<(String, Field)>,
    /// What tommy.yaml asks for that only trust allows, whether or not it has that trust.
    pub needs_trust: Vec<Change>,
    pub warnings: Vec<String>,
    /// Warnings that only `config show` and `doctor` give.
    pub remarks: Vec<String>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        conf: &'a [Line],
        config_yaml: Option<&'a Document>,
        tommy_yaml: Option<&'a Document>,
        is_trusted: bool,
        env: &'a Env,
    ) -> Self {
        Self { conf, config_yaml, tommy_yaml, is_trusted, env, notes: Notes::default(), tommy_yaml_failed: false }
    }

    /// `key` in tommy.conf.
    pub fn conf<T: ConfValue>(&mut self, key: &str, default: T) -> Result<T> {
        let (value, source) = self.conf_value(key)?.map_or((default, Source::Default), |value| (value, Source::Conf));
        self.note(key, value.shown(), source);
        Ok(value)
    }

    /// `key` in tommy.conf, for a type with a syntax of its own.
    pub fn parsed<T: FromStr<Err: Display> + Display>(&mut self, key: &str, default: T) -> Result<T> {
        let (value, source) = match self.line(key)?.and_then(|line| Some((line, line.value.as_deref()?))) {
            None | Some((_, "")) => (default, Source::Default),
            Some((line, text)) => {
                (text.parse().map_err(|error| line.problem(format!("{key}: {error}")))?, Source::Conf)
            }
        };
        self.note(key, value.to_string().into(), source);
        Ok(value)
    }

    /// A dotted `key` in `TOMMY_HOME/config.yaml`.
    pub fn yaml<T: DeserializeOwned + Serialize>(&mut self, key: &str, default: T) -> Result<T> {
        let found = self.config_yaml.map_or(Ok(None), |yaml| yaml.get(key))?;
        let (value, source) = found.map_or((default, Source::Default), |value| (value, Source::ConfigYaml));
        self.note(key, serde_json::to_value(&value)?, source);
        Ok(value)
    }

    /// `tommy.<key>` in tommy.yaml, if the user has trusted that file.
    pub fn trusted<T: DeserializeOwned + Serialize>(&mut self, key: &str, default: T) -> Result<T> {
        let key = format!("tommy.{key}");
        let now = serde_json::to_value(&default)?;
        if let Some(wanted) = self.in_tommy_yaml(|yaml| yaml.get::<T>(&key))? {
            let shown = serde_json::to_value(&wanted)?;
            if self.allows(&key, &now, &shown) {
                self.note(&key, shown, Source::TommyYaml);
                return Ok(wanted);
            }
        }
        self.note(&key, now, Source::Default);
        Ok(default)
    }

    /// `tommy.<key>` in tommy.yaml: a switch that only tightens, so turning it on needs no trust.
    pub fn tightening(&mut self, key: &str) -> Result<bool> {
        let key = format!("tommy.{key}");
        let wanted = self.in_tommy_yaml(|yaml| yaml.get::<bool>(&key))?;
        self.note(&key, wanted.unwrap_or(false).into(), wanted.map_or(Source::Default, |_| Source::TommyYaml));
        Ok(wanted.unwrap_or(false))
    }

    /// An error about a value that was read, naming its file and line: `r.invalid("LEASE_TTL", "must be 3 s or more")`.
    pub fn invalid(&mut self, key: &str, problem: impl Display) -> Error {
        let problem = format!("{key} {problem}");
        let holds = |yaml: &&Document| matches!(yaml.find(key), Ok(Some(_)));
        if let Ok(Some(line)) = self.line(key) {
            line.problem(problem)
        } else if let Some(yaml) = self.tommy_yaml.filter(holds) {
            self.tommy_yaml_failed = true;
            yaml.problem(key, problem)
        } else if let Some(yaml) = self.config_yaml {
            yaml.problem(key, problem)
        } else {
            Error::new(Code::Config, problem)
        }
    }

    /// The caller's environment.
    pub fn env(&self) -> &'a Env {
        self.env
    }

    /// Lays `yaml_key` of tommy.yaml, and then `TOMMY_CFG_<NAME>` of the environment, over `base`.
    ///
    /// `is_safe` says whether tommy.yaml may change its first value to its second without trust.
    pub(super) fn layered<T: ConfValue + DeserializeOwned>(
        &mut self,
        name: &str,
        yaml_key: &str,
        base: (T, Source),
        is_safe: fn(&T, &T) -> bool,
    ) -> Result<(T, Source)> {
        let (mut value, mut source) = base;
        if let Some(wanted) = self.in_tommy_yaml(|yaml| yaml.get::<T>(yaml_key))?
            && (is_safe(&value, &wanted) || self.allows(yaml_key, &value.shown(), &wanted.shown()))
        {
            value = wanted;
            source = Source::TommyYaml;
        }
        let variable = format!("TOMMY_CFG_{}", name.to_ascii_uppercase());
        if let Some(text) = self.env.get(&variable) {
            // A word that is no switch counts as off, which must not open a gate.
            if name.ends_with("_gate") && T::parse(text.trim()).is_none() {
                return Err(Error::new(Code::Config, format!("{variable} must be {}", T::EXPECTED)));
            }
            value = self.typed(&variable, text.trim(), |problem| Error::new(Code::Config, problem))?;
            source = Source::Env;
        }
        self.note(name, value.shown(), source);
        Ok((value, source))
    }

    /// Whether tommy.yaml may change `key` from `now` to `wanted`.
    pub(super) fn allows(&mut self, key: &str, now: &Value, wanted: &Value) -> bool {
        if now != wanted {
            self.notes.needs_trust.push(Change { key: key.to_owned(), from: now.clone(), to: wanted.clone() });
        }
        self.is_trusted || now == wanted
    }

    pub(super) fn in_tommy_yaml<T: Default>(&mut self, read: impl FnOnce(&Document) -> Result<T>) -> Result<T> {
        self.tommy_yaml.map_or_else(|| Ok(T::default()), read).inspect_err(|_| self.tommy_yaml_failed = true)
    }

    pub(super) fn conf_value<T: ConfValue>(&mut self, key: &str) -> Result<Option<T>> {
        let Some(line) = self.line(key)? else { return Ok(None) };
        match line.value.as_deref() {
            None | Some("") => Ok(T::empty()),
            Some(text) => self.typed(key, text, |problem| line.problem(problem)).map(Some),
        }
    }

    /// The last line that sets `key`.
    pub(super) fn line(&self, key: &str) -> Result<Option<&'a Line>> {
        match self.conf.iter().rfind(|line| line.key == key) {
            // Passing over `SKIP_PERMISSIONS off` could leave an earlier `on` in force.
            Some(line) if line.value.is_none() => {
                Err(line.problem(format!("{key} has no `=`")).next(format!("write {key}=value, or start with #")))
            }
            found => Ok(found),
        }
    }

    pub(super) fn note(&mut self, name: &str, value: Value, source: Source) {
        self.notes.fields.push((name.to_owned(), Field { value, source }));
    }

    fn typed<T: ConfValue>(&mut self, key: &str, text: &str, locate: impl Fn(String) -> Error) -> Result<T> {
        if let Some(value) = T::parse(text) {
            return Ok(value);
        }
        let found = if key.contains("TOKEN") { String::new() } else { format!(", not `{}`", one_line(text, 40)) };
        let problem = locate(format!("{key} must be {}{found}", T::EXPECTED));
        let Some(value) = T::fallback() else { return Err(problem) };
        self.notes.warnings.push(format!("{problem}; it counts as {}", value.shown()));
        Ok(value)
    }
}
