//! The entries of `PROJECTS` and `SECRET_ENV`.

use std::{collections::HashSet, path::PathBuf};

use tommy_proto::{Result, ops::config::ProjectEntry, text::one_line};

use super::conf::{Line, split_list, unquote};

/// Limit (settings): Commas in a path of `PROJECTS` without quotes. The path ends at its first comma.
const MOST_COMMAS: usize = 8;

/// The well-formed entries, and a warning for each of the others.
pub(super) fn projects(line: &Line, resolve: impl Fn(&str) -> PathBuf) -> (Vec<ProjectEntry>, Vec<String>) {
    let mut projects = Vec::new();
    let mut warnings = Vec::new();
    let items = split_list(line.value.as_deref().unwrap_or_default());
    let mut rest = &items[..];
    let mut keys = HashSet::new();
    while !rest.is_empty() {
        // What follows an entry and is none itself may be the rest of a path with commas. It is, if that folder exists.
        let longest =
            1 + rest[1..].iter().take_while(|item| project(item, &resolve).is_none()).take(MOST_COMMAS).count();
        let is_a_folder = |n: &usize| project(&rest[..*n].join(","), &resolve).is_some_and(|entry| entry.path.is_dir());
        let taken = (2..=longest).rev().find(is_a_folder).unwrap_or(1);
        let text = rest[..taken].join(",");
        rest = &rest[taken..];
        let problem = match project(&text, &resolve) {
            Some(entry) if !keys.insert(entry.key.clone()) => "repeats an earlier key",
            Some(entry) => {
                projects.push(entry);
                continue;
            }
            None => "is not key:Name:JIRA:path (put quotes around a path with a comma)",
        };
        let problem = format!("the PROJECTS entry `{}` {problem}, and was left out", one_line(&text, 80));
        warnings.push(line.problem(problem).message);
    }
    (projects, warnings)
}

fn project(item: &str, resolve: impl Fn(&str) -> PathBuf) -> Option<ProjectEntry> {
    let fields = unquote(item.trim()).splitn(4, ':').map(|field| unquote(field.trim()));
    let [key, name, jira, path] = fields.collect::<Vec<_>>()[..] else { return None };
    (!key.is_empty() && !path.is_empty()).then(|| ProjectEntry {
        key: key.to_owned(),
        name: name.to_owned(),
        jira: jira.to_owned(),
        path: resolve(path),
    })
}

/// An error gives an entry's position and not its text, which may be the secret itself.
pub(super) fn secrets(line: &Line) -> Result<Vec<(String, String)>> {
    let items = split_list(line.value.as_deref().unwrap_or_default());
    let pairs = items.iter().zip(1..).map(|(item, position)| {
        let pair = unquote(item.trim()).split_once(':');
        pair.and_then(|(variable, reference)| secret(variable.trim(), unquote(reference.trim()))).ok_or_else(|| {
            line.problem(format!("entry {position} of SECRET_ENV must have the form VAR:secret://NAME"))
                .next("store the value with `memnos secret set NAME`, and name it here")
        })
    });
    pairs.collect()
}

pub(super) fn secret(variable: &str, reference: &str) -> Option<(String, String)> {
    let name = reference.strip_prefix("secret://")?;
    let is_name = name.starts_with(is_word_char) && name.chars().all(|c| is_word_char(c) || matches!(c, '.' | '-'));
    (is_name && is_variable(variable)).then(|| (variable.to_owned(), name.to_owned()))
}

pub(super) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
