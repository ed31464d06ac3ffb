//! The syntax of tommy.conf: `KEY=VALUE` lines, as forgiving as a shell and a README's sample together require.

use std::{fmt::Display, path::Path, sync::Arc};

use tommy_proto::{Error, Result};

use super::file::problem_at;

/// Their entries hold colons, and people put one on each line with or without a comma.
const ENTRY_LISTS: [&str; 2] = ["PROJECTS", "SECRET_ENV"];

#[derive(Debug, Clone)]
pub struct Line {
    /// In capitals. For a line that is no assignment, its first word.
    pub key: String,
    /// `None` if the line is no assignment.
    pub value: Option<String>,
    pub path: Arc<Path>,
    pub number: usize,
}

impl Line {
    pub fn problem(&self, problem: impl Display) -> Error {
        problem_at(&self.path, self.number, problem)
    }
}

pub fn parse(path: &Path, text: &str) -> Result<Vec<Line>> {
    let path: Arc<Path> = path.into();
    // Files joined with `cat` have a byte order mark in the middle.
    let trimmed = text.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    let mut source = trimmed.zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', ';'])).peekable();
    let mut lines = Vec::new();
    while let Some((line, number)) = source.next() {
        let Some((key, first)) = assignment(line) else {
            let word = without_export(line).split(|c| !is_key_char(c)).next().unwrap_or_default();
            lines.push(Line { key: canonical(word), value: None, path: path.clone(), number });
            continue;
        };
        let mut value = without_comment(first).to_owned();
        loop {
            let glued = value.ends_with('\\');
            if glued {
                value.pop();
            }
            let is_list = ENTRY_LISTS.contains(&key.as_str());
            let open = glued || value.ends_with(',') || has_open_quote(&value);
            let continues = |(next, _): &(&str, usize)| {
                assignment(next).is_none() && (open || is_list && without_comment(next).contains(':'))
            };
            let Some((next, _)) = source.next_if(continues) else { break };
            if !glued || is_list && next.contains(':') && value.ends_with(char::is_whitespace) {
                value.push('\n');
            }
            value = without_comment(&(value + next)).to_owned();
        }
        if has_open_quote(&value) {
            return Err(problem_at(&path, number, format!("the value of {key} opens a quote and never closes it"))
                .next("add the closing quote"));
        }
        lines.push(Line { key, value: Some(unquote(value.trim()).to_owned()), path: path.clone(), number });
    }
    Ok(lines)
}

/// The items of a comma list, where a line break also separates and quotes protect.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    for (at, _) in unquoted_chars(text).filter(|(_, c)| matches!(c, ',' | '\n')).chain([(text.len(), ',')]) {
        items.push(&text[start..at]);
        start = at + 1;
    }
    items.retain(|item| !item.trim().is_empty());
    items
}

/// `text` without the pair of quotes that encloses all of it.
pub fn unquote(text: &str) -> &str {
    let mut chars = text.chars();
    match chars.next().and_then(closing_quote) {
        Some(close) => chars.as_str().strip_suffix(close).filter(|inner| !inner.contains(close)).unwrap_or(text),
        None => text,
    }
}

fn assignment(line: &str) -> Option<(String, &str)> {
    let (key, value) = without_export(line).split_once('=')?;
    let key = key.trim_end();
    (!key.is_empty() && key.chars().all(is_key_char)).then(|| (canonical(key), value))
}

fn without_export(line: &str) -> &str {
    match line.split_once(char::is_whitespace) {
        Some((word, rest)) if word.eq_ignore_ascii_case("export") => rest.trim_start(),
        _ => line,
    }
}

fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn canonical(key: &str) -> String {
    key.to_ascii_uppercase().replace('-', "_")
}

/// As in a shell, `#` starts a comment only after a space, so a token or a URL may hold one.
fn without_comment(text: &str) -> &str {
    let comment = unquoted_chars(text).find(|&(at, c)| c == '#' && text[..at].ends_with(char::is_whitespace));
    comment.map_or(text, |(at, _)| &text[..at]).trim()
}

fn has_open_quote(value: &str) -> bool {
    let mut chars = value.trim_start().chars();
    chars.next().and_then(closing_quote).is_some_and(|close| !chars.as_str().contains(close))
}

/// A quote counts only at the start of a field and if it is closed, so `Bob's app` needs none.
fn unquoted_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut closing, mut at_field_start) = (None, true);
    text.char_indices().filter(move |&(at, c)| {
        if closing.is_some() {
            closing = closing.filter(|&close| close != c);
            return false;
        }
        if at_field_start {
            closing = closing_quote(c).filter(|&close| text[at + c.len_utf8()..].contains(close));
        }
        at_field_start = matches!(c, ',' | ':' | '\n') || at_field_start && c.is_whitespace();
        closing.is_none()
    })
}

/// Word processors and macOS's TextEdit curl quotes as they are typed.
fn closing_quote(open: char) -> Option<char> {
    match open {
        '"' | '\'' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_quoted_value_is_read_back_exactly(value in "[a é#=:,'\\\\$]{0,20}", comment in "( # [a\"']{0,5})?") {
            let lines = parse(Path::new("conf"), &format!("export key = \"{value}\"{comment}\nNEXT=1")).unwrap();
            let read: Vec<_> = lines.iter().map(|line| (line.key.as_str(), line.value.as_deref())).collect();
            prop_assert_eq!(read, [("KEY", Some(value.as_str())), ("NEXT", Some("1"))]);
        }

        #[test]
        fn nothing_swallows_a_later_assignment(text in "(PROJECTS=|A=|export |[a é#:,'\"“”\\\\\n]){0,30}") {
            if let Ok(lines) = parse(Path::new("conf"), &format!("{text}\nSKIP_PERMISSIONS=off")) {
                let last = lines.last().unwrap();
                prop_assert_eq!((last.key.as_str(), last.value.as_deref()), ("SKIP_PERMISSIONS", Some("off")));
                lines.iter().flat_map(|line| &line.value).for_each(|value| drop(split_list(value)));
            }
        }
    }
}
