//! The syntax of tommy.conf: `KEY=VALUE` lines, as forgiving as a shell and a README's sample together require.

use std::{fmt::Display, path::Path, sync::Arc};

use tommy_proto::{Error, Result};

use super::file::problem_at;

/// The keys that `config show` gives in lower case, as tommy-orchestrator does.
pub(super) const SHOWN_IN_LOWER_CASE: [&str; 5] =
    ["DEFAULT_MODEL", "HARNESS", "MCP_INTROSPECT", "SKIP_PERMISSIONS", "SMART_ROUTING"];

/// The entries of these lists hold colons, and people put one on each line with or without a comma.
const ENTRY_LISTS: [&str; 2] = ["PROJECTS", "SECRET_ENV"];

#[derive(Debug, Clone)]
pub(super) struct Line {
    /// In capitals. For a line that is no assignment, its first word.
    pub key: String,
    /// `None` if the line is no assignment.
    pub value: Option<String>,
    pub path: Arc<Path>,
    pub number: usize,
}

impl Line {
    pub(super) fn problem(&self, problem: impl Display) -> Error {
        problem_at(&self.path, self.number, problem)
    }
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Vec<Line>> {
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
        let is_list = ENTRY_LISTS.contains(&key.as_str());
        let mut value = Value::default();
        value.append(without_comment(first).trim_start());
        loop {
            let has_backslash = value.text.ends_with('\\');
            if has_backslash {
                value.text.pop();
            }
            let open = has_backslash || value.text.ends_with(',') || value.is_in_quotes();
            let continues = |(next, _): &(&str, usize)| {
                assignment(next).is_none() && (open || is_list && without_comment(next).contains(':'))
            };
            let Some((next, _)) = source.next_if(continues) else { break };
            let is_new_entry = is_list && next.contains(':') && value.text.ends_with(char::is_whitespace);
            if !value.text.is_empty() && (!has_backslash || is_new_entry) {
                value.text.push('\n');
            }
            value.append(next);
        }
        if value.is_in_quotes() {
            return Err(problem_at(&path, number, format!("the value of {key} opens a quote and never closes it"))
                .next("add the closing quote"));
        }
        lines.push(Line { key, value: Some(unquote(value.text.trim()).to_owned()), path: path.clone(), number });
    }
    Ok(lines)
}

/// A value that may go on over several lines, each of which is read once.
#[derive(Default)]
struct Value {
    text: String,
    /// Where the first quote that is still open is, and what will close it.
    open_quote: Option<(usize, char)>,
}

impl Value {
    fn append(&mut self, line: &str) {
        let closed_at = self.open_quote.and_then(|(_, close)| Some(line.find(close)? + close.len_utf8()));
        let (quoted, rest) = line.split_at(closed_at.unwrap_or(0));
        let rest = without_comment(rest);
        self.text.push_str(quoted);
        if closed_at.is_some() || self.open_quote.is_none() {
            self.open_quote = unclosed_quote(rest).map(|(at, close)| (self.text.len() + at, close));
        }
        self.text.push_str(rest);
    }

    fn is_in_quotes(&self) -> bool {
        matches!(self.open_quote, Some((0, _)))
    }
}

/// The items of a comma list, where a line break also separates and quotes protect.
pub(super) fn split_list(text: &str) -> Vec<&str> {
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
pub(super) fn unquote(text: &str) -> &str {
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

pub(super) fn canonical(key: &str) -> String {
    key.to_ascii_uppercase().replace('-', "_")
}

/// As in a shell, `#` starts a comment only after a space, so a token or a URL may hold one.
fn without_comment(text: &str) -> &str {
    let comment = unquoted_chars(text).find(|&(at, c)| c == '#' && text[..at].ends_with(char::is_whitespace));
    comment.map_or(text, |(at, _)| &text[..at]).trim_end()
}

/// The first quote that starts a field and is not closed, with what would close it.
fn unclosed_quote(text: &str) -> Option<(usize, char)> {
    let starts_field = |at: usize| matches!(text[..at].trim_end().chars().next_back(), None | Some(',' | ':'));
    unquoted_chars(text).filter_map(|(at, c)| Some((at, closing_quote(c)?))).find(|&(at, _)| starts_field(at))
}

/// A quote counts only at the start of a field and if it is closed, so `Bob's app` needs none.
fn unquoted_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut closing = None;
    let mut at_field_start = true;
    let last_quotes = ['"', '\'', '”', '’'].map(|close| (close, text.rfind(close)));
    text.char_indices().filter(move |&(at, c)| {
        if closing.is_some() {
            closing = closing.filter(|&close| close != c);
            return false;
        }
        if at_field_start {
            closing =
                closing_quote(c).filter(|close| last_quotes.iter().any(|(it, last)| it == close && *last > Some(at)));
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
        fn a_list_is_the_same_however_its_lines_are_broken(
            entries in prop::collection::vec(("[a-z]{1,4}:N[A-Z é']{0,4}::", "[a/ #,]{0,6}", 0..6usize), 1..8),
        ) {
            const BREAKS: [&str; 6] = [",", ",\n  ", "\n", ", # Bob's\n", " \\\n", ",\n\n# old\n"];
            let entry = |(head, path, _): &(String, String, usize)| format!("{head}\"{path}\"");
            let text: String = entries.iter().map(|it| entry(it) + BREAKS[it.2]).collect();
            let lines = parse(Path::new("conf"), &format!("PROJECTS={text}\nNEXT=1")).unwrap();
            let items: Vec<&str> = split_list(lines[0].value.as_deref().unwrap()).into_iter().map(str::trim).collect();
            prop_assert_eq!(items, entries.iter().map(entry).collect::<Vec<_>>());
        }

        #[test]
        fn a_quote_protects_over_any_number_of_lines(lines in prop::collection::vec("[a,:']{1,5}", 1..6)) {
            let value = lines.join("\n") + " # kept";
            let read = parse(Path::new("conf"), &format!("KEY=“{value}” # dropped")).unwrap();
            prop_assert_eq!(read[0].value.as_ref(), Some(&value));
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
