//! Fills a profile's placeholders. A value is put in once and never read again, so text stays text.

use std::collections::{BTreeMap, BTreeSet};

use jsonc_parser::cst::CstRootNode;
use serde::Deserialize;
use serde_json::Value;
use tommy_proto::OsText;

/// One entry in a profile's `args`.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a string, a list of strings, or { args = [...], unless = [...] }")]
pub(super) enum Argument {
    One(String),
    /// Left out whole if one of its placeholders has no value.
    Group(Vec<String>),
    /// A group that is also left out if the user passes one of these flags, or one of these placeholders has a value.
    Unless {
        args: Vec<String>,
        unless: Vec<String>,
    },
}

impl Argument {
    pub(super) fn words(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Group(args) | Self::Unless { args, .. } => args,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Placeholders {
    /// `None`: known, but without a value in this run.
    values: BTreeMap<&'static str, Option<String>>,
    /// Placeholders that stand for any number of arguments.
    lists: BTreeMap<&'static str, Vec<OsText>>,
    used: BTreeSet<&'static str>,
}

impl Placeholders {
    pub(super) fn set(&mut self, name: &'static str, value: Option<impl Into<String>>) {
        self.values.insert(name, value.map(Into::into));
    }

    pub(super) fn set_list(&mut self, name: &'static str, args: Vec<OsText>) {
        self.lists.insert(name, args);
    }

    /// The value, if it went into anything that was kept.
    pub(super) fn used(&self, name: &str) -> Option<&str> {
        self.used.get(name).and_then(|name| self.values.get(name)?.as_deref())
    }

    pub(super) fn text(&mut self, template: &str) -> Option<String> {
        self.fill_all(&[template])?.pop()
    }

    /// Parts that lack a value are left out.
    pub(super) fn json(&mut self, template: &Value) -> Option<Value> {
        Some(match template {
            Value::String(text) => self.text(text)?.into(),
            Value::Array(items) => items.iter().filter_map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                fields.iter().filter_map(|(key, value)| Some((self.text(key)?, self.json(value)?))).collect()
            }
            other => other.clone(),
        })
    }

    pub(super) fn arguments(&mut self, templates: &[Argument]) -> Vec<OsText> {
        let mut args = Vec::new();
        for template in templates {
            match template {
                Argument::Unless { unless, .. } if unless.iter().any(|reason| self.applies(reason)) => {}
                Argument::One(word) if let Some(list) = braced(word).and_then(|name| self.lists.get(name)) => {
                    args.extend_from_slice(list);
                }
                _ => {
                    for (word, filled) in
                        template.words().iter().zip(self.fill_all(template.words()).unwrap_or_default())
                    {
                        args.push(escape_leading_dash(word, filled, &args));
                    }
                }
            }
        }
        args
    }

    /// Whether one entry of an `unless` list holds.
    fn applies(&self, reason: &str) -> bool {
        match braced(reason) {
            Some(name) if let Some(list) = self.lists.get(name) => !list.is_empty(),
            Some(name) => self.values.get(name).is_some_and(Option::is_some),
            None => self.lists.get("args").is_some_and(|args| has_flag(args, reason)),
        }
    }

    fn fill_all(&mut self, templates: &[impl AsRef<str>]) -> Option<Vec<String>> {
        let mut used = Vec::new();
        let filled = templates.iter().map(|template| self.fill(template.as_ref(), &mut used)).collect::<Option<_>>()?;
        self.used.extend(used);
        Some(filled)
    }

    /// Braces that hold no known name stay as they are.
    fn fill(&self, template: &str, used: &mut Vec<&'static str>) -> Option<String> {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let found = piece.split_once('}').and_then(|(inside, rest)| {
                let (name, quoting) = inside.split_once(':').unwrap_or((inside, ""));
                Some((self.values.get_key_value(name)?, quoting_named(quoting)?, rest))
            });
            match found {
                Some(((name, value), quote, rest)) => {
                    used.push(name);
                    filled.extend([&quote(value.as_deref()?), rest]);
                }
                None => filled.extend(["{", piece]),
            }
        }
        Some(filled)
    }
}

/// A task or a prompt may start with a dash, as a list does. A space keeps the harness from taking it for an option.
fn escape_leading_dash(template: &str, filled: String, before: &[OsText]) -> OsText {
    let is_mistakable =
        filled.starts_with('-') && !template.starts_with('-') && !before.iter().any(|arg| arg.0 == "--");
    if is_mistakable { format!(" {filled}") } else { filled }.into()
}

fn quoting_named(name: &str) -> Option<fn(&str) -> String> {
    match name {
        "" => Some(str::to_owned),
        "json" => Some(json_quoted),
        "sh" => Some(shell_quoted),
        _ => None,
    }
}

/// Also a valid TOML string.
pub(super) fn json_quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub(super) fn shell_quoted(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

fn braced(word: &str) -> Option<&str> {
    word.strip_prefix('{')?.strip_suffix('}')
}

pub(super) fn has_flag(args: &[OsText], flag: &str) -> bool {
    let mut options = args.iter().map(|arg| arg.0.to_string_lossy()).take_while(|arg| arg != "--");
    options.any(|arg| {
        arg.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || rest.starts_with('=')) || is_in_cluster(&arg, flag)
    })
}

/// As `-c` is in `-pc`, and `-m` in `-mgpt-6`.
fn is_in_cluster(arg: &str, flag: &str) -> bool {
    let (Some(letters), [b'-', letter]) = (arg.strip_prefix('-'), flag.as_bytes()) else { return false };
    let letters = letters.as_bytes();
    letters.first() == Some(letter) || letters.iter().all(u8::is_ascii_alphabetic) && letters.contains(letter)
}

/// Allows comments and trailing commas, as the harnesses do. Empty text is null.
pub(super) fn parse_json(text: &str) -> Result<Value, String> {
    let root = CstRootNode::parse(text, &Default::default()).map_err(|error| error.to_string())?;
    Ok(root.to_serde_value().unwrap_or_default())
}

/// Lays `over` on `base`. Objects are merged and lists joined, so that nothing of the user's is lost.
pub(super) fn merge_json(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge_json(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn with_task(task: &str) -> Placeholders {
        let mut placeholders = Placeholders::default();
        placeholders.set("task", Some(task));
        placeholders.set("model", None::<&str>);
        placeholders
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_value_arrives_as_it_is_in_every_quoting(task in r#"(\{task\}|\{model\}|['"\\$ \n\x7f]|\PC){1,12}"#) {
            let mut placeholders = with_task(&task);
            prop_assert_eq!(placeholders.text("{{task}}"), Some(format!("{{{task}}}")));
            let table: toml::Table = placeholders.text("key = {task:json}").unwrap().parse().unwrap();
            prop_assert_eq!(table["key"].as_str(), Some(task.as_str()));
            prop_assert_eq!(shlex::split(&placeholders.text("{task:sh}").unwrap()), Some(vec![task]));
        }

        #[test]
        fn other_braces_stay(template in r"[{}:a-c ]{0,16}") {
            prop_assert_eq!(with_task("x").text(&template), Some(template));
        }
    }
}
